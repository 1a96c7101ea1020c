"""evogate from Python. The command line is a thin user of what is here."""

from evogate.api.catalog import MethodInfo, diagram, fetch_model, methods, models
from evogate.api.evaluating import evaluate
from evogate.api.evolving import DEMO, demo, estimate, evolve, resume
from evogate.api.exporting import Export, export
from evogate.api.options import Options, read_settings
from evogate.api.reading import LogEntry, log, runs, show
from evogate.api.result import Result
from evogate.core.errors import EvogateError, InputError, Paused
from evogate.core.watch import Watcher
from evogate.engine.estimate import Estimate

__all__ = [
    "DEMO",
    "Estimate",
    "EvogateError",
    "Export",
    "InputError",
    "LogEntry",
    "MethodInfo",
    "Options",
    "Paused",
    "Result",
    "Watcher",
    "demo",
    "diagram",
    "estimate",
    "evaluate",
    "evolve",
    "export",
    "fetch_model",
    "log",
    "methods",
    "models",
    "read_settings",
    "resume",
    "runs",
    "show",
]
