"""evogate from Python. The command line is a thin user of what is here.

Each name is imported when it is first used, so that reading a ledger does not load what driving a run needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evogate.api.asking import Answer, ask
    from evogate.api.catalog import MethodInfo, diagram, fetch_model, methods, models
    from evogate.api.evaluating import evaluate
    from evogate.api.evolving import DEMO, demo, estimate, evolve
    from evogate.api.explaining import Call, Transcript, calls, transcripts, why
    from evogate.api.exporting import export
    from evogate.api.forking import copy, fork
    from evogate.api.gating import gate
    from evogate.api.options import Options, read_settings
    from evogate.api.portable import Export, load
    from evogate.api.reading import LogEntry, follow, log, runs, show
    from evogate.api.reporting.page import report
    from evogate.api.result import Result
    from evogate.api.resuming import latest, resume
    from evogate.api.studies.formats import study_table
    from evogate.api.studies.members import list_studies
    from evogate.api.studies.rows import read_study
    from evogate.api.studies.running import compare, estimate_study, resume_study
    from evogate.api.studies.table import Study, show_study
    from evogate.api.tabulating import records, stored_text
    from evogate.api.verifying import verify
    from evogate.core.errors import EvogateError, InputError, Paused
    from evogate.core.watch import Watcher
    from evogate.engine.audit.explanation import Why
    from evogate.engine.audit.verification import Verification
    from evogate.engine.estimate import Estimate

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
    "api.asking": "Answer ask",
    "api.catalog": "MethodInfo diagram fetch_model methods models",
    "api.evaluating": "evaluate",
    "api.evolving": "DEMO demo estimate evolve",
    "api.explaining": "Call Transcript calls transcripts why",
    "api.exporting": "export",
    "api.forking": "copy fork",
    "api.gating": "gate",
    "api.options": "Options read_settings",
    "api.portable": "Export load",
    "api.reading": "LogEntry follow log runs show",
    "api.reporting.page": "report",
    "api.result": "Result",
    "api.resuming": "latest resume",
    "api.studies.formats": "study_table",
    "api.studies.members": "list_studies",
    "api.studies.rows": "read_study",
    "api.studies.running": "compare estimate_study resume_study",
    "api.studies.table": "Study show_study",
    "api.tabulating": "records stored_text",
    "api.verifying": "verify",
    "core.errors": "EvogateError InputError Paused",
    "core.watch": "Watcher",
    "engine.audit.explanation": "Why",
    "engine.audit.verification": "Verification",
    "engine.estimate": "Estimate",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"evogate.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
