"""Small games in words of their own, in which things must be searched for. Each is played as py:FILE:CLASS."""

import os
import random
from pathlib import Path

HOMES = {
    "gear": ("crate", "bench"),
    "valve": ("locker", "rack"),
    "prism": ("locker", "tray"),
    "spring": ("bench", "tray"),
    "cable": ("rack", "crate"),
}
STORES = ("bench", "crate", "locker", "rack", "tray")
SHUT = ("crate", "locker")
STATIONS = {"polish": "grinder", "charge": "dynamo"}
GOALS = {
    "": ("Bring a {} to the {}.", "The {1} needs a {0}."),
    "polish": ("Bring a shiny {} to the {}.", "Polish a {} and leave it at the {}."),
    "charge": ("Bring a live {} to the {}.",),
    "pair": ("Bring a pair of {}s to the {}.",),
}


class Workshop:
    """Every place can be reached from every other, by its name. Only a win is scored."""

    max_steps, replayable = 30, True

    def tasks(self):
        draw = random.Random(0)
        for number in range(140):
            kind, part = list(GOALS)[number % len(GOALS)], draw.choice(list(HOMES))
            target = draw.choice([store for store in STORES if store not in HOMES[part]])
            goal = draw.choice(GOALS[kind]).format(part, target)
            split = "evolve" if number < 72 else "validate" if number < 96 else "test"
            yield {"input": goal, "kind": kind, "part": part, "target": target, "layout": number, "split": split}

    def reset(self, task, seed):
        draw, self.task = random.Random(task["layout"]), task
        self.places = {f"{store} {n}": [] for store in STORES for n in (1, 2, 3)}
        for part, homes in HOMES.items():
            for number in (1, 2):
                self.places[f"{draw.choice(homes)} {draw.randint(1, 3)}"].append(f"{part} {number}")
        self.shut = {place for place in self.places if place.startswith(SHUT)}
        self.here, self.held, self.treated = "", "", {}
        return self.show("You stand in a workshop.")

    def step(self, action):
        verb, *words = action.split()
        if verb == "walk":
            self.here = " ".join(words[1:])
        elif verb == "unlatch":
            self.shut.remove(self.here)
        elif verb == "grab":
            self.places[self.here].remove(held := " ".join(words[:2]))
            self.held = held
        elif verb == "stow":
            self.places[self.here].append(self.held)
            self.held = ""
        elif verb in STATIONS:
            self.treated[self.held] = verb
        if verb not in ("walk", "unlatch"):
            return self.show("Done.")
        inside = "It is latched." if self.here in self.shut else f"It has: {', '.join(self.places.get(self.here, []))}."
        return self.show(f"Here is {self.here}. {inside}")

    def show(self, text):
        stations = [f"{station} 1" for station in STATIONS.values()]
        choices = ["whistle", *(f"walk to {place}" for place in (*self.places, *stations) if place != self.here)]
        if self.here in self.shut:
            choices.append(f"unlatch {self.here}")
        elif self.held and self.here in self.places:
            choices.append(f"stow {self.held} at {self.here}")
        elif not self.held:
            choices += [f"grab {part} off {self.here}" for part in self.places.get(self.here, [])]
        if self.held:
            choices.append(f"admire {self.held}")
            choices += [f"{verb} {self.held} using {self.here}" for verb, at in STATIONS.items() if at in self.here]
        return {"text": text, "choices": choices, "score": float(self.won()), "done": self.won()}

    def won(self):
        kind = self.task["kind"]
        for place, parts in self.places.items():
            right = [part for part in parts if part.startswith(self.task["part"])]
            right = [part for part in right if kind not in STATIONS or self.treated.get(part) == kind]
            if place.startswith(self.task["target"]) and len(right) > (1 if kind == "pair" else 0):
                return True
        return False


WAYS = {"fore": (0, 1), "aft": (0, -1), "port": (-1, 0), "starboard": (1, 0)}
CABINS = ("galley", "brig", "hold", "bridge", "mess", "sickbay")
CARGO = ("sextant", "lantern", "chart", "anchor")


class Ship:
    """A move leads to a neighbouring cabin, some hatches are shut, and fetching the thing earns half of the score."""

    max_steps, replayable = 30, True

    def tasks(self):
        for number in range(80):
            thing = CARGO[number % len(CARGO)]
            yield {"input": f"Fetch the {thing} and lash it to the mast.", "thing": thing, "layout": number}

    def reset(self, task, seed):
        draw, self.thing = random.Random(task["layout"]), task["thing"]
        self.cabins = dict(zip([(x, y) for x in range(2) for y in range(3)], draw.sample(CABINS, 6), strict=True))
        self.at, self.mast, *spots = draw.sample(list(self.cabins), 6)
        self.lying, self.held = dict(zip(CARGO, spots, strict=True)), set()
        hatches = [(cabin, way) for cabin in self.cabins for way in ("fore", "starboard")]
        self.hatches = {frozenset([cabin, self.beyond(cabin, way)]) for cabin, way in draw.sample(hatches, 5)}
        self.shut = set(self.hatches)
        return self.show()

    def beyond(self, cabin, way):
        return cabin[0] + WAYS[way][0], cabin[1] + WAYS[way][1]

    def step(self, action):
        verb, *words = action.split()
        if verb == "lash":
            return {"text": "Lashed.", "score": float(words[0] == self.thing), "done": True}
        if verb == "lift":
            self.held.add(words[0])
            del self.lying[words[0]]
            return self.show("Lifted.")
        passage = frozenset([self.at, target := self.beyond(self.at, words[-1])])
        if verb == "crank":
            self.shut.discard(passage)
            return self.show("It swings wide.")
        if passage in self.shut:
            return self.show("A hatch is in the way.")
        self.at = target
        return self.show()

    def show(self, text=""):
        things = [thing for thing, cabin in self.lying.items() if cabin == self.at]
        ways = [way for way in WAYS if self.beyond(self.at, way) in self.cabins]
        choices = [*(f"head {way}" for way in ways), *(f"lift {thing}" for thing in things)]
        choices += [f"crank hatch {way}" for way in ways if {self.at, self.beyond(self.at, way)} in self.hatches]
        if self.at == self.mast:
            things, choices = ["mast"], choices + [f"lash {thing} to mast" for thing in sorted(self.held)]
        text = text or f"This is the {self.cabins[self.at]}. You see: {', '.join(things)}. Ways: {', '.join(ways)}."
        return {"text": text, "choices": choices, "score": 0.5 if self.thing in self.held else 0.0}


class DoomedWorkshop(Workshop):
    """Kills the run when the file `doom` has counted down, and counts every step in the file `steps`."""

    workers = 1

    def step(self, action):
        with open("steps", "a") as steps:
            steps.write(".")
        if (doom := Path("doom")).exists():
            pid, limit = map(int, doom.read_text().split())
            if Path("steps").stat().st_size >= limit:
                doom.unlink()
                os.kill(pid, 9)
        return super().step(action)


class Marked(Workshop):
    """Each task's goal and places carry its split's name."""

    def reset(self, task, seed):
        self.mark = task["input"].split()[-1]
        return super().reset(task, seed)

    def tasks(self):
        return [task | {"input": f"{task['input']} {task['split']}mark"} for task in super().tasks()]

    def show(self, text):
        shown = super().show(f"{text} {self.mark}")
        return shown | {"choices": [*shown["choices"], f"hum {self.mark}"]}
