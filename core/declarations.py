"""How an option is declared. The declarations themselves are in `evogate.core.options`."""

from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import Any, get_args

from pydantic import BaseModel, Field


class Trait(Flag):
    """Where an option applies. One with no trait is taken by every command that starts a run."""

    NONE = 0
    SEARCH = auto()
    """It steers the search, so eval and gate refuse it."""
    FILES = auto()
    """It is for task files."""
    GAMES = auto()
    """It is for interactive environments."""
    MODEL_ACTS = auto()
    """It has no effect on the user's own agent."""
    FORK = auto()
    """A fork may change it."""
    MOVABLE = auto()
    """It names a model or an agent, which resume, fork and ask may name again."""
    LOCAL = auto()
    """It suits the machine, so resume, fork and ask may override it, and a study's hash leaves it out."""
    UNHASHED = auto()
    """A study's hash leaves it out, although it cannot be overridden."""
    INHERITED = auto()
    """eval takes it from the run that it tests."""
    WITH_MODEL = auto()
    """eval takes it from that run only while the model is the same."""
    PATH = auto()
    """In a study's file, its value may name a file beside that one."""
    CONSENT = auto()
    """Every command that could start a stranger's code takes it, and a study's file may not hold it."""


@dataclass(frozen=True)
class Option:
    """All that is known of one option. `option` and the field that it is assigned to each give a part."""

    traits: Trait
    flag: str = ""
    """Its spelling on the command line, by default the name with dashes."""
    metavar: str | None = None
    shown: str = ""
    """The default in words, where its value does not tell."""
    again: str = ""
    """Its help on a command that goes on with a stored run."""
    hint: str = ""
    """What the message adds when a KEY=VALUE is written wrongly."""
    see: str = ""
    """The page of the reference that says more."""
    commands: tuple[str, ...] = ()
    """The commands that have its flag, by default those that its traits imply."""
    name: str = ""
    type: Any = None
    default: Any = None
    help: str = ""

    @property
    def negates(self) -> bool:
        """Whether its flag only turns it off, as ``--no-reuse`` does."""
        return self.default is True and "/" not in self.flag


def option(default: Any, traits: Trait = Trait.NONE, **details: Any) -> Any:
    """Declare a field as an option. Its annotation is its type, and its docstring its help.

    ``details`` are fields of `Option`, and limits for pydantic's `Field`, such as ``ge=1``.
    """
    usage = {key: details.pop(key) for key in Option.__annotations__ if key in details}
    field = Field(default, **details)
    field.metadata.append(Option(traits, **usage))
    return field


def collect_options(*models: type[BaseModel]) -> dict[str, Option]:
    """Return the options that the models declare, by name."""
    options = {}
    for name, field in (item for model in models for item in model.model_fields.items()):
        (declared,) = [item for item in field.metadata if isinstance(item, Option)]
        arguments = get_args(field.annotation)
        options[name] = replace(
            declared,
            name=name,
            type=arguments[0] if type(None) in arguments else field.annotation,
            default=field.default,
            help=" ".join((field.description or "").split()),
            flag=declared.flag or f"--{name.replace('_', '-')}",
            commands=declared.commands or _implied_commands(declared.traits),
        )
    return options


def _implied_commands(traits: Trait) -> tuple[str, ...]:
    overridable = traits & (Trait.MOVABLE | Trait.LOCAL | Trait.CONSENT)
    takes = {
        "demo": not traits & (Trait.FILES | Trait.GAMES),
        "evolve": True,
        "compare": True,
        "eval": Trait.SEARCH not in traits,
        "gate": Trait.SEARCH not in traits,
        "resume": overridable,
        "fork": overridable or Trait.FORK in traits,
        "ask": overridable and Trait.SEARCH not in traits,
        "serve": overridable and Trait.SEARCH not in traits,
        "export": Trait.CONSENT in traits,
    }
    return tuple(command for command, taken in takes.items() if taken)
