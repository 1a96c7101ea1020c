import pytest

from evogate.engine.writer import Fault
from evogate.machines.common.lessons import NOTHING_USABLE, Replies
from evogate.machines.registry import METHODS

UNUSABLE = {Fault.EMPTY: 2}
CYCLES = [{"rollouts": (), "scores": (0,)}]


def memory_of(method, asked):
    """Return the fields of a memory in which two of that many replies were unusable."""
    return {
        "rsea": {"validated": asked - 2, "discarded": UNUSABLE},
        "uce": {"written": asked, "unusable": UNUSABLE},
        "rsiagent": {"written": asked, "unusable": UNUSABLE},
        "apex": {"asked": asked, "unusable": UNUSABLE, "cycles": CYCLES},
    }.get(method, {"replies": Replies(asked=asked, unusable=UNUSABLE)})


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("static", "fewshot", "nearest")])
@pytest.mark.parametrize(("asked", "starved"), [(2, True), (3, False)])
def test_a_method_is_starved_just_where_its_report_says_so(name, asked, starved):
    method = METHODS[name]
    memory = method.memory.model_validate(memory_of(name, asked))
    assert (method.starved(memory), NOTHING_USABLE in method.report(memory)) == (starved, starved)
