"""Every option of a run or a study, each declared once.

A declaration gives the command line's flag, the Python keyword, the study file's key and the row in the reference,
which `python docs/make_options.py` writes anew.
"""

import datetime
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, PositiveInt

from evogate.core.declarations import Trait, collect_options, option
from evogate.core.specs import to_spec
from evogate.core.values import Frozen

F = TypeVar("F", bound=Frozen)

WIDTH = 16
"""The most requests that a backbone has started and not yet handed back: all that a kill can lose."""
DEFAULT_TIMEOUT = 300

_ACTING = Trait.INHERITED | Trait.MODEL_ACTS
_PLAYING = Trait.INHERITED | Trait.GAMES
_STEERING = Trait.SEARCH | Trait.FORK
_BUDGET = Trait.FORK
_MODEL = Trait.MOVABLE | Trait.PATH


class Gate(StrEnum):
    """The rule by which a run hands out its nominee."""

    CONFIRM = "confirm"
    """Hands out the nominee only when it beats the starting agent on test."""
    PAPER = "paper"
    """Hands out the nominee whatever the test says, as the papers do."""
    NONE = "none"
    """Nominates the last candidate."""


class Style(StrEnum):
    """The way in which a model is asked to act."""

    NOTHINKING = "nothinking"
    """An action at each step."""
    REACT = "react"
    """A thought, then an action."""
    PLAN = "plan"
    """Plan-and-Act: a plan at the first step, then actions only."""
    REFLACT = "reflact"
    """Relates the state to the goal, then acts."""


def _split_counts(value: object) -> object:
    counts = value.split(",") if isinstance(value, str) else value
    if isinstance(counts, list | tuple) and len(counts) != 3:
        raise ValueError("give three counts, for evolve, validate and test, such as 60,40,100")
    return counts


def _read_schema(value: Any) -> object:
    """A pydantic model stands for its schema."""
    return value.model_json_schema() if hasattr(value, "model_json_schema") else to_spec(value)


_Counts = Annotated[tuple[PositiveInt, PositiveInt, PositiveInt] | None, BeforeValidator(_split_counts)]
_Spec = Annotated[str, BeforeValidator(to_spec)]
_Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]
_Schema = Annotated[str | dict[str, Any], BeforeValidator(_read_schema)]


class RunOptions(Frozen):
    """These options shape the run as a whole."""

    name: str | None = option(None, Trait.FORK, pattern=r"^\w[\w.+=-]{0,79}$", metavar="RUN", shown="r1, r2, ...")
    """The new run's name."""
    seed: int = option(0, Trait.INHERITED)
    """Seeds everything but the split."""
    split: _Counts = option(None, Trait.SEARCH, metavar="E,V,T", shown="by the file's size", see="gate")
    """How many tasks evolve, validate and test get."""
    split_seed: int = option(0, commands=("demo", "evolve", "compare"))
    """Seeds the split."""
    join_duplicates: bool = option(True, Trait.FILES, flag="--join-duplicates/--no-join-duplicates", see="gate")
    """Whether near-duplicate rows are one group."""
    gate: Gate = option(Gate.CONFIRM, _STEERING, see="gate")
    """The rule by which the nominee is handed out."""
    full_test: bool = option(False, commands=("demo", "evolve", "eval", "gate", "compare"), see="gate")
    """Play every test task, with no early stop. A study always does."""
    writer: _Spec | None = option(
        None,
        _MODEL | Trait.SEARCH | Trait.MODEL_ACTS,
        metavar="MODEL",
        shown="the model",
        again="Where the same writer is now. A fork may name another.",
    )
    """A second model, which writes the lessons."""
    embedder: _Spec | None = option(
        None,
        _MODEL | Trait.INHERITED,
        metavar="MODEL",
        shown="all-MiniLM-L6-v2, with e5-small-v2 for auto on labels",
        again="Where the same embedder is now.",
        see="models",
    )
    """The embedder of a method that retrieves."""
    roles: Mapping[str, _Spec] = option(
        {}, _MODEL | Trait.INHERITED, flag="--role", metavar="ROLE=MODEL", again="Where a role's model is now."
    )
    """A model of its own for the judge or verifier (by default the model), or RSIAgent's curriculum (the writer)."""
    settings: Mapping[str, Any] = option(
        {}, _STEERING, flag="--set", metavar="KEY=VALUE", hint=" (`evogate methods` lists the keys)"
    )
    """A setting of the method. `evogate methods` lists them."""
    max_calls: int | None = option(None, _BUDGET, ge=1)
    """A budget in model calls."""
    max_tokens: int | None = option(None, _BUDGET, ge=1)
    """A budget in prompt and reply tokens."""
    max_seconds: float | None = option(None, _BUDGET, gt=0)
    """A budget in time."""
    reuse: bool = option(True, Trait.INHERITED, flag="--no-reuse", see="models")
    """Ask again what the ledger knows."""
    trust: bool = option(False, Trait.CONSENT)
    """Run the code that a run from elsewhere names, contact its servers, and reuse its answers."""
    start: str | None = option(None, Trait.SEARCH, flag="--from", metavar="RUN", shown="the empty context")
    """Go on from that run's context, and beat it."""
    prompt: _Spec | None = option(None, Trait.SEARCH | Trait.PATH, metavar="FILE", see="../guides/own-prompt")
    """The prompt that you have now. The starting agent gets it, and a method adds to it or rewrites it."""
    traces: _Spec | None = option(None, Trait.SEARCH | Trait.FILES | Trait.PATH, metavar="FILE", see="../guides/logs")
    """Recorded episodes as chat JSON Lines, which are learned from in place of the evolve tasks."""
    margin: float | None = option(
        None, Trait.INHERITED, gt=0, lt=100, metavar="POINTS", commands=("evolve", "eval", "gate"), see="gate"
    )
    """Confirm "no worse than by this much". evolve then looks for the shortest context that holds the score."""
    agent: _Spec | None = option(
        None, _MODEL | Trait.INHERITED, metavar="AGENT", again="The same agent, named again, such as with its key."
    )
    """Your own agent, which acts in the model's place: py:FILE:FUNCTION or cmd:COMMAND."""
    max_steps: int | None = option(None, _PLAYING, ge=1, le=10_000, shown="by the environment", see="environments")
    """The most steps in an episode."""
    workers: int | None = option(
        None, Trait.LOCAL | Trait.INHERITED, ge=1, le=WIDTH, shown="by the environment", see="environments"
    )
    """Copies of the environment or agent at a time, up to 16."""


class FileOptions(Frozen):
    """These options say how a task file is read and scored."""

    input_column: _Names = option((), Trait.FILES | Trait.INHERITED, metavar="NAME", shown="input", see="task-files")
    """The column that holds each task's input. Repeat it for an input of several fields."""
    input_template: str | None = option(
        None, Trait.FILES | Trait.INHERITED, metavar="TEXT", shown="a line for each column", see="task-files"
    )
    """The layout of an input, with {NAME} for each column."""
    answer_column: str = option("answer", Trait.FILES, metavar="NAME", see="task-files")
    """The column that holds each task's answer."""
    encoding: str | None = option(None, Trait.FILES, metavar="NAME", shown="detected", see="task-files")
    """The task file's encoding."""
    scorer: _Spec | None = option(
        None,
        Trait.FILES | Trait.INHERITED | _MODEL,
        shown="by the answers",
        again="Where the same Python scorer is now.",
        see="scorers",
        commands=("evolve", "compare", "eval", "gate", "resume", "fork"),
    )
    """label, exact, numeric, decimal-comma, json, set, f1, regex, judge or py:FILE:FUNCTION."""
    rubric: _Spec | None = option(None, Trait.FILES | Trait.INHERITED | Trait.PATH, metavar="TEXT", see="scorers")
    """What a good reply does, for the judge. It may be a file's name."""
    schema: _Schema | None = option(  # type: ignore[assignment]
        None, Trait.FILES | Trait.INHERITED | Trait.PATH, metavar="FILE", shown="by the answers", see="scorers"
    )
    """The JSON Schema that replies are held to."""


class ActorSettings(Frozen):
    """These options say how the agent acts. A run stores them as its ``actor``."""

    instruction: str = option("Answer the user's input.", Trait.INHERITED)
    """What the starting agent is told; in an environment, by default, to complete its task. The context is added."""
    temperature: float = option(0.0, _ACTING, ge=0, le=2, shown="0, or 0.7 for a single game")
    """The agent's temperature."""
    reply_tokens: int | None = option(None, _ACTING, ge=1, shown="by the scorer", see="scorers")
    """The agent's longest reply. One that is cut off scores 0."""
    actor: Style = option(Style.NOTHINKING, _ACTING, see="actors")
    """The way in which the model is asked to act."""
    attempts: int = option(1, _ACTING, ge=1, le=100, see="actors")
    """Tries at each task, with the agent's reflections between them (Reflexion)."""
    verify: bool = option(False, _PLAYING, flag="--verify/--no-verify", shown="off but for RSIAgent", see="actors")
    """A verifier judges each attempt. The score then decides nothing, and the last attempt counts."""
    probes: int = option(1, _PLAYING, ge=0, le=20, see="actors")
    """The most programs that the verifier runs for a verdict."""
    show_actions: Literal["relevant", "all", "none"] = option("relevant", _PLAYING, see="actors")
    """Which of the valid actions each step lists."""
    allow_loops: bool = option(False, _PLAYING, see="actors")
    """Let the agent repeat what led nowhere."""


class ModelOptions(Frozen):
    """These options say how models are run. A run stores them as its ``model_options``."""

    window: int | None = option(None, Trait.WITH_MODEL, ge=64, shown="by the model", see="models")
    """The most tokens in a prompt and its reply."""
    threads: int | None = option(None, Trait.LOCAL, ge=1, le=512, shown="the physical cores", see="models")
    """CPU threads for llama.cpp."""
    kv_mb: int = option(1024, Trait.WITH_MODEL, ge=1, see="models")
    """The most memory for llama.cpp's KV cache, in MB."""
    gpu_layers: int = option(-1, Trait.LOCAL, ge=-1, shown="all", see="models")
    """Layers that llama.cpp puts on the GPU, where the build has one: 0 for none, and -1 for all."""
    timeout: float = option(DEFAULT_TIMEOUT, Trait.LOCAL | Trait.INHERITED, gt=0, see="servers")
    """Seconds to wait for a server's reply, a run of your own agent or a step of an environment."""
    concurrency: int = option(WIDTH, Trait.LOCAL, ge=1, le=WIDTH, see="servers")
    """The most requests that a server has at once."""
    date: datetime.date | None = option(None, Trait.UNHASHED, metavar="YYYY-MM-DD", shown="today", see="models")
    """The date that a chat template prints."""


class StudyOptions(Frozen):
    """These options say how many runs a study has, and where they are driven."""

    seeds: int = option(3, ge=1, le=100, commands=("compare",))
    """Runs of each method, from --seed on."""
    jobs: int = option(1, ge=1, le=256, commands=("compare", "resume"))
    """Runs of a study at a time, each in its own process."""
    cluster: str | None = option(None, metavar="ADDRESS", commands=("compare", "resume"))
    """A Dask scheduler, whose workers drive a study's runs."""


class Options(RunOptions, FileOptions, ActorSettings, ModelOptions):
    """The keywords of `evolve`. Each is the command-line option of the same name, but ``start`` is ``--from``."""

    def part(self, kind: type[F]) -> F:
        """Return the options that ``kind``, one of the base classes, declares."""
        return kind(**{name: getattr(self, name) for name in kind.model_fields})


OPTIONS = collect_options(RunOptions, FileOptions, ActorSettings, ModelOptions, StudyOptions)


def options_with(traits: Trait) -> list[str]:
    """Return the names of the options that have any of the traits."""
    return [name for name, declared in OPTIONS.items() if declared.traits & traits]
