"""The test that may stop early."""

import itertools
import json
import random
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import LABELS, LEARNER, cli, rows, scripted, sql

from evogate import api
from evogate.engine.episode import Episode, Step
from evogate.engine.gate import sequential
from evogate.engine.gate.looks import plan_stages
from evogate.envs.protocol import Task

MODEL = f"py:{Path(__file__).parent.parent / 'scripted' / 'scores.py'}:model"
EVEN = [LABELS[number // 20 % 4] for number in range(240)]


def gate(old, new, labels=EVEN, **options):
    for name, right in (("old", old), ("new", new)):
        spelled = right if isinstance(right, dict) else {"*": right}
        Path(name).write_text(json.dumps({label: list(own) for label, own in spelled.items()}))
    tasks = [{"input": f"{label} {number}", "answer": label} for number, label in enumerate(labels)]
    return api.gate("old", "new", tasks, MODEL, join_duplicates=False, **options)


def looks(result):
    return api.why(result.run, result.transitions).looks


def make_tasks(count):
    return [Task(id=str(n), input=f"task {n}", answer=LABELS[n * n % 7 % 4]) for n in range(count)]


def test_a_clear_gain_stops_at_the_first_look_and_pays_for_no_other_task():
    result = gate(range(2), range(20))
    assert (result.outcome, result.test.tasks, result.test.unplayed, result.calls) == ("confirmed", 30, 210, 60)
    assert "On 30 of 240 test tasks" in result.explanation
    assert "stopped early, for a clear gain" in result.explanation


def test_the_p_value_pays_for_the_other_looks():
    result = gate(range(2), range(20))
    wins = api.why("r1", result.transitions).contest.total.won
    assert result.test.p == pytest.approx(stats.binomtest(wins, wins, alternative="greater").pvalue / (0.2 / 4))
    assert result.test.alpha == 0.05


def test_a_loss_stops_for_futility():
    result = gate(range(20), range(4))
    assert (result.outcome, [look.decision for look in looks(result)]) == ("empty", ["futile"])
    assert "unlikely to confirm" in result.explanation


def test_a_narrow_gain_goes_on_to_the_last_look():
    result = gate(range(8), range(2, 11))
    assert [look.tasks for look in looks(result)] == [30, 60, 120, 180, 240]
    assert (result.test.tasks, result.test.unplayed) == (240, 0)
    assert "stopped early" not in result.explanation


def test_a_full_test_plays_every_task_at_the_whole_level():
    result = gate(range(10), range(11), full_test=True)
    assert (result.test.tasks, looks(result), result.test.p) == (240, [], 0.5**12)


def test_under_sixty_units_there_is_one_look():
    result = gate(range(2), range(20), EVEN[:59])
    assert (result.test.tasks, looks(result)) == (59, [])


def test_a_study_plays_every_task(tmp_path):
    api.compare(["rsea"], rows(200), scripted(tmp_path, LEARNER), seeds=1)
    assert [run.test.tasks for run in api.runs()] == [100, 100]


def test_the_other_procedure_is_another_try_and_another_seed_is_no_other_order():
    first, reseeded = gate(range(2), range(20)), gate(range(2), range(20), seed=5, db="other.db")
    assert looks(first) == api.why("r1", reseeded.transitions, db="other.db").looks
    assert gate(range(2), range(20)).test.alpha == 0.05
    assert gate(range(2), range(20), full_test=True).test.alpha == 0.025


@pytest.mark.parametrize("rare", [6, 10, 30])
def test_an_early_gain_cannot_hide_an_abandoned_rare_label(rare):
    labels = ["south"] * rare + ["north", "east", "west"] * 70
    result = gate({"*": range(4), "south": range(20)}, {"*": range(20), "south": []}, labels)
    assert (result.outcome, result.test.labels.abandoned) == ("empty", ("south",))


def test_an_early_gain_cannot_hide_a_loss_on_many_tiny_labels():
    labels = [f"queue{n // 3}" for n in range(24)] + ["north"] * 216
    result = gate({"*": range(20), "north": range(4)}, {"*": [], "north": range(20)}, labels)
    assert (result.outcome, result.test.unplayed) == ("empty", 0)


@pytest.mark.parametrize("calls", [10, 60, 130])
def test_a_test_that_is_interrupted_ends_as_one_that_is_not(calls):
    whole = gate(range(8), range(2, 11), db="whole.db")
    Path("calls-left").write_text(str(calls))
    with pytest.raises(api.Paused):
        gate(range(8), range(2, 11))
    Path("calls-left").unlink()
    resumed = api.resume()
    assert (resumed.test, resumed.calls) == (whole.test, whole.calls)


def test_why_and_the_report_show_each_look():
    result = gate(range(8), range(2, 11))
    shown = cli("why", "r1", result.transitions).output
    assert (shown.count("go on"), "LOOK AT TASK" in shown) == (4, True)
    assert api.report("r1").count("<td>go on</td>") == 4


@pytest.mark.tampers
@pytest.mark.parametrize(("futile", "new", "fault"), [(50, range(2, 11), "left out"), (0, range(2), "recompute")])
def test_verify_finds_a_test_that_stopped_too_soon_or_too_late(monkeypatch, futile, new, fault):
    with monkeypatch.context() as patch:
        patch.setattr(sequential, "FUTILE", futile)
        gate(range(8), new)
    (checked,) = api.verify()
    assert fault in str(checked.fault)


def test_no_episode_is_stored_past_the_stop():
    gate(range(2), range(20))
    assert sql("SELECT count(DISTINCT task) FROM episode") == [(30,)]


@given(st.integers(60, 700))
def test_the_stages_hold_each_task_once_and_share_out_the_whole_level(count):
    tasks = make_tasks(count)
    stages = plan_stages(tasks, by_answer=True)
    assert sorted(task.id for stage in stages for task in stage.tasks) == sorted(task.id for task in tasks)
    assert sum(stage.share for stage in stages) == pytest.approx(1)
    assert len(stages[0].tasks) >= 25


@given(st.integers(60, 700), st.randoms())
def test_the_first_stage_has_its_share_of_each_label_in_any_order_of_the_file(count, draw):
    tasks = make_tasks(count)
    first = plan_stages(tasks, by_answer=True)[0].tasks
    assert plan_stages(draw.sample(tasks, count), by_answer=True)[0].tasks == first
    found, everything = (Counter(task.answer for task in some) for some in (first, tasks))
    assert all(abs(found[label] - everything[label] * len(first) / count) < 2 for label in everything)


def test_a_group_is_never_divided_between_stages():
    tasks = [task.model_copy(update={"group": str(int(task.id) % 70)}) for task in make_tasks(200)]
    groups = [{task.group for task in stage.tasks} for stage in plan_stages(tasks, by_answer=True)]
    assert sum(map(len, groups)) == 70


def test_a_useless_nominee_is_rarely_confirmed_and_its_interval_covers_zero():
    config, tasks = gate(range(2), range(20)).config, make_tasks(100)

    def trial(seed):
        draw = random.Random(seed)

        def episode(task):
            steps = (Step(observation=task.input, action=task.id),)
            return Episode(task=task.id, type="", steps=steps, score=draw.randrange(2))

        def play(some):
            return [{task.id: episode(task) for task in some} for _ in range(2)]

        return sequential.run_test(config, tasks, 1, play, 2)

    trials = [trial(seed) for seed in range(300)]
    assert sum(own.proves_gain for own in trials) <= 15
    assert sum(own.comparison.low <= 0 <= own.comparison.high for own in trials) >= 270
    assert sum(len(own.empty) for own in trials) < 0.8 * 300 * 100


@pytest.mark.parametrize(
    ("count", "size", "ends"),
    [(200, 1, [25, 50, 100, 150, 200]), (59, 1, [59]), (156, 3, [39, 78, 117, 156]), (140, 5, [140]), (58, 2, [58])],
)
def test_a_look_waits_for_enough_tasks_and_enough_groups(count, size, ends):
    tasks = [Task(id=str(n), input=f"task {n}", answer="a", group=f"group {n // size}") for n in range(count)]
    stages = plan_stages(tasks, by_answer=False)
    assert list(itertools.accumulate(len(stage.tasks) for stage in stages)) == ends
