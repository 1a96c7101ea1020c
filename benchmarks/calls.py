"""evogate's own time for a tool call, with a model and tools that take none."""

import json
import tempfile
import time
from pathlib import Path

import click

from evogate import api

KIT = """
class Kit:
    replayable, max_steps = True, {steps}
    tasks = [{{"input": f"Count on from {{number}}."}} for number in range({tasks})]

    def check(self, task, reply):
        return True

def make(number):
    def tool(self, value: int, note: str = "") -> dict:
        return {{"value": value + 1}}
    tool.__name__, tool.__doc__ = f"add_{{number}}", "Return the number after the one that is given."
    return tool

for number in range({tools}):
    setattr(Kit, f"add_{{number}}", make(number))
"""


def measure(tools: int, steps: int, tasks: int) -> tuple[float, int]:
    def model(request):
        made = sum(message["role"] == "tool" for message in request["messages"])
        return {"name": "add_0", "arguments": {"value": made}} if made < steps - 1 else "Done."

    with tempfile.TemporaryDirectory() as folder:
        (kit := Path(folder, "kit.py")).write_text(KIT.format(tools=tools, steps=steps, tasks=tasks + 2))
        started = time.perf_counter()
        result = api.evolve("static", f"tools:{kit}:Kit", model, db=Path(folder, "calls.db"), split=(1, 1, tasks))
        return time.perf_counter() - started, result.calls


@click.command(help=__doc__)
def main() -> None:
    measure(1, 2, 8)  # imports
    for tools, steps in ((4, 6), (16, 30)):
        # The difference of two runs leaves out what it takes to start the workers.
        (short, few), (long, many) = (measure(tools, steps, calls // steps) for calls in (600, 3600))
        print(json.dumps({"tools": tools, "steps": steps, "ms_a_call": round(1000 * (long - short) / (many - few), 2)}))


if __name__ == "__main__":
    main()
