"""evogate from Python. The command line is a thin user of what is here.

Each name is imported when it is first used, so that reading a ledger does not load what driving a run needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evogate.api.exports.ask import Answer, ask
    from evogate.api.exports.export import export
    from evogate.api.exports.portable import Export, load
    from evogate.api.inspection.catalog import MethodInfo, diagram, fetch_model, methods, models
    from evogate.api.inspection.log import LogEntry, follow, log, runs, show
    from evogate.api.inspection.records import records, stored_text
    from evogate.api.inspection.verify import verify
    from evogate.api.inspection.why import Call, Transcript, calls, transcripts, why
    from evogate.api.options import Options, read_settings
    from evogate.api.reports.page import report
    from evogate.api.result import Result
    from evogate.api.run.evaluate import evaluate
    from evogate.api.run.evolve import DEMO, demo, estimate, evolve
    from evogate.api.run.fork import copy, fork
    from evogate.api.run.gate import gate
    from evogate.api.run.resume import latest, resume
    from evogate.api.studies.formats import study_table
    from evogate.api.studies.members import list_studies
    from evogate.api.studies.rows import read_study
    from evogate.api.studies.run import compare, estimate_study, resume_study
    from evogate.api.studies.table import Study, show_study
    from evogate.core.errors import EvogateError, InputError, Paused
    from evogate.core.watch import Watcher
    from evogate.engine.audit.explanation import Why
    from evogate.engine.audit.verification import Verification
    from evogate.engine.runtime.estimate import Estimate

__all__ = [
    "DEMO",
    "Answer",
    "Call",
    "Estimate",
    "EvogateError",
    "Export",
    "InputError",
    "LogEntry",
    "MethodInfo",
    "Options",
    "Paused",
    "Result",
    "Study",
    "Transcript",
    "Verification",
    "Watcher",
    "Why",
    "ask",
    "calls",
    "compare",
    "copy",
    "demo",
    "diagram",
    "estimate",
    "estimate_study",
    "evaluate",
    "evolve",
    "export",
    "fetch_model",
    "follow",
    "fork",
    "gate",
    "latest",
    "list_studies",
    "load",
    "log",
    "methods",
    "models",
    "read_settings",
    "read_study",
    "records",
    "report",
    "resume",
    "resume_study",
    "runs",
    "show",
    "show_study",
    "stored_text",
    "study_table",
    "transcripts",
    "verify",
    "why",
]

_MODULES = {
    "api.exports.ask": "Answer ask",
    "api.inspection.catalog": "MethodInfo diagram fetch_model methods models",
    "api.run.evaluate": "evaluate",
    "api.run.evolve": "DEMO demo estimate evolve",
    "api.inspection.why": "Call Transcript calls transcripts why",
    "api.exports.export": "export",
    "api.run.fork": "copy fork",
    "api.run.gate": "gate",
    "api.options": "Options read_settings",
    "api.exports.portable": "Export load",
    "api.inspection.log": "LogEntry follow log runs show",
    "api.reports.page": "report",
    "api.result": "Result",
    "api.run.resume": "latest resume",
    "api.studies.formats": "study_table",
    "api.studies.members": "list_studies",
    "api.studies.rows": "read_study",
    "api.studies.run": "compare estimate_study resume_study",
    "api.studies.table": "Study show_study",
    "api.inspection.records": "records stored_text",
    "api.inspection.verify": "verify",
    "core.errors": "EvogateError InputError Paused",
    "core.watch": "Watcher",
    "engine.audit.explanation": "Why",
    "engine.audit.verification": "Verification",
    "engine.runtime.estimate": "Estimate",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"evogate.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
