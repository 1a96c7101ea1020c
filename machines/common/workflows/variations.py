"""Known plans, as they are and with a step added or changed, for a goal that none has won."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from evogate.machines.common.workflows.verbs import Verbs
from evogate.machines.common.workflows.wordings import Values, is_slot, slot
from evogate.machines.common.workflows.words import Words, kind_of, verb_of
from evogate.machines.common.workflows.workflow import Plan, Step

MOST_NAMES = 4
MOST_PLANS = 12
MOST_VERBS = 30


def vary(known: Sequence[Plan], goal: Words, values: Values, verbs: Verbs, offered: Collection[str]) -> list[Plan]:
    """Return plans whose slots are those of ``values``, the goal's names, with the least surprising first.

    ``offered`` are the actions that were ever on offer.
    """
    if not 0 < len(values) <= MOST_NAMES:
        return []
    extras = list(_extra_steps(goal, values, verbs, offered))
    ranked: list[tuple[float, tuple[Step, ...]]] = []
    for plan in sorted(known, key=lambda plan: len(plan.steps))[:MOST_PLANS]:
        for surprise, steps in _renamed(plan, len(values)):
            ranked += [(surprise, steps), (surprise + 1.5, steps * 2)]
            for (cost, extra), at in itertools.product(extras, range(len(steps) + 1)):
                outside = at in (0, len(steps))
                ranked.append((surprise + cost + outside, (*steps[:at], extra, *steps[at:])))
                if at < len(steps):
                    ranked.append((surprise + cost + 0.5, (*steps[:at], extra, *steps[at + 1 :])))
    mentioned = set(goal).intersection(verbs.frames)

    def rank(surprise: float, steps: tuple[Step, ...]) -> float:
        unused = len(values.keys() - {name for step in steps for name in step.slots})
        return surprise + 2 * unused + 3 * len(mentioned - {step.verb for step in steps}) + len(steps) / 5

    plans = (Plan(steps=steps) for _, steps in sorted(ranked, key=lambda pair: rank(*pair))[:200])
    return list({plan.shape: plan for plan in plans}.values())


def _renamed(plan: Plan, names: int) -> Iterator[tuple[float, tuple[Step, ...]]]:
    """Yield the plan's steps under each way to give its slots the goal's names. The goal's order surprises least."""
    slots = list(dict.fromkeys(name for step in plan.steps for name in step.slots))
    for order in itertools.permutations(range(names), len(slots)):
        new = dict(zip(slots, map(slot, order), strict=True))
        steps = tuple(
            Step(words=tuple(new[word] if is_slot(word) else word for word in step.words), fresh=step.fresh)
            for step in plan.steps
        )
        yield 0 if list(order) == sorted(order) else 3, steps


def _extra_steps(goal: Words, values: Values, verbs: Verbs, offered: Collection[str]) -> Iterator[tuple[float, Step]]:
    """Yield a step for each verb of a deed and each name. One that was seen on offer surprises less."""
    objects: dict[str, set[str]] = {}
    for action in offered:
        if not verbs.searches(action):
            objects.setdefault(verb_of(action), set()).update(kind_of(sum(verbs.arguments(action)[:1], ())))
    for verb in sorted(objects, key=lambda verb: (verb not in goal, verb))[:MOST_VERBS]:
        if not objects[verb]:
            yield 3, Step(words=(verb, *verbs.frames[verb]))
            continue
        for number, (name, value) in enumerate(values.items()):
            unseen = objects[verb].isdisjoint(value)
            yield 2 + unseen + number / 4, Step(words=(verb, name, *verbs.frames[verb]))
