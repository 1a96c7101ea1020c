"""Where things tend to be."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from evogate.engine.episode import Episode
from evogate.machines.common.workflows.verbs import Verbs, transitions
from evogate.machines.common.workflows.words import split, verb_of

Whereabouts = dict[str, dict[str, float]]
"""For each thing, the chance that a place of each kind has it, the likeliest first."""
KINDS_KEPT = 10


def learn_whereabouts(verbs: Verbs, names: Collection[str], episodes: Sequence[Episode]) -> Whereabouts:
    """Count what was mentioned at each named place. A task in which a thing never showed says nothing about it."""
    tasks: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for episode in episodes:
        here, handled = "", set[str]()
        for _, action, after in transitions(episode):
            here = action if verb_of(action) in verbs.named else here
            if not verbs.searches(action):
                handled |= verbs.names([action])  # which may no longer be where it was
            elif here:
                things = {word for word in split(after.text) if word in names} - handled - verbs.names([action, here])
                tasks[episode.task][here] |= things

    found: dict[str, Counter[str]] = defaultdict(Counter)
    visited: dict[str, Counter[str]] = defaultdict(Counter)
    for places in tasks.values():
        kinds = {place: verbs.place_kind(place) for place in places}
        for thing in set[str]().union(*places.values()):
            visited[thing].update(kinds.values())
            found[thing].update(kinds[place] for place, things in places.items() if thing in things)

    def likeliest(thing: str) -> dict[str, float]:
        chances = {kind: round(count / (visited[thing][kind] + 1), 2) for kind, count in found[thing].items()}
        return dict(sorted(chances.items(), key=lambda item: (-item[1], item[0]))[:KINDS_KEPT])

    return {thing: likeliest(thing) for thing in sorted(found)}
