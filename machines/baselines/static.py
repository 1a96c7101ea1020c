"""Static: the actor with the empty context. It is what every method is measured against."""

from enum import Enum, auto

from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.context import Context
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method
from evogate.engine.meter import Workload
from evogate.engine.tools import Tools


class State(Enum):
    STAY = auto()


class Nothing(Frozen):
    """Serves as the settings and as the memory."""


class Stayed(Evidence):
    def summary(self) -> str:
        return "The context stays as it is."


def stay(tools: Tools[Nothing], memory: Nothing) -> tuple[Nothing, Stayed]:
    """Change nothing."""
    return memory, Stayed()


STATIC = Method(
    name="static",
    summary="Learns nothing: measures the starting agent on the test tasks.",
    settings=Nothing,
    memory=Nothing,
    context=Context,
    edges=(Edge("finish", State.STAY, Ending.NOMINATE),),
    handlers={State.STAY: stay},
    nominee=lambda memory, gate: None,
    report=lambda memory: "The static agent learns nothing.",
    workload=lambda *_: Workload(),
    prompts=Prompts(),
)
