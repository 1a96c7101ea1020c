"""MiniWoB++ (Liu et al., 2018) in a headless Chromium. The tasks are seeds of one or more pages."""

import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from evogate.core.errors import InputError
from evogate.envs.games import chromium
from evogate.envs.games.game import Counts, Game, Rules, import_extra, seed_of, seed_tasks, tidy
from evogate.envs.protocol import Observation, Task

SETTLE_SECONDS = 0.5
"""For menus and tabs that slide open."""
KINDS = {"a": "link", "input_checkbox": "checkbox", "input_radio": "radio", "input_submit": "button"}
STATES = {True: " (checked)", False: "", None: "", "": ""}
FIELDS = re.compile(r"input_(?!checkbox|radio|submit|button)|textarea|select")


class MiniWob(Game):
    """Plays ``miniwob:PAGE[,PAGE...]``."""

    def __init__(self, argument: str) -> None:
        self._library = import_extra("miniwob.selenium_instance", "miniwob", "miniwob")
        self._pages = [name.strip() for name in argument.split(",")]
        known = {path.stem for path in (self._library.HTML_DIR / "miniwob").glob("*.html")}
        if unknown := [name for name in self._pages if name not in known]:
            raise InputError(f"MiniWoB++ has no page '{unknown[0]}'. Name some, as in miniwob:click-button,enter-text.")
        self._driver = _start_browser()
        self.rules = Rules(fingerprint=version("miniwob"), max_steps=8, replayable=False, workers=4)

    def tasks(self, counts: Counts) -> list[Task]:
        return seed_tasks(counts, lambda seed: self._pages[seed % len(self._pages)])

    def reset(self, task: Task, seed: int) -> Observation:
        self._page = page = self._library.SeleniumInstance(0, task.type)
        page.driver, page.record_screenshots = self._driver, False
        self._driver.get(page.url)
        # An episode would time out after 10 seconds, which a model that serves many episodes can take for a step.
        self._driver.execute_script("core.EPISODE_MAX_TIME = 2 ** 31 - 1;")
        page.begin_task(seed_of(task))
        return self._look(first=True)

    def step(self, action: str) -> Observation:
        ref, text = self._actions[action]
        self._driver.execute_script("core.elementClick(arguments[0]);", ref)
        if text is not None:
            field = self._driver.switch_to.active_element
            if field.tag_name != "select" and field.get_attribute("value") and not field.get_attribute("readonly"):
                field.clear()
            field.send_keys(text)
        if not self._page.get_metadata()["done"]:
            time.sleep(SETTLE_SECONDS)
        result = self._page.get_metadata()
        if not result["done"]:
            return self._look(first=False)
        # The raw reward does not decay with the clock.
        return Observation("The page has ended the task.", score=min(1.0, max(0.0, result["raw_reward"])), done=True)

    def _look(self, first: bool) -> Observation:
        seen, extra = self._page.get_observation(use_cached_fields=not first)
        goal = seen["utterance"]
        values = [value for key, value in seen["fields"] if key != "dummy"]
        texts = dict.fromkeys(map(str, [*re.findall(r'"([^"]+)"', goal), *values]))
        self._actions: dict[str, tuple[int, str | None]] = {}
        lines: list[str] = []
        uses: Counter[str] = Counter()
        for element in _leaves(extra["root_dom"]):
            if element.ref < 0:  # bare text
                lines.append(element.text)
                continue
            name = _name(element)
            uses[name] += 1
            if uses[name] > 1:
                name += f" #{uses[name]}"
            lines.append(name + STATES.get(element.value, f": {element.value}"))
            self._actions[f"click {name}"] = (element.ref, None)
            if FIELDS.match(element.tag):
                self._actions |= {f'type "{text}" into {name}': (element.ref, text) for text in texts}
        return Observation(tidy("\n".join(lines)), tuple(self._actions), goal=goal)

    def close(self) -> None:
        self._driver.quit()


def _start_browser() -> Any:
    """Selenium would download a browser and a driver that it is not given."""
    webdriver = import_extra("selenium.webdriver", "miniwob", "miniwob")
    browser = chromium.find()
    driver = os.environ.get("MINIWOB_CHROMEDRIVER") or shutil.which("chromedriver") or ""
    if not os.path.isfile(browser) or not os.path.isfile(driver):
        raise InputError(
            "MiniWoB++ needs Chromium and its driver. Install them (on Debian: apt install chromium "
            "chromium-driver), or name them in MINIWOB_CHROME_BINARY and MINIWOB_CHROMEDRIVER."
        )
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in ("--headless", *chromium.list_flags(hosts=())):
        options.add_argument(flag)
    return webdriver.Chrome(options=options, service=webdriver.ChromeService(driver))


def _leaves(element: Any) -> Iterator[Any]:
    if not element.children and (element.text or element.tag != "div" or element.id or element.classes):
        yield element
    for child in element.children:
        yield from _leaves(child)


def _name(element: Any) -> str:
    """Return a name such as ``checkbox "red"``. What has no text of its own takes its label's, or else its id."""
    kind = KINDS.get(element.tag, "field" if FIELDS.match(element.tag) else element.tag)
    beside = [other.text for other in element.parent.children if other.tag in ("t", "label") and other.text]
    label = " ".join(beside) if element.tag.startswith("input") and len(element.parent.children) <= 3 else ""
    words = " ".join((element.text or label or element.id or element.classes).split())
    return f'{kind} "{words}"' if words else kind
