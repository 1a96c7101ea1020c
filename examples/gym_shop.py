"""A Gymnasium environment: evogate evolve rsea --tasks gym:examples.gym_shop:Shop-v0 --model MODEL"""

from typing import Any

import gymnasium

GOODS = ("mug", "lamp", "scarf", "kettle", "towel", "clock", "pillow", "basket", "candle", "mirror")
COLOURS = ("red", "green", "blue", "black", "white", "grey", "pink", "yellow")


class Shop(gymnasium.Env[str, str]):
    observation_space = action_space = gymnasium.spaces.Text(200)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        self.colour, self.good = self.np_random.choice(COLOURS), self.np_random.choice(GOODS)
        return f"Buy a {self.colour} {self.good}.", {"valid_actions": [f"search {good}" for good in GOODS]}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        verb, _, thing = action.partition(" ")
        if verb == "buy":
            return "Thank you.", float(thing == f"{self.colour} {self.good}"), True, False, {}
        actions = [f"buy {colour} {thing}" for colour in COLOURS] + [f"search {good}" for good in GOODS]
        return f"The {thing} comes in {len(COLOURS)} colours.", 0.0, False, False, {"valid_actions": actions}


gymnasium.register("Shop-v0", entry_point=f"{__name__}:Shop", max_episode_steps=4)
