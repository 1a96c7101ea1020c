"""`eval` as a machine: it learns nothing, and takes another run's context straight to the shared ending."""

from enum import Enum, auto
from typing import Any

from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.context import Context
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Tools
from evogate.envs.protocol import Ability, Split

NAME = "eval"


class State(Enum):
    ADOPT = auto()


class Origin(Frozen):
    """The settings of an `eval` run."""

    run: str
    head: str
    method: str
    context: str
    """As JSON, so that this run stands without the other."""


class Memory(Frozen):
    origin: Origin | None = None


class Adopted(Evidence):
    run: str
    head: str

    def summary(self) -> str:
        return f"The context is that of run {self.run}."


def adopt(tools: Tools[Origin], memory: Memory) -> tuple[Memory, Adopted]:
    """Take the other run's context from the settings."""
    return Memory(origin=tools.settings), Adopted(run=tools.settings.run, head=tools.settings.head)


def evaluation(origin: Method[Any, Any]) -> Method[Origin, Memory]:
    """Return the machine that tests contexts of that method."""

    def nominee(memory: Memory, _: object) -> Context | None:
        return origin.context.model_validate_json(memory.origin.context) if memory.origin else None

    def workload(settings: Origin, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
        context = origin.context.model_validate_json(settings.context)
        return Workload(auxiliary_calls=sizes.tasks[Split.TEST] * sizes.attempts * context.questions(sizes.steps))

    return Method(
        name=NAME,
        summary="Measures a run's context on other tasks, or under another model or actor.",
        settings=Origin,
        memory=Memory,
        context=origin.context,
        edges=(Edge("adopt", State.ADOPT, Ending.NOMINATE),),
        handlers={State.ADOPT: adopt},
        nominee=nominee,
        report=lambda memory: f"The context is that of run {memory.origin.run}." if memory.origin else "",
        workload=workload,
        prompts=Prompts(),
        needs=origin.needs - {Ability.SNAPSHOT, Ability.NEW_TASKS},  # which only learning takes
        embeds=lambda settings: origin.context.model_validate_json(settings.context).retrieves,
    )
