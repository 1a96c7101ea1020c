"""WebShop (Yao et al., 2022), run under its own Python from the folder of its repository.

    evogate evolve --tasks py:webshop.py:WebShop,python=webshop-env/bin/python --model MODEL

It imports nothing of evogate, and runs on Python 3.8.
"""

from __future__ import annotations

import importlib
from functools import lru_cache
from typing import Any

PRODUCTS = 1000
"""As many as WebShop's search index was built for. None is all of them."""
FIRST = {"test": 0, "validate": 500, "evolve": 1500}
"""Where each of WebShop's splits begins among its goals."""
SIZES = {"test": 200, "validate": 20, "evolve": 100}


@lru_cache(maxsize=1)
def open_shop() -> Any:
    """Loading the products is slow, so one shop serves all of a worker's episodes."""
    return importlib.import_module("web_agent_site.envs").WebAgentTextEnv(
        observation_mode="text", num_products=PRODUCTS
    )


class WebShop:
    max_steps, workers = 15, 1
    briefing = "An action is search[words] or click[button]."

    def tasks(self) -> list[dict[str, Any]]:
        goals = len(open_shop().server.goals)
        numbers = {split: range(first, min(goals, first + SIZES[split])) for split, first in FIRST.items()}
        return [{"goal": number, "split": split} for split, own in numbers.items() for number in own]

    def reset(self, task: dict[str, Any], seed: int) -> dict[str, Any]:
        return self.show(open_shop().reset(session=task["goal"])[0])

    def step(self, action: str) -> dict[str, Any]:
        page, reward, done, _ = open_shop().step(action)
        return {"text": page, "score": reward, "done": True} if done else self.show(page)

    def show(self, page: str) -> dict[str, Any]:
        """Where there is a search bar, any text may be typed, so no actions are listed."""
        available = open_shop().get_available_actions()
        clicks = [f"click[{name}]" for name in available["clickables"]]
        return {"text": page, "choices": None if available["has_search_bar"] else clicks}
