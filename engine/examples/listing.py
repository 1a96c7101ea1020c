"""A run's tasks as worked cases."""

from collections.abc import Sequence

from evogate.engine.context import Case
from evogate.engine.examples.classifier import Example
from evogate.engine.gate.splits import MAX_EXAMPLES, units
from evogate.envs.protocol import EnvironmentConfig, Task


def list_examples(tasks: Sequence[Task], environment: EnvironmentConfig) -> list[Example]:
    """Return the tasks whose answer is a reply to imitate, in their order."""
    teach, tasks = environment.teacher(), [task for task in tasks if task.answer_text][:MAX_EXAMPLES]
    unit_of = {task.id: unit[0].id for unit in units(tasks) for task in unit}
    return [
        Example(task.id, Case.of(task.input, reply, task.tools), unit_of[task.id])
        for task in tasks
        if (reply := teach(task))
    ]
