"""BrowserGym in a real browser. The contract suite plays it too."""

import http.server
import subprocess
import sys
import threading

import games

# In a process of its own, since Playwright keeps an event loop running.
SCRIPT = r"""
import re, sys
from evogate.core.messages import ToolCall
from evogate.envs.protocol import Split
from evogate.envs.tools.browser import BrowserGym

game = BrowserGym("miniwob.enter-text")
first = game.reset(game.tasks(dict.fromkeys(Split, 1))[0], 0)
field = re.search(r"\[(\w+)\] textbox", first.text)[1]
code = "');open('ran','w');('\"\n__import__('os').mkdir('ran')"
game.act(ToolCall(name="fill", arguments={"id": field, "text": code}))
page = game._env.unwrapped.page
print("typed", page.input_value("input") == code.replace("\n", " "))
print("reached", page.evaluate("url => fetch(url, {mode: 'no-cors'}).then(() => true, () => false)", sys.argv[1]))
print("missing", game.act(ToolCall(name="click", arguments={"id": "999"})).failed)
game.act(code)
game.close()
"""


def test_a_models_text_is_never_run_and_the_browser_reaches_no_other_site(tmp_path):
    games.browsergym(tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        done = subprocess.run([sys.executable, "-c", SCRIPT, url], capture_output=True, text=True, timeout=120)
        server.shutdown()
    assert done.stdout.split() == ["typed", "True", "reached", "False", "missing", "True"], done.stderr
    assert not (tmp_path / "ran").exists()
