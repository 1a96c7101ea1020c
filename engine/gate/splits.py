"""Dividing tasks into evolve, validate and test, so that nothing in one split gives away another."""

import itertools
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evogate.core.errors import InputError
from evogate.core.graphs import connect
from evogate.core.values import canonical, derive_seed, digest
from evogate.engine.config import Seen
from evogate.engine.gate.statistics import MIN_UNITS
from evogate.envs.protocol import Split, Task
from evogate.envs.scorers import folded

Splits = Mapping[Split, Sequence[Task]]
Unit = list[Task]

SHARES = {Split.EVOLVE: 0.3, Split.VALIDATE: 0.2}
"""Test gets the rest: its size decides how small a gain can be confirmed."""
CAPS = {Split.EVOLVE: 100, Split.VALIDATE: 60, Split.TEST: 200}
"""They keep a default run to minutes on a laptop, however large the file."""
GAME_SPLIT = {Split.EVOLVE: 24, Split.VALIDATE: 20, Split.TEST: 60}
"""For games that can make any number of tasks. An episode costs as much as ten questions or more, so a game with its
own splits validates on no more than this either."""
EVOLVE_PER_LABEL = 5
MAX_EXAMPLES = 20_000
"""The most evolve tasks that serve as worked cases. Embedding them takes minutes."""
TASKS_PER_UNIT = 5
"""With larger groups the caps grow in step, since power comes from units and not from tasks."""


class Past(NamedTuple):
    """What the context that a run starts from, or tests, has met in earlier runs."""

    seen: Seen = Seen()
    tasks: Sequence[Task] = ()
    """Those that it was learned or chosen on, as far as the ledger holds them."""
    labels: Sequence[str] = ()
    prompt: str = ""
    """The user's own, which it was added to."""


def identity(task: Task) -> str:
    """Return a text that exact duplicates share."""
    return folded(task.input) + ("" if task.data is None else canonical(task.data))


def units(tasks: Sequence[Task], twins: Mapping[str, str] | None = None) -> list[Unit]:
    """Divide the tasks into units, each of which is independent of all others.

    Duplicates and near-duplicates are joined, and so are tasks that share a group or their ids' value in ``twins``;
    through any chain.
    """
    first: dict[str, int] = {}
    pairs = []
    for index, task in enumerate(tasks):
        twin = [f"twin {twins[task.id]}"] if twins and task.id in twins else []
        pairs += [(index, first.setdefault(link, index)) for link in (*leak_keys(task), *twin)]
    return [[tasks[index] for index in unit] for unit in connect(len(tasks), pairs)]


def identity_key(task: Task) -> str:
    """Return the leak key that exact duplicates share."""
    return digest(f"task {identity(task)}")[:16]


def leak_keys(task: Task) -> set[str]:
    """Return the keys that tie a task to those that are not independent of it."""
    found = {identity_key(task), *task.repeats} if identity(task) else set()
    if group := folded(task.group):
        found.add(digest(f"group {group}")[:16])
    return found


def seen_in(splits: Splits, before: Seen) -> Seen:
    """Return what a context from a run with these splits has seen."""
    learned = {key for task in splits[Split.EVOLVE] for key in leak_keys(task)} | set(before.learned)
    chosen = {key for task in splits[Split.VALIDATE] for key in leak_keys(task)} | set(before.chosen)
    return Seen(learned=tuple(sorted(learned)), chosen=tuple(sorted(chosen - learned)))


def forbidden_keys(seen: Seen) -> dict[Split, set[str]]:
    """Return the leak keys that each split must not have, when the run starts from a context that has seen those."""
    return {Split.EVOLVE: set(), Split.VALIDATE: set(seen.learned), Split.TEST: {*seen.learned, *seen.chosen}}


def _without(pool: Sequence[Unit], bar: set[str]) -> list[Unit]:
    return [unit for unit in pool if not bar or all(bar.isdisjoint(leak_keys(task)) for task in unit)]


def split_tasks(
    tasks: Sequence[Task], counts: tuple[int, int, int] | None, seed: int, labels: int = 0, seen: Seen | None = None
) -> Splits:
    """Divide tasks into the three splits. With a closed set of ``labels``, each split gets its share of each."""
    bars = forbidden_keys(seen or Seen())
    wanted = dict(zip(Split, counts, strict=True)) if counts else None
    if counts and sum(counts) > len(tasks):
        raise InputError(f"Too few tasks: the split asks for {sum(counts)}, and there are {len(tasks)}. Lower --split.")
    pool = shuffled(units(tasks), seed, by_answer=labels > 0)
    if tasks[0].split:
        declared = _as_declared(pool, wanted)
        kept = {
            split: {id(t) for unit in _without(units(declared[split]), bars[split]) for t in unit} for split in Split
        }
        splits = {split: [task for task in declared[split] if id(task) in kept[split]] for split in Split}
    else:
        wanted = wanted or _default_counts(pool, labels)
        pool = _missing_labels_first(pool, wanted[Split.EVOLVE]) if labels else pool
        # What was seen goes first, which leaves the most for the test.
        pool.sort(key=lambda unit: sum(1 for bar in bars.values() if _without([unit], bar)))
        splits = {}
        for split in Split:
            pool = _without(pool, bars[split])
            spreads = split is Split.TEST and any(task.repeats for task in tasks)
            splits[split] = (_spread if spreads else _take)(pool, wanted[split])
    return splits


def with_spares(splits: Splits, tasks: Sequence[Task], seed: int, labels: int) -> Splits:
    """Add the tasks that no split took to evolve, as spares, unless they are tied to one that is held out."""
    held = {task.id for split in (Split.VALIDATE, Split.TEST) for task in splits[split]}
    evolve = {task.id for task in splits[Split.EVOLVE]}
    free = [
        unit
        for unit in units(tasks)
        if all(task.id not in held and task.split in (None, Split.EVOLVE) for task in unit)
    ]
    left = [task for unit in shuffled(free, seed, labels > 0) for task in unit if task.id not in evolve]
    spares = [task.model_copy(update={"spare": True}) for task in left[: max(0, MAX_EXAMPLES - len(evolve))]]
    return {**splits, Split.EVOLVE: [*splits[Split.EVOLVE], *spares]}


def evolve_cap(labels: int) -> int:
    """Return the most evolve tasks that a run plays by default."""
    return max(CAPS[Split.EVOLVE], EVOLVE_PER_LABEL * labels)


def unseen(tasks: Sequence[Task], seen: Seen, seed: int, labels: int) -> list[Task]:
    """Return the tasks that can test a context: those that it has not seen, and that no split keeps for learning."""
    pool = _without(units(tasks), forbidden_keys(seen)[Split.TEST])
    pool = [unit for unit in shuffled(pool, seed, labels > 0) if all(t.split in (None, Split.TEST) for t in unit)]
    return _spread(pool, len(tasks))


def check_sizes(splits: Splits, option: str, needed: Sequence[Split] = tuple(Split)) -> Splits:
    """Return the splits, or raise `InputError` if they are too small. ``option`` is what set their sizes."""
    test_units = len(units(splits[Split.TEST]))
    if test_units < MIN_UNITS or not all(splits[split] for split in needed):
        sizes = ", ".join(f"{len(splits[split])} {split}" for split in needed)
        tasks = [task for split in needed for task in splits[split]]
        if len(groups := units(tasks)) < len(tasks) / TASKS_PER_UNIT and any(task.group for task in tasks):
            raise InputError(
                f"Too few groups: the tasks of one group stay in one split, and {len(groups)} groups give {sizes}. "
                f"The test has {test_units} independent groups, and needs {MIN_UNITS}. "
                "If the column 'group' means something else, rename it."
            )
        grouped = f", in {test_units} independent groups" if test_units < len(splits[Split.TEST]) else ""
        raise InputError(
            f"Too few tasks: the split has {sizes}{grouped}. Each split needs a task, and fewer than "
            f"{MIN_UNITS} independent test tasks can confirm nothing. Add tasks (200 or more work well)"
            + (f", or change {option}." if option else ".")
        )
    return splits


def _default_counts(pool: Sequence[Unit], labels: int) -> dict[Split, int]:
    tasks = sum(map(len, pool))
    caps = {split: max(cap, cap * tasks // (len(pool) * TASKS_PER_UNIT)) for split, cap in CAPS.items()}
    caps[Split.EVOLVE] = max(caps[Split.EVOLVE], evolve_cap(labels))
    counts = {split: min(caps[split], max(1, int(tasks * share))) for split, share in SHARES.items()}
    return counts | {Split.TEST: caps[Split.TEST]}


def shuffled(pool: list[Unit], seed: int, by_answer: bool) -> list[Unit]:
    """Order the units so that any stretch holds each answer, or type of game, in proportion, whatever their order."""
    pool = sorted(pool, key=lambda unit: derive_seed(seed, min(map(identity, unit))))
    strata: dict[str, list[Unit]] = defaultdict(list)
    for unit in pool:
        task = unit[0]
        strata[folded(task.answer_text) if by_answer else "" if task.data is None else task.type].append(unit)
    jitter = random.Random(seed)
    placed = [
        ((rank + jitter.random()) / len(stratum), unit)
        for stratum in strata.values()
        for rank, unit in enumerate(stratum)
    ]
    return [unit for _, unit in sorted(placed, key=lambda pair: pair[0])]


def _missing_labels_first(pool: list[Unit], count: int) -> list[Unit]:
    """A common label whose rows form a few large units could miss the first ``count`` tasks. Its smallest moves up."""
    taken, tasks = {folded(task.answer_text) for task in _take(list(pool), count)}, sum(map(len, pool))
    missing: dict[str, list[Unit]] = defaultdict(list)
    for unit in pool:
        if (label := folded(unit[0].answer_text)) not in taken:
            missing[label].append(unit)
    due = (own for own in missing.values() if len(own) > 1 and sum(map(len, own)) * count >= 2 * tasks)
    first = {id(min(own, key=len)) for own in due}
    return sorted(pool, key=lambda unit: id(unit) not in first)


def _take(pool: list[Unit], count: int) -> list[Task]:
    """Remove whole units from the pool, up to the count; or its smallest, when each is larger than that."""
    taken: list[Task] = []
    left = []
    for unit in pool:
        if len(taken) + len(unit) <= count:
            taken += unit
        else:
            left.append(unit)
    if count and left and not taken:
        taken = min(left, key=len)
        left.remove(taken)
    pool[:] = left
    return taken


def _as_declared(pool: list[Unit], wanted: Mapping[Split, int] | None) -> Splits:
    declared: dict[Split, list[Unit]] = {split: [] for split in Split}
    for first, *others in pool:
        if other := next((task for task in others if task.split != first.split), None):
            raise InputError(
                f"The split column puts {first.input!r:.60} in {first.split} and {other.input!r:.60} in "
                f"{other.split}, but duplicates and tasks of one group must share a split. Move or delete one."
            )
        assert first.split is not None
        declared[first.split].append([first, *others])
    sizes = {split: sum(map(len, declared[split])) for split in Split}
    is_game = pool[0][0].data is not None
    cap = (GAME_SPLIT if is_game else CAPS)[Split.VALIDATE]
    if not declared[Split.VALIDATE]:  # a train and test file: validate comes out of train
        declared[Split.VALIDATE] = declared[Split.EVOLVE]
        sizes[Split.VALIDATE] = wanted[Split.VALIDATE] if wanted else min(cap, sizes[Split.EVOLVE] * 2 // 5)
        sizes[Split.EVOLVE] -= sizes[Split.VALIDATE]
    elif is_game and not wanted:
        sizes[Split.VALIDATE] = min(cap, sizes[Split.VALIDATE])
    wanted = wanted or sizes
    for split in Split:
        if wanted[split] > sizes[split]:
            raise InputError(
                f"Too few tasks: --split asks for {wanted[split]} {split} tasks, and their own split "
                f"leaves {max(0, sizes[split])}. Lower --split."
            )
    spreads = is_game and declared[Split.VALIDATE] is not declared[Split.EVOLVE]
    return {split: (_spread if spreads else _take)(declared[split], wanted[split]) for split in Split}


def _spread(pool: list[Unit], count: int) -> list[Task]:
    """One task from each unit before a second from any. A second adds little power."""
    return [task for tasks in itertools.zip_longest(*pool) for task in tasks if task][:count]
