"""What a finished run hands out, for whatever goes on from it."""

from pathlib import Path
from typing import NamedTuple

from evogate.api.result import Conclusion, Result, RunOutcome, read_run
from evogate.api.studies.members import members_by_study
from evogate.api.studies.table import study_of
from evogate.api.trust import Provenance
from evogate.core.errors import InputError
from evogate.core.messages import Tool
from evogate.db.ledger import Ledger
from evogate.engine.audit.stored import stored_splits
from evogate.engine.config import RunConfig, Seen, Start
from evogate.engine.context import EMPTY, Context
from evogate.engine.gate.splits import Past, Splits, seen_in
from evogate.engine.runtime.embeddings import select_vectors
from evogate.engine.runtime.profile import Profile
from evogate.envs.protocol import Split, Task
from evogate.machines.registry import maker_of, method_of, start_of
from evogate.models.embedding import Embedder


class Told(NamedTuple):
    briefing: str
    reply_tokens: int | None
    tools: tuple[Tool, ...] = ()
    max_steps: int = 1


class RunArtifact(NamedTuple):
    """A finished run's context, with what is known of where it came from."""

    result: Result
    conclusion: Conclusion
    splits: Splits
    provenance: Provenance
    outcome: RunOutcome
    """That of this context: a nominee that failed its test is unconfirmed."""
    context: Context | None
    """None when empty."""
    maker: str
    """The method whose kind of context it is."""
    proved_by: str
    """The chain head of the run that tested it."""

    @property
    def seen(self) -> Seen:
        """The marks of the tasks that the context was learned or chosen on."""
        seen = seen_in(self.splits, self.result.config.seen)
        return (
            Seen(learned=tuple(sorted({*seen.learned, *seen.chosen}))) if method_of(self.result.config).refits else seen
        )

    @property
    def model(self) -> str:
        """The spec of the model that acted with the context."""
        config = self.result.config
        return config.roles.get(self.context.role, config.model) if self.context else config.model

    @property
    def prompts(self) -> list[str]:
        """The prompts that a user's program may have filled in: the one that it had, and the one handed out."""
        config = self.result.config
        return [
            own
            for own in (config.prompt, *(one.largest().prompt for one in (start_of(config), self.context or EMPTY)))
            if own
        ]

    def vectors(self, db: str | Path) -> dict[str, str]:
        """Return the stored vectors of the texts that the context retrieves by."""
        fingerprint, texts = self.result.config.fingerprints.get("embedder"), (self.context or EMPTY).indexed()
        if not fingerprint or not texts:
            return {}
        with Ledger(Path(db)) as ledger:
            return select_vectors(ledger.run(self.result.run).embeddings(fingerprint), fingerprint, texts)

    def read_profile(self, db: str | Path) -> Told:
        """Return the environment's briefing, limits and tools, as the test had them. Format 1 kept none."""
        with Ledger(Path(db)) as ledger:
            basis = ledger.run(self.result.run).basis(self.result.transitions)
        profile = Profile.model_validate_json(basis.profile) if basis else None
        return (
            Told(profile.briefing, profile.reply_tokens, profile.tools, profile.max_steps)
            if profile
            else Told("", None)
        )

    def past(self, db: str | Path) -> Past:
        """Return what the context has met, in its own run and in each that it came from."""
        tasks: list[Task] = []
        with Ledger(Path(db)) as ledger:
            runs = {last.hash: history for history in ledger.runs() if (last := history.last_transition())}
            head = self.result.head
            while history := runs.pop(head, None):
                splits, config = stored_splits(history), RunConfig.model_validate_json(history.run.config)
                tasks += [*splits[Split.EVOLVE], *splits[Split.VALIDATE]]
                head = config.start.head if config.start else str(config.settings.get("head"))
        return Past(self.seen, tasks, self.result.config.labels, self.result.config.prompt)

    def require_context(self) -> Context:
        """Return the context, or raise if the run handed out none."""
        if self.context is None:
            failed = (
                " To use the one that failed its test, add --nominee." if self.conclusion.nomination.nominee else ""
            )
            raise InputError(f"Run {self.result.run} handed out no context.{failed}")
        return self.context

    def as_start(self) -> Start:
        """Return the context as the one that a new run has to beat."""
        if self.context is None:
            raise InputError(f"Run {self.result.run} handed out no context. Leave --from out.")
        before = self.result.config.start
        beats_before = self.outcome == "confirmed" and not self.result.config.margin and not self.context.role
        return Start(
            name=f"run {self.result.run}",
            head=self.result.head,
            confirmed=beats_before and (before is None or before.confirmed or not before.head),
            agent=self.result.config.agent_hash,
            labels=self.result.config.labels,
            method=self.maker,
            context=self.context.model_dump_json(),
        )


def read_artifact(run: str, db: str | Path, nominee: bool = False) -> RunArtifact:
    """Return what a finished run hands out; with ``nominee``, the context that was tested, even if it failed.

    A study stands for its best confirmed run.
    """
    with Ledger(Path(db)) as ledger:
        members = members_by_study(ledger).get(run)
        history = ledger.run(study_of(members).best_run() if members else run)
        (result, conclusion), splits, provenance = read_run(history), stored_splits(history), Provenance.of(history)
    if conclusion is None:
        raise InputError(f"Run {run} is {result.status}, and has handed out nothing yet. Let it finish first.")
    if nominee and conclusion.nomination.nominee is None:
        raise InputError(f"Run {run} has no nominee: no candidate beat the starting agent.")
    config, found = result.config, (result, conclusion, splits, provenance)
    if nominee or result.outcome != "empty":
        outcome: RunOutcome = "confirmed" if result.outcome == "confirmed" else "unconfirmed"
        return RunArtifact(
            *found, outcome, conclusion.nominee, maker_of(config).maker_of(conclusion.nominee), result.head
        )
    if config.start:
        same_agent = config.start.agent == config.agent_hash and config.start.labels in (None, config.labels)
        outcome = "confirmed" if config.start.confirmed and same_agent else "unconfirmed"
        return RunArtifact(*found, outcome, start_of(config), config.start.method, config.start.head)
    return RunArtifact(*found, "empty", None, maker_of(config).name, result.head)


def check_embedder(embedder: Embedder | None, config: RunConfig) -> None:
    """Raise if the embedder is not the one that the run was made with."""
    if embedder and "embedder" in config.fingerprints:
        check_fingerprint(embedder, config.fingerprints["embedder"])


def check_fingerprint(embedder: Embedder, fingerprint: str) -> None:
    """Raise if the embedder does not have that fingerprint."""
    if embedder.fingerprint != fingerprint:
        raise InputError(
            f"The embedder {embedder.spec} has changed since the run, and may retrieve what was never tested. "
            "Put the original back, or name it with --embedder to use it anyway."
        )
