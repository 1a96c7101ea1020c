"""APEX's context: a strategy map for each task, and the session that walks one through an episode."""

import random

from pydantic import Field, JsonValue

from evogate.core.jobs import Job
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen, derive_seed, digest
from evogate.engine.context import Advice, Ask, Context, Embed, Guidance, Opener, Opening, Session
from evogate.envs.protocol import Observation
from evogate.machines import common
from evogate.machines.apex.milestones import Milestone, StrategyMap
from evogate.machines.apex.policies import Policy, choose
from evogate.machines.apex.terrain import Terrain, Wanderer
from evogate.machines.apex.tracking import Tracker, same
from evogate.models.embedding import cosines

PROMPTS = Prompts(__file__, common.__file__)
YES_NO = ("yes", "no")


class Selection(Frozen):
    step: int
    eligible: tuple[str, ...]
    """Those whose prerequisites were achieved, and that had not been given up."""
    rule: str
    draws: dict[str, float]
    chosen: str


class Attempt(Frozen):
    achieved: bool
    reward: float


class Walk(Frozen):
    """What a session leaves with its episode."""

    map: int | None = None
    selections: tuple[Selection, ...] = ()
    attempts: dict[str, Attempt] = {}
    """Each milestone that was pursued, or achieved in passing, in order."""


class Atlas(Context):
    """APEX's context: a map for each kind of task, and the policy that chooses among its milestones."""

    kind = "apex"

    maps: tuple[StrategyMap, ...] = ()
    policy: Policy
    similarity: float
    patience: tuple[int, int]
    """Spare steps for a milestone that is unvisited, and for any other."""
    at_hand: bool
    self_report: bool
    wander: float = Field(default=0, exclude_if=lambda share: not share)

    def freeze(self) -> "Atlas | None":
        """Return an atlas that explores no more: it takes the best mean, and only milestones that are worthwhile."""
        useful = any(map.lessons or map.worthwhile() for map in self.maps)
        return self.model_copy(update={"policy": Policy(name="greedy"), "wander": 0}) if useful else None

    def guidance(self) -> Guidance:
        maps = [(map, map.worthwhile()) for map in self.maps]
        return Guidance(text=PROMPTS.render("atlas", maps=maps))

    def outline(self) -> list[str]:
        milestones = [
            f"{m.id} {m.description}: {' > '.join(m.actions)}{''.join(f', after {id}' for id in m.prerequisites)} "
            f"(mean {m.returns.mean:.2f} of {m.returns.n})"
            for map in self.maps
            for m in map.milestones
        ]
        terrains = [map.terrain for map in self.maps if map.terrain]
        hazards = [f"Avoid {action} at {place}" for terrain in terrains for place, action in terrain.hazards()]
        return [*milestones, *hazards, *(f"Lesson: {lesson}" for map in self.maps for lesson in map.lessons)]

    def largest(self) -> Guidance:
        return max((_lessons(map) for map in self.maps), key=lambda shown: len(shown.text), default=Guidance())

    @property
    def retrieves(self) -> bool:
        return True

    @property
    def advises(self) -> bool:
        return True

    def questions(self, steps: int) -> int:
        return steps if self.self_report else 0

    def nearest(self, input: str, embed: Embed) -> int | None:
        """Return the number of the map whose task is most like this one, if any is enough so."""
        if not self.maps:
            return None
        vectors = embed([input, *(map.task for map in self.maps)])
        nearness = cosines(vectors[1:], vectors[0]).round(3)
        return int(nearness.argmax()) if nearness.max() >= min(self.similarity, 0.999) else None

    def opener(self, embed: Embed) -> Opener:
        return lambda opening: Pursuit(self, self.nearest(opening.input, embed), opening)

    def id(self) -> str:
        return digest(self.model_dump_json())[:16]


def _lessons(map: StrategyMap) -> Guidance:
    return Guidance(text="\n- ".join(["Lessons:", *reversed(map.lessons)]) if map.lessons else "")


class Pursuit(Session):
    """Chooses a milestone, advises on it, and chooses again when it is achieved or patience ends."""

    def __init__(self, atlas: Atlas, number: int | None, opening: Opening) -> None:
        self._map = StrategyMap(task="") if number is None else atlas.maps[number]
        super().__init__(_lessons(self._map), opening)
        self._atlas, self._number = atlas, number
        self._draw = random.Random(derive_seed(opening.seed, "milestones"))
        self._tracker = Tracker(self._map)
        lots = random.Random(derive_seed(opening.seed, "wandering"))
        self._wanderer, self._wanders = Wanderer(self._map.terrain or Terrain(), lots), lots.random() < atlas.wander
        self._selections: list[Selection] = []
        self._attempts: dict[str, Attempt] = {}
        self._current: Milestone | None = None
        self._step = self._deadline = 0
        self._score = 0.0
        exploring = atlas.policy.name != "greedy"
        self._open = {m.id for m in (self._map.milestones if exploring else self._map.worthwhile())}
        self._unvisited = self._map.leading_to(lambda milestone: exploring and milestone.returns.n == 0)
        """With all that lead to one, or a fork behind a poor milestone would never be reached."""

    def observe(self, action: str, observation: Observation, ask: Ask) -> Job[None]:
        reward, self._step = round(observation.score - self._score, 9), self._step + 1
        current = self._current
        self._wanderer.take(action)
        achieved = self._tracker.step(action, reward, current.id if current else None)
        if self._atlas.self_report:
            achieved = []
            if current:
                question = PROMPTS.render("achieved", milestone=current, observation=observation.text)
                if same((yield from ask(question, YES_NO)), YES_NO[0]):
                    achieved = [current]
        # A reward on the way is no merit of the pursuit, and gets a milestone of its own. A penalty is its cost.
        earner = achieved[0] if achieved else current if reward < 0 or self._atlas.self_report else None
        for milestone in [*achieved, *([current] if current and current not in achieved else [])]:
            before = self._attempts.get(milestone.id, Attempt(achieved=False, reward=0)).reward
            earned = before + reward if milestone is earner else before
            self._attempts[milestone.id] = Attempt(achieved=milestone in achieved, reward=round(earned, 9))
        self._tracker.achieved += [milestone.id for milestone in achieved]
        if current in achieved or self._step >= self._deadline:
            self._current = None

    def advice(self, observation: Observation) -> Advice:
        self._score = observation.score
        self._tracker.see(observation.choices)
        self._wanderer.see(observation.text, observation.choices or ())
        self._current, hazards = self._current or self._select(observation.choices), self._wanderer.hazards
        if self._current is None:
            if not self._wanders or not (drawn := self._wanderer.draw()):
                return Advice(barred=hazards)
            step = Milestone(id="", description=drawn, actions=(drawn,))
            return Advice(PROMPTS.render("advice", milestone=step, action=drawn), drawn, hazards)
        action = self._tracker.hint(self._current, observation.choices)
        on_track = action == self._tracker.next_action(self._current)  # a way back may well be a loop
        text = PROMPTS.render("advice", milestone=self._current, action=action)
        return Advice(text, action if on_track else None, hazards - {action} if on_track else hazards)

    def _select(self, valid: tuple[str, ...] | None) -> Milestone | None:
        atlas = self._atlas
        eligible = [m for m in self._tracker.eligible() if m.id not in self._attempts]
        arms = {
            m.id: m.returns
            for m in eligible
            if (not atlas.at_hand or valid is None or self._tracker.next_action(m) in valid) and m.id in self._open
        }
        if not arms:
            return None
        id, rule, draws = choose(atlas.policy, arms, self._unvisited, self._draw)
        ids = tuple(milestone.id for milestone in eligible)
        self._selections.append(Selection(step=self._step + 1, eligible=ids, rule=rule, draws=draws, chosen=id))
        chosen, (unvisited, visited) = self._map.by_id[id], atlas.patience
        self._deadline = self._step + len(chosen.actions) + (visited if chosen.returns.n else unvisited)
        return chosen

    def notes(self) -> JsonValue:
        walk = Walk(map=self._number, selections=tuple(self._selections), attempts=self._attempts)
        return walk.model_dump(mode="json")
