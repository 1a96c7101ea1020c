"""An environment under another Python, which has neither evogate nor its libraries."""

import shutil
import venv

import pytest
from support import EXAMPLES, corridor, scripted

from evogate import api

STAND_IN = """
import importlib.util
from types import SimpleNamespace

assert not importlib.util.find_spec("pydantic")

class WebAgentTextEnv:
    "Has WebShop's interface."
    def __init__(self, observation_mode="html", num_products=None):
        print("Loaded 1600 goals.")
        self.server = SimpleNamespace(goals=range(1600))

    def reset(self, session=None, instruction_text=None):
        self.wanted, self.found = f"b{session}", None
        return f"WebShop [SEP] Instruction: [SEP] i want {self.wanted} [SEP] Search", None

    def get_available_actions(self):
        return {"has_search_bar": not self.found, "clickables": ["buy now"] if self.found else ["search"]}

    def step(self, action):
        if action == "click[buy now]":
            return "Thank you", float(self.found == self.wanted), True, None
        self.found = action[len("search["):-1]
        return f"{self.found} [SEP] Buy Now", 0, False, None
"""
SHOPPER = """
import re

def act(request):
    return (request["choices"] or [f"search[{re.search(r'b[0-9]+', request['messages'][-1]['content'])[0]}]"])[0]
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("other python"), symlinks=True)
    return folder / "bin" / "python"


def test_webshops_interface_is_played_under_its_own_python(python, tmp_path):
    shutil.copy(EXAMPLES / "webshop.py", tmp_path)
    (tmp_path / "web_agent_site").mkdir()
    (tmp_path / "web_agent_site" / "envs.py").write_text(STAND_IN)
    tasks = f"py:webshop.py:WebShop,python={python}"
    assert api.evolve("static", tasks, scripted(tmp_path, SHOPPER), split=(1, 1, 6)).test.empty == 1


@pytest.mark.parametrize(
    ("fault", "said"), [("raise OSError('no index')", "no index .*corridor.py, line"), ("os._exit(3)", "status 3")]
)
def test_a_failure_over_there_pauses_the_run(fault, said, python, tmp_path):
    tasks = corridor(tmp_path, f"def during(self, action): {fault}", "workers = 1")
    with pytest.raises(api.Paused, match=said):
        api.evolve("static", f"{tasks},python={python}", scripted(tmp_path, "def act(request): return 'on'"))


def test_a_missing_python_is_refused(tmp_path):
    with pytest.raises(api.InputError, match="no Python at"):
        api.evolve("static", f"{corridor(tmp_path)},python=nowhere/python", scripted(tmp_path))
