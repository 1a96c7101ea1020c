"""Your own environment: evogate evolve rsea --tasks py:examples/lockbox.py:Lockbox --model MODEL"""

import itertools

COLOURS = ("red", "green", "blue", "black", "white")
PRIZES = ("coin", "ring", "map", "pearl", "watch", "medal", "letter", "ticket")


class Lockbox:
    max_steps = 5
    replayable = True  # the same task and actions always give the same results

    def tasks(self) -> list[dict[str, str]]:
        boxes = itertools.product(COLOURS, PRIZES, ("box", "chest", "safe", "case"))
        return [{"input": f"Get the {prize} out of the {box}.", "lock": lock, "box": box} for lock, prize, box in boxes]

    def reset(self, task: dict[str, str], seed: int) -> dict[str, object]:
        self.lock, self.box, self.key = task["lock"], task["box"], ""
        self.actions = [f"open the {self.box}", f"kick the {self.box}", *(f"take the {c} key" for c in COLOURS)]
        return {"text": f"The {self.box} has a {self.lock} lock. Five keys hang on the wall.", "choices": self.actions}

    def step(self, action: str) -> dict[str, object]:
        if action.startswith("take"):
            self.key = action.split()[2]
            return {"text": f"You hold the {self.key} key.", "choices": self.actions}
        if action.startswith("open") and self.key == self.lock:
            return {"text": "It opens.", "score": 1, "done": True}
        return {"text": "It stays shut.", "choices": self.actions}
