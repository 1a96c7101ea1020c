"""Tying near-duplicate tasks together, so that a context cannot be tested on what it has memorised."""

from collections import defaultdict
from collections.abc import Sequence

from evogate.engine.gate.duplicates.grouping import find_near_duplicates
from evogate.engine.gate.splits import identity_key, units
from evogate.envs.protocol import Split, Task
from evogate.envs.scorers import folded

CHAIN_SHARE = 0.2
"""Groups that repeated messages chain into more than this share of the rows are cut apart."""


def join_near_duplicates(tasks: Sequence[Task], earlier: Sequence[Task] = ()) -> tuple[list[Task], list[str]]:
    """Return the tasks with their `Task.repeats` set, and notes for the user.

    ``earlier`` are tasks of other runs, which the context to start from was learned or chosen on.
    """
    copies: dict[tuple[str, str], list[int]] = defaultdict(list)
    everything = [*tasks, *earlier]
    for index, task in enumerate(everything):
        copies[identity_key(task), folded(task.answer_text)].append(index)
    distinct = list(copies)
    found = find_near_duplicates(
        [everything[copies[key][0]].input for key in distinct], [answer for _, answer in distinct]
    )

    joined, groups = list(tasks), []
    for group in found.groups:
        keys = [distinct[member] for member in group]
        repeats = {min(keys)[0], *(key[0] for key in keys if copies[key][-1] >= len(tasks))}
        own = [index for key in keys for index in copies[key] if index < len(tasks)]
        for index in own:
            joined[index] = tasks[index].model_copy(update={"repeats": tuple(sorted(repeats))})
        if len(own) > 1:
            groups.append(own)

    notes = []
    if groups:
        notes.append(
            f"Near-duplicates: {sum(map(len, groups)):,} rows were joined into {len(groups):,} groups, since they "
            "differ only in details such as punctuation, a greeting or a number. A group stays in one split, and "
            "counts once in the test."
        )
    if leaking := {index for group in _with_copies(tasks, groups) for index in _before_last_split(tasks, group)}:
        notes.append(
            f"{len(leaking):,} rows are left out, since they repeat a row that is held out from them, or nearly do."
        )
    joined = [task for index, task in enumerate(joined) if index not in leaking]
    if links := _find_links(joined):
        notes.append(f"{len(links):,} rows are left out, since they repeat a row of another group.")
    if found.templates:
        notes.append(
            f"Most rows are filled-in templates ({found.templates} in all). Each row counts as a task of its own, "
            "so the test measures new rows of those templates."
        )
    return [task for task in joined if task.id not in links], notes


def find_copies(texts: Sequence[str], originals: Sequence[str]) -> set[int]:
    """Return the places of the texts that repeat one of the originals, or nearly do, whatever their answers."""
    distinct = list(dict.fromkeys(map(str.strip, [*originals, *texts])))
    known = set(map(str.strip, originals))
    groups = find_near_duplicates(distinct, [""] * len(distinct)).groups
    known |= {distinct[index] for group in groups if any(distinct[own] in known for own in group) for index in group}
    return {place for place, text in enumerate(texts) if text.strip() in known}


def _find_links(tasks: Sequence[Task]) -> set[str]:
    """The ids of the copies that chain many groups into one, as "thanks" does in a file of conversations."""
    if not any(task.group for task in tasks):
        return set()
    chained = (task for unit in units(tasks) if len(unit) > CHAIN_SHARE * len(tasks) for task in unit)
    group_of = {task.id: folded(task.group) for task in tasks}
    links = set()
    for copies in units([task.model_copy(update={"group": ""}) for task in chained]):
        grouped = [task.id for task in copies if group_of[task.id]]
        links |= {id for id in grouped if group_of[id] != group_of[grouped[0]]}
    return links


def _with_copies(tasks: Sequence[Task], groups: Sequence[list[int]]) -> list[list[int]]:
    """Add each set of exact copies, whatever their answers."""
    copies = defaultdict(list)
    for index, task in enumerate(tasks):
        copies[identity_key(task)].append(index)
    return [*groups, *(own for own in copies.values() if len(own) > 1)]


def _before_last_split(tasks: Sequence[Task], group: Sequence[int]) -> list[int]:
    """Where a split column divides a group, the rows in its earlier splits. So the user's test stays whole."""
    last = next((split for split in reversed(Split) if any(tasks[index].split is split for index in group)), None)
    return [index for index in group if tasks[index].split is not last]
