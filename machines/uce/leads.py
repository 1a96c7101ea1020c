"""Each kind's conditions: which of the collected episodes could give a unit of it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from evogate.core.values import digest_of
from evogate.engine.episode import Episode
from evogate.envs.scorers import folded
from evogate.machines.common.episodes import case_of, failed, shows_working, verb_of
from evogate.machines.uce.settings import Settings
from evogate.machines.uce.units import Kind, Source, Unit

CONDITION_INPUTS = 12
"""The most tasks behind one label's strategy."""
SKILL_STEPS = (3, 2)


class Collected(NamedTuple):
    """An evolve episode with its source and topic."""

    source: Source
    episode: Episode
    topic: str


def case_signature(input: str) -> str:
    """Return the signature of a lead that would quote that input."""
    return digest_of(folded(input))[:12]


class Lead(NamedTuple):
    """The episodes that one new unit could be made from."""

    kind: Kind
    found: tuple[Collected, ...]
    quoted: bool = False
    """Whether the episode itself is the unit, and no writer is asked."""

    @property
    def episodes(self) -> list[Episode]:
        """Return the episodes without their sources."""
        return [found.episode for found in self.found]

    @property
    def signature(self) -> str:
        """Return a hash that leads share if they would give the same unit, so that none is paid for twice."""
        first = self.episodes[0]
        if self.quoted and len(first.steps) == 1:  # right or wrong, and for any duplicate, the case is the same
            return case_signature(first.input)
        if self.quoted:
            return digest_of(first.task, first.score)[:12]
        return digest_of(self.kind, sorted(digest_of(episode.course()) for episode in self.episodes))[:12]


@dataclass(frozen=True)
class Experience:
    """All that has been collected, the newest first."""

    collected: Sequence[Collected]
    interactive: bool
    labelled: bool
    settings: Settings

    @property
    def episodes(self) -> list[Episode]:
        """Return the episodes without their sources."""
        return [found.episode for found in self.collected]

    def by_topic(self) -> dict[str, list[Collected]]:
        """Return each task's latest episode, grouped by topic."""
        latest = {found.source.task: found for found in reversed(self.collected)}
        groups = defaultdict(list)
        for found in latest.values():
            groups[found.topic].append(found)
        return groups


def topic_of(episode: Episode, labelled: bool) -> str:
    """Return an episode's topic: its type, and its label if there are labels."""
    return " / ".join(filter(None, [episode.type, episode.expected if labelled else ""]))


def leads(kind: Kind, experience: Experience, units: Sequence[Unit], spent: Collection[str]) -> list[Lead]:
    """Return a kind's leads, the best first. Topics take turns, by fewest units and then by least fitness."""
    covered = defaultdict(list)
    for unit in (unit for unit in units if unit.kind is kind):
        for topic in unit.topics:
            covered[topic].append(unit.fitness if experience.settings.fitness else 0.0)
    queued: Counter[str] = Counter()
    ranked: dict[str, tuple[tuple[int, float], Lead]] = {}
    for lead in _FINDERS[kind](experience, set(covered)):
        first, signature = lead.found[0], lead.signature
        if signature not in spent and signature not in ranked:
            fitnesses = covered.get(first.topic, [])
            ranked[signature] = ((len(fitnesses) + queued[first.topic], fmean(fitnesses or [0])), lead)
            queued[first.topic] += 1
    return [lead for _, lead in sorted(ranked.values(), key=lambda pair: pair[0])]


def _memories(experience: Experience, covered: Collection[str]) -> Iterator[Lead]:
    """Yield a lead for each task in which something went wrong and the truth then showed."""
    if experience.interactive:
        yield from (Lead(Kind.MEMORY, (found,)) for found in experience.collected if _found_out(found.episode))
        return
    own_words = shows_working(experience.episodes)
    for found in itertools.chain(*experience.by_topic().values()):
        episode = found.episode
        if failed(episode) and experience.settings.quote and case_of(episode, own_words):
            yield Lead(Kind.MEMORY, (found,), quoted=True)
        elif failed(episode) and not experience.labelled and (episode.expected or episode.feedback):
            yield Lead(Kind.MEMORY, (found,))


def _found_out(episode: Episode) -> bool:
    """Say whether the environment explained a failure, or an action that did nothing at first scored later."""
    idle, score = set(), 0.0
    for step in episode.steps:
        if step.score > score and verb_of(step.action) in idle:
            return True
        if step.score <= score:
            idle.add(verb_of(step.action))
        score = step.score
    return failed(episode) and bool(episode.feedback)


def _strategies(experience: Experience, covered: Collection[str]) -> Iterator[Lead]:
    """Yield leads within a topic: inputs that share a label, or worse episodes beside better ones."""
    size = experience.settings.episodes
    for topic, group in experience.by_topic().items():
        group = sorted(group, key=lambda found: found.episode.score)
        if experience.labelled:
            # A label's first strategy is for all its inputs, and later ones are for those that still fail.
            wanted = [found for found in group if topic not in covered or failed(found.episode)]
            if group[0].episode.expected and len(wanted) >= (2 if topic in covered else 1):  # a trace may lack it
                yield Lead(Kind.STRATEGY, tuple(wanted[:CONDITION_INPUTS]))
            continue
        best = sorted((f for f in experience.collected if f.topic == topic), key=lambda found: -found.episode.score)
        top = best[0].episode.score
        # A question's right answer is known, so its failures need no success beside them.
        worse = [found for found in group if found.episode.score < (top if experience.interactive else 1)]
        better = itertools.cycle([found for found in best if found.episode.score == top])
        for start in range(0, len(worse), size - 1):
            shown, model = worse[start : start + size - 1], next(better)
            yield Lead(Kind.STRATEGY, tuple(shown) if model in shown else (*shown, model))


def _workflows(experience: Experience, covered: Collection[str]) -> Iterator[Lead]:
    """Yield a lead for each success. A type of interactive task that has none gives its best partial one."""
    best: dict[str, float] = defaultdict(float)
    for found in experience.collected:
        best[found.topic] = max(best[found.topic], found.episode.score) if experience.interactive else 1
    latest = experience.collected if experience.interactive else itertools.chain(*experience.by_topic().values())
    for found in latest:
        if 0 < found.episode.score == best[found.topic] and (experience.settings.quote or not experience.labelled):
            yield Lead(Kind.WORKFLOW, (found,), quoted=experience.settings.quote)


def _skills(experience: Experience, covered: Collection[str]) -> Iterator[Lead]:
    """Yield steps that recur in scoring episodes, of different types if there are several, or replies with working."""
    scoring = [found for found in experience.collected if found.episode.score > 0]
    if not experience.interactive:
        right = list({found.source.task: found for found in scoring if not failed(found.episode)}.values())
        if shows_working(experience.episodes):
            yield from (Lead(Kind.SKILL, pair) for pair in zip(right[::2], right[1::2], strict=False))
        return
    typed = len({found.episode.type for found in experience.collected}) > 1
    runs: dict[tuple[str, ...], dict[str, Collected]] = defaultdict(dict)
    for length, found in itertools.product(SKILL_STEPS, reversed(scoring)):  # the oldest, so that a lead stays put
        steps = found.episode.steps
        for start in range(len(steps) - length + 1):
            verbs = tuple(verb_of(step.action) for step in steps[start : start + length])
            if len(set(verbs)) > 1 and steps[start + length - 1].score > (steps[start - 1].score if start else 0):
                runs[verbs].setdefault(found.episode.type if typed else found.source.task, _cut(found, start, length))
    for shared in sorted(runs.values(), key=len, reverse=True):
        if len(shared) > 1:
            yield Lead(Kind.SKILL, tuple(shared.values())[: experience.settings.episodes])


def _cut(found: Collected, start: int, length: int) -> Collected:
    """Return the episode with its goal and those steps alone."""
    episode, end = found.episode, start + length
    after = episode.steps[end].observation if end < len(episode.steps) else episode.last_observation
    part = {"steps": episode.steps[start:end], "last_observation": after, "feedback": ""}
    return found._replace(episode=episode.model_copy(update=part))


_FINDERS: dict[Kind, Callable[[Experience, Collection[str]], Iterator[Lead]]] = {
    Kind.MEMORY: _memories,
    Kind.STRATEGY: _strategies,
    Kind.WORKFLOW: _workflows,
    Kind.SKILL: _skills,
}
