"""evogate from Python. The command line is a thin user of what is here."""

from evogate.api.asking import Answer, ask
from evogate.api.auditing import Call, Transcript, calls, transcripts, verify, why
from evogate.api.catalog import MethodInfo, diagram, fetch_model, methods, models
from evogate.api.evaluating import evaluate
from evogate.api.evolving import DEMO, demo, estimate, evolve
from evogate.api.exporting import export
from evogate.api.forking import copy, fork
from evogate.api.gating import gate
from evogate.api.options import Options, read_settings
from evogate.api.portable import Export, load
from evogate.api.reading import LogEntry, follow, log, runs, show
from evogate.api.reporting.page import report
from evogate.api.result import Result
from evogate.api.resuming import resume
from evogate.api.tabulating import records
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
    "Transcript",
    "Verification",
    "Watcher",
    "Why",
    "ask",
    "calls",
    "copy",
    "demo",
    "diagram",
    "estimate",
    "evaluate",
    "evolve",
    "export",
    "fetch_model",
    "follow",
    "fork",
    "gate",
    "load",
    "log",
    "methods",
    "models",
    "read_settings",
    "records",
    "report",
    "resume",
    "runs",
    "show",
    "transcripts",
    "verify",
    "why",
]
