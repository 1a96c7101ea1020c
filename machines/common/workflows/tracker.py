"""Following a plan. Code keeps which step is next, what was used and what was seen where."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import JsonValue

from evogate.core.prompts import Prompts
from evogate.engine.context import Options
from evogate.envs.protocol import Observation
from evogate.machines.common.workflows.places import Places, Want
from evogate.machines.common.workflows.verbs import Verbs
from evogate.machines.common.workflows.whereabouts import Whereabouts
from evogate.machines.common.workflows.wordings import Values
from evogate.machines.common.workflows.words import Words, holds, kind_of, split
from evogate.machines.common.workflows.workflow import Plan, Step

PROMPTS = Prompts(__file__)
MOST_OPTIONS = 20
GOAL_CHARS = 400


def instances(verbs: Verbs, step: Step, action: str, values: Values) -> dict[str, Words]:
    """Return the very thing that each slot stands for in an action: its value, with any number or adjective."""
    arguments = verbs.arguments(action)
    return {name: next((own for own in arguments if holds(own, values[name])), values[name]) for name in step.slots}


def choose_way(ways: dict[str, str], thing: Words, whereabouts: Whereabouts) -> Options | None:
    """Go where such a thing has most often been. If it has been in no such place, ask the model."""
    chances = whereabouts.get("".join(kind_of(thing)[-1:]), {})
    likeliest = next((kind for kind in chances if kind in ways), None)
    kinds = [kind for kind in ways if kind][:MOST_OPTIONS]
    if likeliest is None and thing and len(kinds) > 1:
        question = PROMPTS.render("where", thing=" ".join(thing), kinds=kinds)
        return Options({kind: ways[kind] for kind in kinds}, question)
    return Options.of(ways[likeliest or next(iter(ways))]) if ways else None


class Tracker:
    """A `Pilot` that takes each step once it is on offer, and until then searches for it."""

    def __init__(
        self, plan: Plan, values: Values, places: Places, whereabouts: Whereabouts, first: Observation, notes: JsonValue
    ) -> None:
        self._plan, self._values, self._places, self._whereabouts = plan, values, places, whereabouts
        self._verbs, self._goal, self._seen = places.verbs, first.goal or first.text, first
        self.notes = notes
        self._done = 0
        self._things: dict[str, Words] = {}
        self._used: dict[str, list[tuple[Words, ...]]] = defaultdict(list)
        places.begin(first)

    @property
    def _step(self) -> Step | None:
        steps = self._plan.steps
        return steps[self._done % len(steps)] if self._done < len(steps) or self._plan.repeats else None

    def options(self) -> Options | None:
        if (step := self._step) is None:
            return None
        if fitting := [action for action in self._seen.choices or () if self._fits(action)]:
            return self._choose(step, fitting)
        values = [self._things[name] if name in self._same(step) else self._values[name] for name in step.slots]
        loose = [name for name in step.slots if name not in self._same(step)]
        new = [name for name in loose if name not in self._things]
        thing = self._values[(new or loose)[0]] if loose else step.hints[-1:]
        want = Want(self._fits, [*values, *((hint,) for hint in step.hints)], thing, is_new=bool(new or not loose))
        return choose_way(self._places.search(want), thing, self._whereabouts)

    def observe(self, action: str, after: Observation) -> None:
        self._places.observe(action, after)
        self._seen = after
        if (step := self._step) and self._fits(action):
            self._things |= instances(self._verbs, step, action, self._values)
            self._used[step.verb].append(self._verbs.arguments(action))
            self._done += 1
            self._places.search_anew()

    def _same(self, step: Step) -> list[str]:
        return [name for name in step.same if name in self._things]

    def _fits(self, action: str) -> bool:
        step = self._step
        if step is None or not step.fits(action, self._values):
            return False
        things, leading = (
            instances(self._verbs, step, action, self._values),
            self._verbs.arguments(action)[: step.fresh],
        )
        repeated = step.fresh and any(earlier[: step.fresh] == leading for earlier in self._used[step.verb])
        return not repeated and all(things[name] == self._things[name] for name in self._same(step))

    def _choose(self, step: Step, fitting: Sequence[str]) -> Options:
        """Prefer the words of the wins, then those just shown, then the goal's. The model decides what is left."""
        shown, wanted = set(split(self._seen.text)), set(self._verbs.read_goal(self._goal))

        def closeness(action: str) -> tuple[int, ...]:
            words = set(split(action))
            hinted = len(words.intersection(step.hints))
            return hinted, -len(words - shown - wanted), -len(words - wanted) if step.slots else 0

        best = max(map(closeness, fitting))
        kinds = {kind_of(split(action)): action for action in reversed(fitting) if closeness(action) == best}
        actions = [action for action in fitting if action in kinds.values()][:MOST_OPTIONS]
        if len(actions) == 1:
            return Options.of(actions[0])
        goal, seen = self._goal[:GOAL_CHARS], self._seen.text[:GOAL_CHARS]
        question = PROMPTS.render("which", goal=goal, seen=seen, step=step.text(self._values), actions=actions)
        return Options({action: action for action in actions}, question)
