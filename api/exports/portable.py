"""A context that has left its ledger, and still renders for a task."""

import weakref
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PrivateAttr, ValidationError

from evogate.api.exports.artifact import check_fingerprint
from evogate.api.exports.follower import Ask, Follower
from evogate.api.result import RunOutcome, TestResult
from evogate.api.trust import allow_in_exports, check_export
from evogate.core.calls import read_tools
from evogate.core.errors import InputError
from evogate.core.messages import Calling, Tool
from evogate.core.options import ModelOptions, Style
from evogate.core.paths import user_path
from evogate.core.specs import Model, conceal_url, reveal_url, to_spec
from evogate.core.values import Frozen, storable
from evogate.core.watch import Watcher
from evogate.engine.actors.prompting import PromptBuilder
from evogate.engine.context import EMPTY, Context, Guidance, Opener, Opening, Session
from evogate.engine.examples.classifier import no_embedder
from evogate.engine.gate.trial import Trial
from evogate.engine.runtime.embeddings import embed_unjournaled
from evogate.envs.inputs import Inputs, Parts
from evogate.envs.taskfiles.sheets import read_text
from evogate.machines.registry import maker
from evogate.models.calls import describe_offer
from evogate.models.registry import open_embedder

Messages = list[dict[str, Any]]
Input = str | Mapping[str, object]
"""A task's text, or its fields."""


class Recipe(Frozen):
    """A recipe holds all that it takes to render the context."""

    method: str
    value: dict[str, Any] | None
    """The context as its method stores it."""
    system: str
    """The system message without a context."""
    actor: Style | None
    """None for the user's own agent."""
    seed: int
    hides_types: bool
    embedder: str | None
    embedder_fingerprint: str | None
    briefing: str = ""
    """What follows the user's own prompt in the system message. Without such a prompt, it is part of ``system``."""
    prompt_text: str = ""
    """The user's own prompt, which the context may replace."""
    inputs: Inputs = Inputs()
    vectors: dict[str, str] = {}
    """Those that the run stored for what the context retrieves by."""
    tools: tuple[Tool, ...] = Field(default=(), exclude_if=lambda tools: not tools)
    """The environment's, as they are without a context."""

    @property
    def builder(self) -> PromptBuilder:
        """What the run's actor put its prompts together with."""
        return PromptBuilder(self.actor, self.system, self.briefing, prompt=self.prompt_text, inputs=self.inputs)

    @property
    def context(self) -> Context:
        """The context as a value of its method's own type."""
        return EMPTY if self.value is None else maker(self.method).context.model_validate(self.value)

    def preamble(self, guidance: Guidance) -> Messages:
        """Return the messages that stood before each task's input."""
        return [message.as_dict() for message in self.builder.preamble(guidance)]

    def prompt(self, guidance: Guidance, input: str, parts: Parts) -> Messages:
        """Return the whole prompt for an input, from the builder that the run's actor used."""
        return [message.as_dict() for message in self.builder.question(guidance, input, (), parts)]


class Export(Frozen):
    """A run's context, with its exact messages and its evidence. It needs no ledger to `render` a prompt."""

    format: Literal[1] = 1
    run: str
    outcome: RunOutcome
    """That of this context: a nominee that failed its test is unconfirmed."""
    context: str
    messages: Messages | None
    """Exactly what the agent was sent before each task's input, or the whole prompt for the input that was given.

    Without an input, it is None for a context that tells each task something else.
    """
    template: str | None = None
    """For a prompt with placeholders: the user's turn that follows ``messages``, once those are filled."""
    choices: tuple[str, ...] | None = None
    schema: dict[str, Any] | None = None  # type: ignore[assignment]
    """What the test held each reply to."""
    tools: tuple[Tool, ...] = Field(default=(), exclude_if=lambda tools: not tools)
    """The environment's, with the context's descriptions and rules."""
    calls: tuple[int, int] | None = Field(default=None, exclude_if=lambda calls: calls is None)
    """The fewest and the most tool calls that the test allowed in a reply."""
    max_steps: int = Field(default=1, exclude_if=lambda steps: steps == 1)
    max_tokens: int | None = None
    temperature: float = 0.0
    model: str = ""
    """The model that it was tested with. There is none for a context that needs none."""
    usage: tuple[str, ...] = ()
    """The steps by which any program can apply the context."""
    stepwise: bool
    """Whether the test gave it piece by piece as the agent acted, which no one prompt can do."""
    files: dict[str, str]
    """By path, for a context that is a folder."""
    explanation: str
    test: TestResult
    evidence: Trial
    """Each test task's scores."""
    head: str
    proved_by: str
    """The same, but for a context that was kept from an earlier run: then that run's chain head."""
    recipe: Recipe
    _named_embedder: Model | None = PrivateAttr(None)
    """The caller's own choice, which no file can claim."""

    def render(self, input: Input, type: str = "") -> Messages:
        """Return the whole prompt for a task, as chat messages. A library opens its embedder on the first call."""
        messages: Messages = self.request(input, type)["messages"]
        return messages

    def request(self, input: Input, type: str = "", tools: Sequence[Mapping[str, Any]] = ()) -> dict[str, Any]:
        """Return all that the test asked of the model for a task, in the form that a ``py:`` model is given.

        If its ``choices`` are a single label, that is the reply, and no model need be asked. A question that is
        answered by calls has its own ``tools``.
        """
        text, parts = self.recipe.inputs.read(input, *filter(None, [self.recipe.prompt_text, self.template]))
        own = read_tools(tools)
        guidance = self.guidance(text, type, own)
        return {
            "messages": self.recipe.prompt(guidance, text, parts),
            "choices": list(guidance.choices or self.choices or ()) or None,
            **self.model_dump(include={"schema", "max_tokens", "temperature"}),
            **(describe_offer(guidance.offer(own or self.recipe.tools), Calling(*self.calls)) if self.calls else {}),
        }

    def guidance(self, input: Input, type: str = "", tools: tuple[Tool, ...] = ()) -> Guidance:
        """Return the part of the context that a task with this input and type is given."""
        text = storable(input).strip() if isinstance(input, str) else self.recipe.inputs.read(input)[0]
        opening = Opening("", text, "" if self.recipe.hides_types else type, self.recipe.seed, len, tools)
        return self._opener(opening).guidance(None)

    def follow(self, goal: str = "", ask: Ask | None = None) -> Follower:
        """Begin an episode that follows the context's workflows. Without a ``goal``, the first observation is it.

        ``ask`` takes a question and its answers, and returns your model's. Without it, the first answer is taken.
        """
        return Follower(self._context, goal, ask)

    @cached_property
    def _context(self) -> Context:
        return self.recipe.context

    @cached_property
    def _opener(self) -> Opener:
        context, recipe = self._context, self.recipe
        if context.advises or not context.varies:
            return partial(Session, context.guidance())
        if not context.retrieves or recipe.embedder is None:
            return context.opener(no_embedder)
        if self._named_embedder is None:
            check_export(recipe.embedder)
        embedder = open_embedder(reveal_url(recipe.embedder), ModelOptions.model_validate({}), Watcher())
        weakref.finalize(self, embedder.close)
        if recipe.embedder_fingerprint:
            check_fingerprint(embedder, recipe.embedder_fingerprint)
        return context.opener(embed_unjournaled(embedder, recipe.vectors))

    def with_embedder(self, embedder: Model | None) -> "Export":
        """Return the export with an embedder of the caller's choice, or as it is for None."""
        if embedder is None:
            return self
        recipe = self.recipe.model_copy(
            update={"embedder": conceal_url(to_spec(embedder)), "embedder_fingerprint": None}
        )
        export = Export.model_validate(dict(self) | {"recipe": recipe})
        export._named_embedder = embedder
        return export


def load(path: str | Path, *, embedder: Model | None = None, trust: bool = False) -> Export:
    """Return the export that ``evogate export --json`` wrote. Raises `InputError` if the file is none.

    ``embedder`` says where a library's is, if it has moved. ``trust`` lets an export from elsewhere open the Python
    file or the server that it names as its embedder.

    >>> load("context.json").render("Where is my parcel?")
    """
    try:
        export = Export.model_validate_json(read_text(user_path(path)))
        export.recipe.context  # noqa: B018  (refuse it now, and not at the first task)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        cause = f"{'.'.join(map(str, error['loc']))} {error['msg']}".strip()
        raise InputError(
            f"{path} is no export that this evogate reads ({cause}). Write one with export --json."
        ) from invalid
    if trust and export.recipe.embedder:
        allow_in_exports(export.recipe.embedder)
    return export.with_embedder(embedder)
