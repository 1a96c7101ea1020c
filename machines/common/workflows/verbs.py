"""What a game's verbs do, as far as that shows in the actions on offer before and after each is used."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.envs.protocol import Observation
from evogate.machines.common.workflows.words import Words, holds, kind_of, name_place, runs, split, verb_of

STUDIED_STEPS = 3000
"""The first steps show what the verbs do, and reading all later ones again would only cost time."""
OFTEN = 0.1
JOINING = 0.3
"""A word that never ends an action joins its arguments, if this share of a verb's actions has it."""


class Verbs(Frozen):
    """A game's verbs. An action whose verb neither moves, uncovers nor unblocks is a *deed*."""

    frames: dict[str, Words] = {}
    """For each verb, the fixed words around its arguments."""
    nouns: Words = ()
    """The words that were seen as arguments."""
    moves: Words = ()
    """These leave some things behind, show others, and can lead back."""
    named: Words = ()
    """The moves that lead to the same place from anywhere."""
    uncover: Words = ()
    """These show more things where the agent is."""
    unblock: Words = ()
    """These let a move through that was refused."""
    back: dict[str, str] = {}
    """For a move that is not named, the one that undoes it."""

    def arguments(self, action: str) -> tuple[Words, ...]:
        """Return the runs of words between an action's verb and fixed words."""
        return _arguments(action, self.frames.get(verb_of(action), ()))

    def names(self, actions: Collection[str]) -> set[str]:
        """Return the words that those actions have as arguments, without numbers."""
        return {word for action in actions for argument in self.arguments(action) for word in kind_of(argument)}

    def place_kind(self, move: str) -> str:
        """Return the kind of place that a named move leads to."""
        return " ".join(kind_of(itertools.chain(*self.arguments(move))))

    def read_goal(self, goal: str) -> Words:
        """Return a goal's words, with each plural as the actions have it."""
        nouns = set(self.nouns)

        def as_noun(word: str) -> str:
            forms = (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
            return next((form for form in forms if form in nouns and len(form) > 2), word)

        return tuple(map(as_noun, split(goal)))

    def searches(self, action: str) -> bool:
        """Say whether an action only serves to find things or to reach them."""
        return verb_of(action) in (*self.moves, *self.uncover, *self.unblock)


@lru_cache(2**15)
def _arguments(action: str, frame: Words) -> tuple[Words, ...]:
    return runs(split(action)[1:], lambda word: word not in frame)


class Transition(NamedTuple):
    before: Observation
    action: str
    after: Observation


def transitions(episode: Episode) -> Iterator[Transition]:
    """Yield each step of an episode with what followed it. After the last, there may be no choices."""
    seen = episode.observations()
    return itertools.starmap(Transition, zip(seen, (step.action for step in episode.steps), seen[1:], strict=False))


def learn_verbs(offered: Collection[str], episodes: Sequence[Episode]) -> Verbs:
    """Tell the verbs apart, from all actions that were ever ``offered`` and from what using them did."""
    counted = itertools.accumulate((len(episode.steps) for episode in episodes), initial=0)
    studied = [episode for episode, before in zip(episodes, counted, strict=False) if before < STUDIED_STEPS]
    verbs = Verbs(frames=_frames(offered))
    moves, uncover = _movers_and_uncoverers(verbs, studied)
    verbs = verbs.model_copy(update={"nouns": tuple(sorted(verbs.names(offered))), "moves": moves, "uncover": uncover})
    named, back = _study_routes(verbs, studied)
    return verbs.model_copy(update={"named": named, "back": back, "unblock": _unblockers(verbs, named, studied)})


def _frames(offered: Collection[str]) -> dict[str, Words]:
    forms = defaultdict(set)
    for action in offered:
        forms[verb_of(action)].add(kind_of(split(action)[1:]))
    endings = {form[-1] for own in forms.values() for form in own if form}
    frames = {}
    for verb, own in sorted(forms.items()):
        uses = Counter(word for form in own for word in set(form))
        inner = {word for form in own for word in form[1:]} - endings
        least = {word: max(2, JOINING * len(own) if word in inner else len(own)) for word in uses}
        frames[verb] = tuple(sorted(word for word in uses if uses[word] >= least[word]))
    return frames


def _movers_and_uncoverers(verbs: Verbs, episodes: Sequence[Episode]) -> tuple[Words, Words]:
    """A verb *shows* a thing when its result mentions it, and an action on it comes on offer."""
    names = cache(verbs.names)
    uses, shows, hides, returns, loses = (Counter[str]() for _ in range(5))
    for episode in episodes:
        left = set[str]()
        for before, action, after in transitions(episode):
            uses[verb := verb_of(action)] += 1
            if not after.choices:
                loses[verb] += episode.score < 1
                continue
            old, new = names(before.choices), names(after.choices)
            shown = (new - old) & set(split(after.text))
            shows[verb] += bool(shown)
            hides[verb] += bool(old - new)
            returns[verb] += bool(shown & left)
            left |= old - new
    often = {verb: max(2, OFTEN * count) for verb, count in sorted(uses.items())}
    showing = [verb for verb, least in often.items() if shows[verb] >= max(2, least / 2) and loses[verb] < least]
    moves = tuple(verb for verb in showing if hides[verb] >= max(2, shows[verb] / 3) and returns[verb] >= 2)
    return moves, tuple(verb for verb in showing if verb not in moves)


def _study_routes(verbs: Verbs, episodes: Sequence[Episode]) -> tuple[Words, dict[str, str]]:
    """Return the verbs whose moves are named, and the way back from each other move."""
    agree, compared = Counter[str](), Counter[str]()
    pairs, undone = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for episode in (episode for episode in episodes if episode.steps):
        path, routes = [("", name_place(episode.steps[0].observation))], dict[str, tuple[str, str]]()
        for before, action, after in transitions(episode):
            if verb_of(action) not in verbs.moves or after.choices in (before.choices, ()):
                continue
            (last_move, origin), place = path[-1], name_place(after.text, action)
            if action in routes and routes[action][0] != origin:
                compared[verb_of(action)] += 1
                agree[verb_of(action)] += routes[action][1] == place
            routes[action] = origin, place
            if last_move:
                pairs[last_move, action] += 1
                undone[last_move, action] += path[-2][1] == place
            path.append((action, place))
    named = tuple(verb for verb in verbs.moves if 2 * agree[verb] > compared[verb])
    back = {
        there: home
        for (there, home), count in sorted(undone.items(), key=lambda item: (item[1], item[0]))
        if verb_of(there) not in named and 2 * count > pairs[there, home]
    }
    return named, dict(sorted(back.items()))


def _unblockers(verbs: Verbs, named: Words, episodes: Sequence[Episode]) -> Words:
    found = set()
    for episode in episodes:
        steps = list(transitions(episode))
        for refused, between, again in zip(steps, steps[1:], steps[2:], strict=False):
            if (
                refused.action == again.action
                and verb_of(again.action) in set(verbs.moves) - set(named)
                and refused.after.choices == refused.before.choices
                and again.after.choices not in (again.before.choices, ())
                and holds(split(between.action), split(again.action)[-1:])
            ):
                found.add(verb_of(between.action))
    return tuple(sorted(found - set(verbs.moves)))
