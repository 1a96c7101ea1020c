"""Which prompts of the pool may be a parent, and how likely each is."""

from collections import Counter
from collections.abc import Sequence

from evogate.core.values import exact, total
from evogate.engine.runtime.step import Scores


def leads(pool: Sequence[Scores]) -> dict[int, int]:
    """Count, by place in the pool, the tasks that each prompt of the Pareto front leads, alone or in a tie.

    A prompt is dominated when another that stays leads each of its tasks too. The weakest are tried first.
    """
    fronts = []
    for task in set.intersection(*map(set, pool)):
        best = exact(max(scores := {prompt[task] for prompt in pool}))
        leading = {score for score in scores if exact(score) == best}
        fronts.append({place for place, prompt in enumerate(pool) if prompt[task] in leading})
    for place in sorted(range(len(pool)), key=lambda place: total(pool[place].values())):
        if {place} not in fronts:
            for front in fronts:
                front.discard(place)
    return dict(sorted(Counter(place for front in fronts for place in front).items()))
