"""BrowserGym's MiniWoB and WebArena tasks (de Chezelles et al., 2024).

BrowserGym would run each action as Python. Here a call goes straight to Playwright, and BrowserGym is given an empty
program, so that it only scores and describes the page.
"""

import os
import re
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from evogate.core.errors import Breakdown, InputError
from evogate.core.messages import Action
from evogate.envs.games import chromium
from evogate.envs.games.game import Counts, Game, Rules, import_extra, seed_of, seed_tasks, tidy
from evogate.envs.protocol import Observation, Task
from evogate.envs.tools.functions import Toolbox, methods_of

INSTRUCTION = (
    "You do a task in a web browser. After each call you see the page, with each element's id in square brackets. "
    "Write to the user only to give an answer that the task asks for."
)
SITES = ("WA_SHOPPING", "WA_SHOPPING_ADMIN", "WA_REDDIT", "WA_GITLAB", "WA_WIKIPEDIA", "WA_MAP", "WA_HOMEPAGE")
WAIT_MS, SCROLL_PIXELS = 500, 500

Id = Annotated[str, Field(description="The element's id, without its brackets", pattern=r"^[a-zA-Z]{0,8}[0-9]{1,8}$")]


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower()


class PageTools:
    """What an agent can do on one page."""

    def __init__(self, env: Any, sites: set[tuple[str, str]]) -> None:
        self._env, self._sites = env, sites

    def _find(self, id: str) -> Any:
        return _library("core.action.utils").get_elem_by_bid(self._env.page, id)

    def click(self, id: Id) -> None:
        """Click an element."""
        self._find(id).click(timeout=WAIT_MS)

    def fill(self, id: Id, text: str) -> None:
        """Put a text into a field, in place of what it holds."""
        self._find(id).fill(text, timeout=WAIT_MS)

    def select_option(self, id: Id, option: str) -> None:
        """Choose one of a list's options by its text."""
        self._find(id).select_option(option, timeout=WAIT_MS)

    def press(self, id: Id, key: str) -> None:
        """Press a key in an element, such as Enter or ArrowDown."""
        self._find(id).press(key, timeout=WAIT_MS)

    def hover(self, id: Id) -> None:
        """Move the mouse over an element."""
        self._find(id).hover(timeout=WAIT_MS)

    def scroll(self, direction: Literal["up", "down"]) -> None:
        """Scroll the page."""
        self._env.page.mouse.wheel(0, SCROLL_PIXELS if direction == "down" else -SCROLL_PIXELS)


class SiteTools(PageTools):
    """What it can also do where a task has many pages."""

    def goto(self, url: str) -> None:
        """Open an address on the task's sites."""
        if _origin(url) not in self._sites:
            raise ValueError("that address is not on the task's sites")
        self._env.page.goto(url)

    def go_back(self) -> None:
        """Return to the page before."""
        self._env.page.go_back()

    def report_infeasible(self, reason: str) -> None:
        """End a task that cannot be done."""
        self._env.chat.add_message(role="infeasible", msg=reason)


def _library(module: str) -> Any:
    package = "browsergym-webarena" if module == "webarena" else "browsergym-miniwob miniwob"
    return import_extra(f"browsergym.{module}", package, "browsergym")


class BrowserGym(Game):
    """Plays ``browsergym:ID[,ID...]``. The tasks are seeds of MiniWoB's pages, or WebArena's ids."""

    def __init__(self, argument: str) -> None:
        names = [name.strip().removeprefix("browsergym/") for name in argument.split(",")]
        families = {name.partition(".")[0] for name in names}
        if families not in ({"miniwob"}, {"webarena"}):
            raise InputError(
                "Name BrowserGym's tasks of one kind, as in browsergym:miniwob.click-test or browsergym:webarena."
            )
        self._is_seeded = families == {"miniwob"}
        self._sites = {_origin(url) for url in self._list_sites() if url.startswith("http")}
        _library(family := families.pop())
        self._gym = import_extra("gymnasium", "gymnasium", "browsergym")
        known = [id.removeprefix("browsergym/") for id in self._gym.registry if id.startswith(f"browsergym/{family}.")]
        self._ids = known if names == [family] else names
        if unknown := [name for name in self._ids if name not in known]:
            raise InputError(f"BrowserGym has no task '{unknown[0]}'. Its ids are like {known[0]}.")
        self._kind, self._env = PageTools if self._is_seeded else SiteTools, None
        self._toolbox = Toolbox(methods_of(self._kind(None, self._sites)))
        self._start_browser()
        self.rules = Rules(
            fingerprint=version("browsergym-core"),
            max_steps=10 if self._is_seeded else 30,
            replayable=False,
            workers=2 if self._is_seeded else 1,  # WebArena's tasks change sites that all of them share
            reply_tokens=128,
            tools=self._toolbox.tools,
            instruction=INSTRUCTION,
        )

    def _list_sites(self) -> list[str]:
        if self._is_seeded:
            if "MINIWOB_URL" not in os.environ:
                pages = Path(import_extra("miniwob", "miniwob", "browsergym").__file__).parent / "html" / "miniwob"
                os.environ["MINIWOB_URL"] = f"{pages.as_uri()}/"
            return [os.environ["MINIWOB_URL"]]
        if missing := [name for name in SITES if not os.environ.get(name)]:
            raise InputError(
                f"WebArena needs its sites. Host them, and put each address in a variable such as {missing[0]}."
            )
        return [os.environ[name] for name in SITES]

    def _start_browser(self) -> None:
        """BrowserGym launches two browsers at each reset, and takes no flags for them. It is handed this one."""
        if not os.path.isfile(program := chromium.find()):
            raise InputError("BrowserGym needs Chromium. Install it, or name it in MINIWOB_CHROME_BINARY.")
        launcher = _library("core")._get_global_playwright().chromium
        flags = chromium.list_flags(hosts={urlsplit(f"//{place}").hostname or "" for _, place in self._sites})
        self._browser = launcher.launch(
            executable_path=program, args=flags, chromium_sandbox=not chromium.needs_no_sandbox()
        )
        launcher.launch = lambda **_: SimpleNamespace(new_context=self._open_context, close=lambda: None)

    def _open_context(self, **options: Any) -> Any:
        """The flags go by the host alone, so other ports of a site's host are refused here."""
        context = self._browser.new_context(**options, service_workers="block", accept_downloads=False)
        context.route(
            lambda url: url.startswith("http") and _origin(url) not in self._sites, lambda route: route.abort()
        )
        return context

    def tasks(self, counts: Counts) -> list[Task]:
        if self._is_seeded:
            return seed_tasks(counts, lambda seed: self._ids[seed % len(self._ids)])
        return [Task(id=f"t{number}", input=id, data=id) for number, id in enumerate(self._ids, 1)]

    def reset(self, task: Task, seed: int) -> Observation:
        self._end_episode()
        id = task.type if self._is_seeded else task.data
        env = self._env = self._gym.make(f"browsergym/{id}", action_mapping=lambda _: "", disable_env_checker=True)
        seen, _ = env.reset(seed=seed_of(task) if self._is_seeded else 0)
        self._tools = self._kind(env.unwrapped, self._sites)
        return Observation(self._describe(seen), goal=seen["goal"])

    def act(self, action: Action) -> Observation:
        if isinstance(action, str):
            return self.step(action)
        try:
            result = self._toolbox.run(action, lambda name: getattr(self._tools, name))
        except import_extra("playwright.sync_api", "playwright", "browsergym").Error as error:
            if re.search(r"net::ERR_(CONNECTION|NAME|ADDRESS|EMPTY|TIMED)", error.message):
                raise Breakdown(f"could not reach its site ({error.message.splitlines()[0]})") from error
            result = Observation(f"Error: {error.message.splitlines()[0]}", failed=True)  # a dead browser fails below
        return self._look(result, ends=action.name == "report_infeasible" and not result.failed)

    def step(self, action: str) -> Observation:
        assert self._env is not None
        self._env.unwrapped.chat.add_message(role="assistant", msg=action)
        return self._look(Observation())

    def _look(self, result: Observation, ends: bool = False) -> Observation:
        assert self._env is not None
        seen, reward, terminated, truncated, _ = self._env.step("")
        text = f"{result.text}\n{self._describe(seen)}" if result.failed else self._describe(seen)
        score, done = min(1.0, max(0.0, float(reward))), bool(terminated or truncated or ends)
        return Observation(text, score=score, done=done, failed=result.failed, unreadable=result.unreadable)

    def _describe(self, seen: dict[str, Any]) -> str:
        tree = tidy(_library("utils.obs").flatten_axtree_to_str(seen["axtree_object"]))
        return tree if self._is_seeded else f"{seen['url']}\n{tree}"

    def _end_episode(self) -> None:
        env, self._env = self._env, None
        if env:
            env.close()

    def close(self) -> None:
        self._end_episode()
        self._browser.close()
