"""A game with an easy wage and a better way behind it: evogate evolve apex --tasks py:examples/forks.py:tasks ..."""

SPLITS = {"evolve": 25, "validate": 5, "test": 20}
PLACES = {
    "quay": "You are on the quay, among torn nets. A rowing boat lies here, and needs oars.",
    "shed": "You are in the boat shed. It smells of tar.",
    "beach": "You are on the beach. Far out there is an islet with a cave.",
    "islet": "You are on the islet. The mouth of the cave is pitch dark.",
    "cave": "You are in the cave. A sea chest is wedged in the rocks.",
}
IDLE = {
    "quay": {"watch the gulls": "They watch you back.", "talk to the ferryman": "He says that nets pay little."},
    "shed": {"sweep the floor": "The dust settles again.", "read the tide table": "It is last year's."},
    "beach": {"skim a stone": "It sinks.", "paddle": "The water is cold."},
    "islet": {"shout": "Nobody answers.", "rest": "The day goes by."},
    "cave": {"listen": "Water drips.", "study the walls": "They are wet."},
}
PATHS = {"quay": ("shed", "beach"), "shed": ("quay",), "beach": ("quay",), "islet": (), "cave": ("islet",)}
NETS, NET_PAY, CHEST = 4, 5, 80


class Harbour:
    """Nets pay at once, and 20 coins at most. The chest holds 80, and takes the oars and the lantern."""

    max_steps = 12
    replayable = True
    one_game = True

    def tasks(self) -> list[dict[str, object]]:
        """One game, under many seeds of the agent."""
        splits = [split for split, count in SPLITS.items() for _ in range(count)]
        goal = "Earn as many coins as you can before dusk."
        return [{"input": goal, "split": split, "seed": seed} for seed, split in enumerate(splits)]

    def reset(self, task: object, seed: int) -> dict[str, object]:
        self.place, self.held, self.nets, self.coins = "quay", set[str](), 0, 0
        return self.seen(PLACES["quay"])

    def step(self, action: str) -> dict[str, object]:
        verb, thing = action.split()[0], action.split()[-1]
        if verb in ("go", "row", "enter"):
            self.place = thing
            return self.seen(PLACES[thing])
        if verb == "take":
            self.held.add(thing)
            return self.seen(f"You have the {thing}.")
        if verb == "mend":
            self.nets, self.coins = self.nets + 1, self.coins + NET_PAY
            return self.seen(f"A fisher pays you {NET_PAY} coins. You have {self.coins}.")
        if verb == "open":
            self.coins += CHEST
            return self.seen(f"It holds {CHEST} coins. You row home at dusk.") | {"done": True}
        return self.seen(IDLE[self.place][action])

    def seen(self, text: str) -> dict[str, object]:
        here = {
            "quay": {"mend a net": self.nets < NETS, "row to the islet": "oars" in self.held},
            "shed": {f"take the {thing}": thing not in self.held for thing in ("oars", "lantern")},
            "islet": {"enter the cave": "lantern" in self.held, "row to the quay": True},
            "cave": {"open the chest": True},
        }.get(self.place, {})
        choices = [action for action, possible in here.items() if possible]
        choices += [*IDLE[self.place], *(f"go to the {place}" for place in PATHS[self.place])]
        return {"text": text, "choices": choices, "score": self.coins / (NETS * NET_PAY + CHEST)}


tasks = Harbour
