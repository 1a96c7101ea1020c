"""Consent to start what a ledger or an export from elsewhere names."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evogate.core import usercode
from evogate.core.consents import is_remembered, remember
from evogate.core.errors import InputError
from evogate.core.specs import is_url
from evogate.core.values import digest_of
from evogate.core.watch import Watcher
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.ownership import answers_fact, remember_as_own
from evogate.db.records import genesis_hash
from evogate.engine.config import RunConfig


class Part(NamedTuple):
    """A part of a run that is code or a server, and so needs consent."""

    role: str
    spec: str
    folder: str = ""

    def __str__(self) -> str:
        where = f", in the folder {self.folder!r}" if self.folder else ""
        return f"the {self.role} {self.spec!r}{where}"


def model_parts(models: Iterable[tuple[str, str | None]]) -> list[Part]:
    """Return the parts among pairs of a role and its model. A GGUF file is only read, so it needs no consent."""
    return [Part(role, spec) for role, spec in models if spec and (spec.startswith(usercode.PREFIX) or is_url(spec))]


def parts_of(config: RunConfig, named: Mapping[str, Any] | None = None) -> list[Part]:
    """Return what opening the config would start or contact, but for what the user has ``named`` afresh."""
    named, source = named or {}, config.environment
    models = {"model": config.model, "writer": config.writer, "embedder": config.embedder}
    parts = model_parts((role, spec) for role, spec in models.items() if not named.get(role))
    parts += model_parts(
        (f"model for {role!r}", spec) for role, spec in config.roles.items() if not (named.get("roles") or {}).get(role)
    )
    if config.agent and not named.get("agent"):
        parts.append(Part("agent", config.agent.spec, config.agent.folder))
    if source.runs_code and not named.get(source.role):
        parts.append(Part(source.role, source.spec, source.folder))
    return parts


class Provenance(NamedTuple):
    """A stored run, known by what it holds and not by what it claims."""

    run: str
    mark: str
    config: RunConfig

    @classmethod
    def of(cls, history: History) -> "Provenance":
        """Return the run's provenance, with its mark worked out anew from its config and tasks."""
        record = history.run._replace(genesis=genesis_hash(history.run.config, history.tasks()))
        return cls(record.name, record.mark, RunConfig.model_validate_json(record.config))

    @property
    def is_trusted(self) -> bool:
        """Whether the user made the run, or has trusted it whole."""
        return is_remembered(self.mark)

    def trust(self) -> None:
        """Count the run as the user's own from now on."""
        remember_as_own(self.mark)

    def allows(self, part: Part) -> bool:
        """Return whether the user has agreed to that part of this run."""
        return self.is_trusted or is_remembered(digest_of(self.mark, part))

    def allow(self, parts: Iterable[Part]) -> None:
        """Remember that the user has agreed to those parts of this run."""
        for part in parts:
            remember(digest_of(self.mark, part))

    def facts(self) -> list[str]:
        """Return all that is remembered of the run, for a worker that has another home."""
        facts = [self.mark, answers_fact(self.mark), *(digest_of(self.mark, part) for part in parts_of(self.config))]
        return [fact for fact in facts if is_remembered(fact)]


def require_consent(what: str, wanted: Sequence[tuple[Provenance, Collection[Part]]], watcher: Watcher) -> None:
    """Raise unless the user has agreed, or agrees now, to those parts of each run."""
    missing = [(source, part) for source, parts in wanted for part in parts if not source.allows(part)]
    if not missing:
        return
    listing = "".join(f"\n  {part}" for part in dict.fromkeys(part for _, part in missing))
    warning = f"{what} is not known as one of yours, and would run or contact:{listing}\n"
    if not watcher.confirm(f"{warning}Do you trust these?"):
        raise InputError(f"{warning}Nothing was started. If you trust these, add --trust, which is remembered.")
    for source, part in missing:
        source.allow([part])


def check_run(source: Provenance, parts: Collection[Part], trust: bool, watcher: Watcher) -> None:
    """Raise unless the user agrees to those parts of the run. ``trust`` agrees to all of it, for good."""
    if trust:
        source.trust()
    require_consent(f"Run {source.run}", [(source, parts)], watcher)


def trust_answers(db: Path, trust: bool) -> None:
    """With ``trust``, let new runs reuse the answers of every run that the ledger holds now."""
    if not trust or not db.exists() or not db.stat().st_size:
        return
    with Ledger(db) as ledger:
        for history in ledger.runs():
            remember(answers_fact(history.run.mark))


def allow_in_exports(embedder: str) -> None:
    """Remember that an export may open this embedder."""
    remember(digest_of("embedder", embedder))


def check_export(embedder: str) -> None:
    """Raise unless the user has exported this embedder from a trusted run, or agreed to it."""
    parts = model_parts([("embedder", embedder)])
    if parts and not is_remembered(digest_of("embedder", embedder)):
        raise InputError(
            f"This export is not known as one of yours, and would run or contact {parts[0]}. Nothing was started. "
            "If you trust it, load it with trust=True, or name an embedder of your own with embedder=."
        )
