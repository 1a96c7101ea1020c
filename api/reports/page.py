"""Gathering what the page shows."""

import re
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from evogate.api.exports.files import write_file
from evogate.api.inspection.log import stored_run
from evogate.api.options import DEFAULT_LEDGER
from evogate.api.reports import figures
from evogate.api.reports.figures import Step
from evogate.api.reports.study import study_values
from evogate.api.result import read_result
from evogate.api.studies.members import members_by_study
from evogate.core.errors import EvogateError
from evogate.core.redaction import redacted
from evogate.core.text import shortened
from evogate.db.history import History
from evogate.db.integrity import Inspection
from evogate.db.ledger import Ledger
from evogate.db.records import Usage
from evogate.engine.audit.explanation import Explainer, Place, Why
from evogate.engine.audit.stored import StoredRun
from evogate.engine.audit.verification import Auditor
from evogate.engine.ending import Nomination
from evogate.engine.episode import Episode
from evogate.engine.gate.trial import Trial

MAX_TASKS = 500
"""Test tasks with their replies. Those lost come first, and then those won."""
MAX_VALIDATE_TASKS = 20
MAX_CHANGES = 300
MAX_DIFF_LINES = 400
_FOLDERS = re.compile(r"(?<![\w/.])(?:[A-Za-z]:\\|~?/)(?:(?!\s)[^/\\:()]+(?<!\s)[/\\])+(?=\S)")
"""The start of an absolute path, up to its last name."""


def report(run: str, file: str | Path | None = None, *, db: str | Path = DEFAULT_LEDGER) -> str:
    """Return a run or a study as one HTML page, and write it to ``file`` if that is given.

    Raises `EvogateError` if a run fails `verify`, and `InputError` if the file cannot or must not be written.
    """
    with Ledger(Path(db)) as ledger, ledger.database.snapshot():
        members = members_by_study(ledger).get(run, [])
        inspection = Inspection(ledger.database)
        for history in [member.history for member in members] or [ledger.run(run)]:
            if fault := Auditor(history, inspection, stored_run).verify(replay=False, head=None).fault:
                raise EvogateError(f"Run {history.run.name} fails verification, and gets no report. {fault.message}")
        template, values = (
            ("study.html", study_values(members)) if members else ("report.html", _values(stored_run(history)))
        )
    page = _templates().get_template(template).render(run=run, version=version("evogate"), **values)
    if file is not None:
        write_file(file, page, db)
    return page


def _values(stored: StoredRun) -> dict[str, Any]:
    history, explainer = stored.history, Explainer(stored)
    decided, memory = history.decisions(), stored.memory(None)
    steps: list[Step] = []
    changes: list[tuple[Step, Why]] = []
    test, places = None, dict[str, dict[str, Place]]()
    for record in history.whole_transitions():
        taken = stored.taken(record, memory)
        step = Step(record.seq, record.source, record.trigger, record.target, taken.evidence, record.seq in decided)
        steps.append(step)
        memory = taken.after
        if isinstance(step.evidence, Trial):
            test, places = explainer.why(taken), explainer.places(taken)
        elif not isinstance(step.evidence, Nomination) and (step.decided or explainer.changes(taken)):
            changes.append((step, explainer.why(taken)))
    # A candidate's diff is shown with its decision, so the step that wrote it need not show it too.
    shown = {step.seq: why.diff for step, why in changes if step.decided}
    changes = [(step, why) for step, why in changes if step.decided or shown.get(step.seq + 1) != why.diff]
    result, pairs = read_result(history), test.contest.tasks[:MAX_TASKS] if test and test.contest else []
    return {
        "result": result,
        "config": result.config,
        "sizes": {split: len(tasks) for split, tasks in stored.splits.items()},
        "interval": result.test.interval
        and figures.interval(result.test.interval[0], result.test.gain or 0, result.test.interval[1]),
        "curve": figures.curve(steps),
        "machine": figures.machine(stored, steps),
        "steps": steps,
        "changes": changes[-MAX_CHANGES:],
        "more_changes": len(changes[:-MAX_CHANGES]),
        "test": test,
        "pairs": [(pair, *(_episode(history, side.get(pair.task)) for side in places.values())) for pair in pairs],
        "cost": _cost(history, steps, stored.method.initial.name),
        "limits": {"diff": MAX_DIFF_LINES, "validate": MAX_VALIDATE_TASKS},
    }


def _episode(history: History, place: Place | None) -> Episode | None:
    return Episode.model_validate_json(history.episodes(place.seq, place.key)[0].body) if place else None


def _cost(history: History, steps: list[Step], initial: str) -> dict[str, Usage]:
    """By state, with the step under way."""
    states = [initial, *(step.target for step in steps)]
    by_state = defaultdict(list)
    for seq, usage in history.usage_by_step().items():
        by_state[states[seq - 1]].append(usage)
    return {state: Usage(*map(sum, zip(*usages, strict=True))) for state, usages in by_state.items()}


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": lambda score: f"{score:.1%}",
        "points": lambda gain: f"{gain * 100:+.1f}".replace("-", "\N{MINUS SIGN}"),
        "count": lambda number: f"{number:,.0f}",
        "brief": _brief,
        "pathless": _pathless,
    }
    return templates


def _brief(text: object, chars: int = 600) -> str:
    return shortened(str(text), lambda part: len(part) <= chars)


def _pathless(text: str) -> str:
    """The page is for sending on, so it names no folder of this machine, nor a key that an older release stored."""
    return _FOLDERS.sub("", redacted(text))
