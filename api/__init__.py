"""evogate from Python. The command line is a thin user of what is here.

Each name is imported when it is first used, so that reading a ledger does not load what driving a run needs.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evogate.api.exports.ask import Answer, ask
    from evogate.api.exports.export import export
    from evogate.api.exports.follower import Follower
    from evogate.api.exports.portable import Export, load
    from evogate.api.inspection.catalog import MethodInfo, diagram, fetch_model, methods, models
    from evogate.api.inspection.log import LogEntry, follow, log, runs, show
    from evogate.api.inspection.records import records, stored_text
    from evogate.api.inspection.verify import verify
    from evogate.api.inspection.why import Call, Transcript, calls, transcripts, why
    from evogate.api.options import read_settings
    from evogate.api.reports.page import report
    from evogate.api.result import Result
    from evogate.api.run.evaluate import evaluate
    from evogate.api.run.evolve import DEMO, demo, estimate, evolve
    from evogate.api.run.fork import copy, fork
    from evogate.api.run.gate import estimate_gate, gate
    from evogate.api.run.resume import latest, resume
    from evogate.api.serving.server import serve
    from evogate.api.studies.formats import study_table
    from evogate.api.studies.members import list_studies
    from evogate.api.studies.rows import read_study
    from evogate.api.studies.run import compare, estimate_study, resume_study
    from evogate.api.studies.table import Study, show_study
    from evogate.core.errors import EvogateError, InputError, Paused
    from evogate.core.options import Options
    from evogate.core.watch import Watcher
    from evogate.engine.audit.explanation import Why
    from evogate.engine.audit.verification import Verification
    from evogate.engine.runtime.estimate import Estimate

__all__ = [
    "DEMO", "Answer", "Call", "Estimate", "EvogateError", "Export", "Follower", "InputError", "LogEntry", "MethodInfo",
    "Options", "Paused", "Result", "Study", "Transcript", "Verification", "Watcher", "Why", "ask", "calls", "compare",
    "copy", "demo", "diagram", "estimate", "estimate_gate", "estimate_study", "evaluate", "evolve", "export",
    "fetch_model", "follow", "fork", "gate", "latest", "list_studies", "load", "log", "methods", "models",
    "read_settings", "read_study", "records", "report", "resume", "resume_study", "runs", "serve", "show", "show_study",
    "stored_text", "study_table", "transcripts", "verify", "why",
]  # fmt: skip


@cache
def _modules() -> dict[str, str]:
    """Return each name's module, by the imports above, which never run."""
    import ast

    block = next(node for node in ast.parse(Path(__file__).read_bytes()).body if isinstance(node, ast.If))
    imports = [node for node in block.body if isinstance(node, ast.ImportFrom)]
    return {alias.name: str(node.module) for node in imports for alias in node.names}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_modules()[name]), name)

    def __dir__() -> list[str]:
        return __all__
