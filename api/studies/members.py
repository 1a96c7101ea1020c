"""Finding a ledger's studies, each of which is runs with a seat in their config."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evogate.api.options import DEFAULT_LEDGER
from evogate.core.errors import InputError
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.records import EventKind
from evogate.engine.config import RunConfig, StudyMembership
from evogate.machines.baselines.static import STATIC


class Member(NamedTuple):
    history: History
    config: RunConfig
    membership: StudyMembership


def members_by_study(ledger: Ledger) -> dict[str, list[Member]]:
    """The studies that are here whole. A run that was copied in from another is a run like any other."""
    found: dict[tuple[str, str], dict[tuple[str, int], Member]] = defaultdict(dict)
    for history in ledger.runs():
        if '"study":{' in history.run.config:
            config = RunConfig.model_validate_json(history.run.config)
            if membership := config.study:
                found[membership.study, membership.plan].setdefault(
                    (membership.row, config.seed), Member(history, config, membership)
                )
    studies: dict[str, list[Member]] = {}
    for (name, _), own in found.items():
        members = sorted(own.values(), key=lambda member: member.config.method != STATIC.name)
        if len(members) == members[0].membership.runs:
            studies.setdefault(name, members)
    return studies


def members_of(ledger: Ledger, study: str) -> list[Member]:
    studies = members_by_study(ledger)
    if study not in studies:
        raise InputError(f"{ledger.path} has no study named '{study}'. Its studies: {', '.join(studies) or 'none'}.")
    return studies[study]


def details(members: Sequence[Member], kind: EventKind) -> list[str]:
    """Of that kind of event, in any of the runs."""
    return sorted({detail for member in members for detail in member.history.details(kind)})


def list_studies(*, db: str | Path = DEFAULT_LEDGER) -> list[str]:
    """Their names, oldest first."""
    with Ledger(Path(db)) as ledger:
        return list(members_by_study(ledger))
