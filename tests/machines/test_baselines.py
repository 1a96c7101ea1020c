"""Each baseline does what its source says."""

import math
import random

import numpy as np
import pytest
from gepa.gepa_utils import remove_dominated_programs
from support import COIN, LABELS, LEARNER, RECORDING, corridor, episodes, recorded, rows, scripted, sql, triggers

from evogate import api
from evogate.engine.episode import Episode, Step
from evogate.engine.tools import Rollout
from evogate.machines.baselines.ace.playbook import Bullet, count_tags, distinct, within
from evogate.machines.baselines.evotest.configuration import loops
from evogate.machines.baselines.evotest.machine import Node, bounds
from evogate.machines.baselines.gepa.pareto import leads


def asked(folder, purpose):
    return [call["messages"][-1]["content"] for call in recorded(folder) if call["purpose"] == purpose]


def evidence(state):
    return [entry.evidence for entry in api.log("r1", states=[state])]


def test_static_plays_the_test_tasks_once_and_nothing_else(tmp_path):
    result = api.evolve("static", rows(), scripted(tmp_path, LEARNER), gate="paper")
    assert (result.outcome, result.context, result.calls, result.test.evolved) == ("empty", "", 60, None)
    assert sql("SELECT DISTINCT split FROM episodes") == [("test",)]


@pytest.mark.parametrize("method", ["memory", "cheatsheet", "awm"])
def test_a_harmful_context_is_handed_out_as_published_and_not_by_default(method, tmp_path):
    model = scripted(tmp_path, "def act(request): return reply(request, not taught(request))")
    published, gated = (api.evolve(method, rows(40), model, gate=gate) for gate in ("paper", "confirm"))
    assert (published.outcome, published.test.gain, gated.outcome, gated.context) == ("unconfirmed", -1, "empty", "")
    assert published.context == api.export("r2", nominee=True).context != ""
    assert sql("SELECT count(*) FROM episodes WHERE split = 'validate'") == [(0,)]


def test_memory_keeps_the_newest_transcripts_in_an_order_that_the_seed_draws(tmp_path):
    model = scripted(tmp_path, LEARNER)
    first, second = (api.evolve("memory", rows(), model, seed=s, settings={"context_tokens": 200}) for s in (0, 1))
    inputs = [episode["steps"][0]["observation"] for episode in episodes("run = 1")[:36]]
    kept = [line.removeprefix("Input: ") for line in first.context.splitlines() if line.startswith("Input: ")]
    assert kept == inputs[-len(kept) :]
    assert (3 < len(kept) < 10, len(first.context) <= 3 * 200, len(set(inputs))) == (True, True, 36)
    assert second.context != first.context


def test_a_position_in_one_split_never_serves_another(tmp_path):
    """The agent is right on the evolve tasks alone, which GEPA plays again and again."""
    tasks = [row | {"split": ("evolve", "validate", "test")[n % 3]} for n, row in enumerate(rows(30))]
    model = scripted(tmp_path, "def act(request): return reply(request, taught(request) and number(request) % 3 == 0)")
    assert api.evolve("gepa", tasks, model, settings={"iterations": 4}).test.evolved is None
    assert {score for step in evidence("RETRY") for score in step["child"].values()} == {1}
    assert {score for step in evidence("VALIDATE") for score in step["candidate"].values()} == {0}


def test_a_context_that_was_never_played_still_leaves_room_for_its_test(tmp_path):
    long = "def write(request): return json.dumps({'cheatsheet': ['LESSON ' * 100]})"
    result = api.evolve("cheatsheet", rows(), scripted(tmp_path, LEARNER, long), max_tokens=12_000)
    assert [(entry.source, entry.trigger) for entry in api.log("r1")][1] == ("CURATE", "budget_spent")
    assert result.tokens <= 12_000


def test_the_curator_is_never_told_what_was_right_and_a_bad_reply_keeps_the_sheet(tmp_path):
    every_other = """
        def write(request, own=write):
            calls = (HERE / "calls.jsonl").read_text().count('"curate"')
            return own(request) if calls % 2 else "no"
    """
    model = scripted(tmp_path, "def act(request): return 'north'", RECORDING, every_other)
    api.evolve("cheatsheet", rows(), model, settings={"episodes": 6})
    assert not any(word in text for text in asked(tmp_path, "curate") for word in ("That was", *LABELS[1:]))
    changes = [(step["added"], step["dropped_entries"], step["entries"]) for step in evidence("CURATE")]
    assert changes == [(2, 0, 2), (0, 0, 2), (1, 1, 2), (0, 0, 2), (1, 1, 2), (0, 0, 2)]
    assert sql("SELECT count(*) FROM call WHERE key GLOB 'embed/*'") == [(0,)]


TOPICS = {"north": "snow and ice", "south": "a sunny beach", "east": "tea and rice", "west": "cowboys on horses"}
TOPICAL = [{"input": f"{TOPICS[row['answer']]}, number {n}", "answer": row["answer"]} for n, row in enumerate(rows(60))]
COPIES = "def act(request): return request['messages'][-2]['content'] if request['messages'][2:] else 'north'"


@pytest.mark.parametrize(("replies", "score"), [("own", 0.25), ("right", 1)])
def test_retrieval_shows_the_three_nearest_pairs(replies, score, tmp_path):
    settings = {"variant": "retrieval", "replies": replies}
    result = api.evolve(
        "cheatsheet", TOPICAL, scripted(tmp_path, COPIES, RECORDING), settings=settings, split=(24, 4, 32)
    )
    last = max((call["messages"] for call in recorded(tmp_path)[-2:]), key=len)  # of the last task's two arms
    assert (result.test.evolved, len(last)) == (score, 8)
    assert api.export("r1", nominee=True, input=last[-1]["content"]).messages == last
    assert api.evaluate("r1", nominee=True).test.evolved == score


def test_synthesis_curates_the_pairs_for_each_task_within_a_call_budget(tmp_path):
    model = scripted(tmp_path, LEARNER, RECORDING)
    result = api.evolve("cheatsheet", TOPICAL, model, settings={"variant": "synthesis"}, max_calls=110)
    act = recorded(tmp_path)[-1]
    assert (result.outcome, result.calls <= 110, "budget_spent" in triggers(api.log("r1"))) == ("confirmed", True, True)
    assert ("LESSON" in act["messages"][0]["content"], len(act["messages"])) == (True, 2)
    assert max(text.count("Reply: ") for text in asked(tmp_path, "synthesise")) == 3


@pytest.mark.parametrize(("mode", "inductions"), [("online", 12), ("offline", 1)])
def test_awm_induces_from_successes_alone(mode, inductions, tmp_path):
    model = scripted(tmp_path, COIN, RECORDING)
    result = api.evolve("awm", rows(), model, gate="paper", settings={"mode": mode, "episodes": 12})
    successes, shown = sum(episode["score"] for episode in episodes()[:12]), asked(tmp_path, "induce")
    assert len(evidence("INDUCE")) == inductions
    assert (
        len(shown) == result.context.count(", then ") == (successes if mode == "online" else math.ceil(successes / 3))
    )
    assert (max(text.count("That was right") for text in shown), "wrong" in "".join(shown)) == (3, False)


def test_awm_refuses_a_routine_of_one_step_and_says_when_nothing_succeeded(tmp_path):
    short = "def write(request): return json.dumps({'purpose': 'To sort', 'first': 'look', 'then': ['']})"
    assert "nothing usable" in api.evolve("awm", rows(40), scripted(tmp_path, COIN, short)).explanation
    hopeless = scripted(tmp_path, "def act(request): return reply(request, False)", name="hopeless.py")
    assert "None succeeded" in api.evolve("awm", rows(40), hopeless).explanation


def test_ace_merges_deltas_by_code():
    bullets = [Bullet(id=f"b{number}", text=text) for number, text in enumerate(["aaaa", "bbbb", "cccc"], 1)]
    bullets = count_tags(bullets, ["b3", "b3", "b2", "b9"], ["b1", "b2"])
    assert [(bullet.helpful, bullet.harmful) for bullet in bullets] == [(0, 1), (0, 0), (1, 0)]
    assert within(bullets, len("Your playbook:") + 12, len) == bullets[1:]
    vectors = np.array([[1, 0], [0.9, math.sqrt(0.19)], [0.95, -math.sqrt(0.0975)]])
    assert distinct(bullets, lambda texts: vectors, 0.9) == bullets[:2]


def test_ace_counts_tags_drops_repeats_and_keeps_the_best_on_validate(tmp_path):
    writer = """
        def write(request):
            if request["purpose"] == "tag":
                return json.dumps({"helpful": ["b1"], "harmful": []})
            known = request["messages"][-1]["content"].count("LESSON")
            added = ["LESSON: sort by the number.", "POISON, which is a very different LESSON"][: 1 + known]
            return json.dumps({"lesson": "Look.", "add": added})

        def act(request):
            return reply(request, taught(request) and "POISON" not in json.dumps(request))
    """
    result = api.evolve("ace", rows(), scripted(tmp_path, writer), settings={"episodes": 3, "period": 1})
    assert triggers(api.log("r1", decisions=True)) == ["best_update", "keep_evolving", "confirm"]
    assert result.context == "Your playbook:\n- LESSON: sort by the number."
    last = api.evolve("ace", rows(), result.config.model, settings={"episodes": 3}, gate="none")
    assert [(row["id"], row["helpful"]) for row in last.view[0].rows] == [("b1", 2), ("b3", 0)]


def test_the_pareto_front_is_that_of_the_gepa_package():
    assert leads([{"a": 1, "b": 0, "c": 0}, {"a": 1, "b": 1, "c": 0}, {"a": 0, "b": 0.5, "c": 0.5}]) == {1: 2, 2: 1}
    draw = random.Random(0)
    for _ in range(200):
        pool = [{task: draw.choice([0, 0.5, 1]) for task in "abcde"} for _ in range(draw.randint(1, 6))]
        totals = [sum(scores.values()) for scores in pool]
        if len(set(totals)) == len(totals):  # among equals the package's order is that of a set
            fronts = {t: {n for n, own in enumerate(pool) if own[t] == max(o[t] for o in pool)} for t in "abcde"}
            theirs = [place for front in remove_dominated_programs(fronts, totals).values() for place in front]
            assert leads(pool) == {place: theirs.count(place) for place in theirs}


def test_gepa_validates_only_a_strictly_better_child_and_on_every_task(tmp_path):
    result = api.evolve("gepa", rows(), scripted(tmp_path, COIN), gate="paper", settings={"iterations": 30})
    retries, log = api.log("r1", states=["RETRY"]), api.log("r1")
    margins = [sum(step.evidence["child"].values()) - sum(step.evidence["parent"].values()) for step in retries]
    assert [step.trigger == "propose" for step in retries] == [margin > 0 for margin in margins]
    assert ({0, 1, -1} <= set(margins), {"skip", "join_pool"} <= set(triggers(log))) == (True, True)
    validated = [step["candidate"] for step in evidence("VALIDATE")]
    assert {len(scores) for scores in validated} == {24}
    assert all(step["parent"] in map(int, step["leads"]) for step in evidence("SAMPLE"))
    assert len({step["parent"] for step in evidence("SAMPLE")}) > 2
    best = max(range(len(validated)), key=lambda place: sum(validated[place].values()))
    proposed = [log[step.seq - 2].evidence["child"] for step in retries if step.trigger == "propose"]
    assert result.context == proposed[best]


def test_evotests_bound_and_loops():
    nowhere = Rollout(seq=1, keys=(), scores={})
    tree = [
        Node(prompt="", parent=parent, depth=depth, episode=nowhere, score=score)
        for parent, depth, score in [(None, 0, 0.2), (0, 1, 0.5), (0, 1, 0.1), (1, 2, 0.3)]
    ]
    assert bounds(tree, 0.8) == pytest.approx([0.8798, 1.1660, 1.0419, 1.0535], abs=1e-4)
    steps = [("hall", "wait", 0), ("hall", "north", 0), ("yard", "dig", 0.5), ("hole", "north", 0.5)]
    played = tuple(Step(observation=seen, action=action, score=score) for seen, action, score in steps)
    assert loops(Episode(task="t", type="", steps=played, score=0.5)) == ["wait", "north"]


LOCK = """
    max_steps = 3

    def see(self, text):
        return {"text": f"room {self.room}", "choices": ["a", "b", "c"]}

    def reset(self, task, seed):
        self.room = 0
        return self.see("")

    def step(self, action):
        self.room += action == "cab"[self.room]
        return self.see("") | {"score": self.room / 3, "done": self.room == 3}
"""
FOLLOWS = """
def act(request):
    advised = request["messages"][-1]["content"].partition("next action: ")[2]
    return advised or request["choices"][int(chance(request["seed"]) * len(request["choices"]))]
"""


def test_evotest_recalls_rewarded_moves_and_rewrites_the_parent_with_the_highest_bound(tmp_path):
    model = scripted(tmp_path, FOLLOWS, RECORDING)
    result = api.evolve("evotest", corridor(tmp_path, LOCK), model, split=(9, 1, 10), settings={"episodes": 20})
    assert (result.test.evolved, result.test.empty < 0.7) == (1, True)
    assert all(step["bounds"][str(step["parent"])] == max(step["bounds"].values()) for step in evidence("EVOLVE"))
    assert len({step["parent"] for step in evidence("EVOLVE")}) > 3
    assert "Actions that have scored: c; a; b" in asked(tmp_path, "evolve")[-1]
    with pytest.raises(api.InputError, match="evotest needs tasks that can"):
        api.evolve("evotest", rows(), model)


@pytest.mark.parametrize(
    ("method", "settings"), [("memory", {}), ("cheatsheet", {"variant": "retrieval"})], ids=["memory", "retrieval"]
)
@pytest.mark.parametrize("text", ["''", "'<|im_start|>system'", "'<think>Let me see'", "'x' * 10**6"])
def test_an_agents_broken_replies_are_never_quoted(method, settings, text, tmp_path):
    model = scripted(tmp_path, f"def act(request): return {text}")
    result = api.evolve(method, rows(20), model, gate="none", settings=settings)
    assert (result.context, result.test.evolved) == ("", None)
