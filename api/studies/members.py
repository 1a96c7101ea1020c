"""Finding a ledger's studies, each a set of ordinary runs whose configs name it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from evogate.api.options import DEFAULT_LEDGER
from evogate.core.errors import InputError
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.records import EventKind
from evogate.engine.config import RunConfig, StudyMembership
from evogate.machines.baselines.static import STATIC


class Member(NamedTuple):
    """One run of a study."""

    history: History
    config: RunConfig
    membership: StudyMembership


def members_by_study(ledger: Ledger) -> dict[str, list[Member]]:
    """Return the studies that are here whole. A run that was copied in from another is a run like any other."""
    found: dict[tuple[str, str], dict[tuple[str, int], Member]] = defaultdict(dict)
    for history in ledger.runs():
        with suppress(ValidationError):  # one damaged run must not hide the others
            config = RunConfig.model_validate_json(history.run.config)
            if membership := config.study:
                member = Member(history, config, membership)
                found[membership.study, membership.plan].setdefault((membership.row, config.seed), member)
    studies: dict[str, list[Member]] = {}
    for (name, _), runs in found.items():
        members = sorted(runs.values(), key=lambda member: member.config.method != STATIC.name)
        if len(members) == members[0].membership.runs:
            studies.setdefault(name, members)
    return studies


def members_of(ledger: Ledger, study: str) -> list[Member]:
    """Return the study's runs, the baselines first."""
    studies = members_by_study(ledger)
    if study not in studies:
        raise InputError(f"{ledger.path} has no study named '{study}'. Its studies: {', '.join(studies) or 'none'}.")
    return studies[study]


def details(members: Sequence[Member], kind: EventKind) -> list[str]:
    """Return the details of that kind of event in any of the runs."""
    return sorted({detail for member in members for detail in member.history.details(kind)})


def list_studies(*, db: str | Path = DEFAULT_LEDGER) -> list[str]:
    """Return the names of the studies in the ledger ``db``, oldest first."""
    with Ledger(Path(db)) as ledger:
        return list(members_by_study(ledger))
