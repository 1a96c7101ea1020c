from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evogate.core.errors import InputError
from evogate.engine.gate.splits import check_sizes, split_tasks, units
from evogate.envs.protocol import Task


def make(count, **fields):
    return [
        Task(**{"id": f"t{n}", "input": f"input {n}"} | {name: value(n) for name, value in fields.items()})
        for n in range(count)
    ]


def sizes(splits):
    return [len(tasks) for tasks in splits.values()]


@pytest.mark.parametrize(("count", "expected"), [(10, [3, 2, 5]), (200, [60, 40, 100]), (5000, [100, 60, 200])])
def test_default_splits_favour_test(count, expected):
    assert sizes(split_tasks(make(count), None, 0)) == expected


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(-300, 20)), min_size=20, max_size=60), st.integers(0, 9))
def test_duplicates_and_groups_never_cross_splits(links, seed):
    links = [(n, 0) for n in range(1000, 1040)] + links
    tasks = make(
        len(links), input=lambda n: f"{'Aa'[n % 2]} {links[n][0]}", group=lambda n: str(links[n][1]) * (links[n][1] > 0)
    )
    homes = {}
    for split, members in split_tasks(tasks, None, seed).items():
        for task in members:
            for key in filter(None, (task.id, task.input.lower(), task.group)):
                assert homes.setdefault(key, split) == split


def test_large_groups_get_enough_test_units():
    assert sizes(split_tasks(make(2000, group=lambda n: str(n % 20)), None, 0)) == [600, 400, 1000]


def test_a_chain_of_groups_and_duplicates_is_one_unit():
    tasks = make(4, input=lambda n: "abbc"[n], group=lambda n: "xxyy"[n])
    assert units(tasks) == [tasks]


def test_the_split_depends_on_its_seed_and_not_on_the_order_of_rows():
    tasks = make(100)
    assert split_tasks(tasks, (10, 10, 10), 0) == split_tasks(tasks[::-1], (10, 10, 10), 0)
    assert split_tasks(tasks, (10, 10, 10), 0) != split_tasks(tasks, (10, 10, 10), 1)


def test_each_split_gets_its_share_of_every_label():
    for tasks in split_tasks(make(500, answer=lambda n: str(n // 50)), (30, 20, 100), 0, labels=10).values():
        assert set(Counter(task.answer for task in tasks).values()) == {len(tasks) // 10}


def test_a_split_column_is_obeyed_and_validate_can_come_out_of_train():
    splits = split_tasks(make(30, split=lambda n: "evolve" if n < 20 else "test"), None, 0)
    assert sizes(splits) == [12, 8, 10]
    assert {task.id for task in splits["test"]} == {f"t{n}" for n in range(20, 30)}
    assert sizes(split_tasks(make(1000, split=lambda n: "evolve" if n < 900 else "test"), None, 0)) == [840, 60, 100]


@pytest.mark.parametrize(
    ("tasks", "counts", "message"),
    [
        (make(6), None, "Too few tasks"),
        (make(50), (10, 10, 4), "fewer than 5 independent"),
        (make(50), (30, 20, 20), "asks for 70, and there are 50"),
        (make(100, group=lambda n: str(n % 5)), None, "3 independent groups"),
        (make(30, input=lambda n: str(n % 29), split=lambda n: "evolve" if n < 20 else "test"), None, "share a split"),
    ],
)
def test_a_split_that_cannot_work_is_refused(tasks, counts, message):
    with pytest.raises(InputError, match=message):
        check_sizes(split_tasks(tasks, counts, 0), "")


def test_a_column_of_a_few_groups_is_named_as_the_cause():
    tasks = [Task(id=f"t{n}", input=f"q{n}", group=f"Team {n % 2}") for n in range(100)]
    with pytest.raises(InputError, match=r"2 groups give 50 evolve.*column 'group'"):
        check_sizes(split_tasks(tasks, None, 0), "")


@pytest.mark.parametrize("seed", range(10))
def test_a_label_of_a_few_large_groups_can_be_learned(seed):
    tasks = make(400, answer=lambda n: "c" if n < 90 else "ab"[n % 2], group=lambda n: str(n // 30 if n < 90 else n))
    assert {task.answer for task in split_tasks(tasks, None, seed, labels=3)["evolve"]} == {"a", "b", "c"}
