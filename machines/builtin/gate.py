"""`gate` as a machine: it takes a prompt that anyone wrote straight to the shared ending."""

from enum import Enum, auto

from pydantic import Field

from evogate.core.prompts import Prompts
from evogate.core.values import Frozen
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method
from evogate.engine.meter import Workload
from evogate.engine.tools import Tools
from evogate.machines.common.prompt import NEW_MODEL, Prompt


class State(Enum):
    READ = auto()


class NewPrompt(Frozen):
    """The settings of a `gate` run, and its memory. The old prompt is the run's context to beat."""

    file: str = ""
    text: str = ""
    is_template: bool = Field(default=False, exclude_if=lambda template: not template)
    """Whether the tasks fill its placeholders."""
    for_new_model: bool = Field(default=False, exclude_if=lambda new: not new)

    @property
    def context(self) -> Prompt:
        """The prompt as the agent gets it."""
        if self.is_template:
            return Prompt(prompt=self.text, for_new_model=self.for_new_model)
        return Prompt(text=self.text, for_new_model=self.for_new_model)


class Read(Evidence):
    file: str

    def summary(self) -> str:
        return f"The nominee is the prompt in {self.file}."


def read(tools: Tools[NewPrompt], memory: NewPrompt) -> tuple[NewPrompt, Read]:
    """Take the new prompt from the settings."""
    return tools.settings, Read(file=tools.settings.file)


GATE = Method(
    name="gate",
    summary="Tests a new prompt against an old one.",
    settings=NewPrompt,
    memory=NewPrompt,
    context=Prompt,
    edges=(Edge("read", State.READ, Ending.NOMINATE),),
    handlers={State.READ: read},
    nominee=lambda memory, _: memory.context if memory.file else None,
    report=lambda memory: Read(file=memory.file).summary(),
    workload=lambda *_: Workload(),
    prompts=Prompts(),
    roles=(NEW_MODEL,),
)
