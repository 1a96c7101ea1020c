"""APEX's mathematics and its map, against values worked out by hand."""

import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evogate.engine.episode import Episode, Step
from evogate.machines.apex import credit, forks, refining
from evogate.machines.apex.milestones import MAX_MILESTONES, Edit, Editor, Milestone, Returns, StrategyMap
from evogate.machines.apex.policies import Policy, choose
from evogate.machines.apex.summaries import variety
from evogate.machines.apex.terrain import Terrain, Wanderer
from evogate.machines.apex.tracking import Tracker


def milestone(id, *prerequisites, **fields):
    return Milestone(**{"id": id, "description": id, "actions": (id,), "prerequisites": prerequisites} | fields)


def mapped(*milestones):
    return StrategyMap(task="", milestones=milestones)


def returns(*values):
    found = Returns()
    for value in values:
        found = found.plus(value)
    return found


def episode(*steps):
    """Each step is a place, its valid actions with commas between, the action, and the score after it."""
    made = [Step(observation=o, choices=tuple(c.split(",")), action=a, score=s) for o, c, a, s in steps]
    return Episode(task="t", type="", steps=tuple(made), score=made[-1].score)


DIAMOND = mapped(milestone("d", "b", "c"), milestone("b", "a"), milestone("c", "a"), milestone("a"), milestone("e"))
ARMS = {"a": returns(0.5), "b": returns(0.2, 0.4, 0.6, 0.8), "c": returns(0.55, 0.55, 0.55)}


def test_returns_pass_back_along_both_sides_of_a_diamond():
    # b = 2 + 0.6 x 10, c = 0 + 0.6 x 10, and a = 1 + 0.6 x (8 + 6).
    found = credit.along_edges(DIAMOND, {"a": 1, "e": 5, "b": 2, "c": 0, "d": 10}, 0.6)
    assert found == pytest.approx({"a": 9.4, "b": 8, "c": 6, "d": 10, "e": 5})


def test_a_failed_attempt_counts_and_an_unattempted_milestone_passes_nothing_on():
    assert credit.along_edges(DIAMOND, {"a": 1, "b": -1, "d": 10}, 0.5) == {"a": 3, "b": 4, "d": 10}
    assert credit.along_edges(DIAMOND, {"a": 1, "d": 10}, 0.5) == {"a": 1, "d": 10}


def test_sequential_credit_follows_the_episode_and_not_the_edges():
    assert credit.in_sequence(DIAMOND, {"a": 1, "e": 0, "b": 2, "d": 8}, 0.5) == {"d": 8, "b": 6, "e": 3, "a": 2.5}


@given(st.lists(st.floats(-1, 1), min_size=2, max_size=30))
def test_running_statistics_are_the_samples(values):
    found = returns(*values)
    expected = (len(values), statistics.fmean(values), statistics.variance(values))
    assert (found.n, found.mean, found.variance) == pytest.approx(expected, abs=1e-9)


def test_thompson_draws_with_the_papers_three_deviations():
    # One visit has first_sd; b has sqrt((0.2 / 3) / 4) = 0.1291; c has no variance, and so least_sd.
    noise = random.Random(1)
    expected = {
        id: mean + sd * noise.normalvariate()
        for id, mean, sd in [("a", 0.5, 0.3), ("b", 0.5, 0.1291), ("c", 0.55, 0.01)]
    }
    choice = choose(Policy(name="thompson", first_sd=0.3, least_sd=0.01), ARMS, (), random.Random(1))
    assert choice.draws == pytest.approx(expected, abs=1e-4)
    assert choice.id == max(expected, key=expected.get)


def test_ucb_adds_doubt_by_the_eligible_milestones_visits():
    # ln 8 = 2.0794, and the roots of that over 1, 4 and 3 are 1.4420, 0.7210 and 0.8326.
    choice = choose(Policy(name="ucb", c=0.1), ARMS, (), random.Random(0))
    assert (choice.id, choice.draws) == ("a", pytest.approx({"a": 0.6442, "b": 0.5721, "c": 0.63326}, abs=1e-4))


def test_epsilon_greedy_strays_as_often_as_it_should():
    draw = random.Random(0)
    chosen = [choose(Policy(name="epsilon", epsilon=0.3), ARMS, (), draw).id for _ in range(6000)]
    assert [chosen.count(id) / 6000 for id in "abc"] == pytest.approx([0.1, 0.1, 0.8], abs=0.015)


@pytest.mark.parametrize("name", ["thompson", "ucb", "epsilon"])
def test_unvisited_milestones_go_first_at_random(name):
    arms = ARMS | {"x": Returns(), "y": Returns()}
    assert {choose(Policy(name=name), arms, "xy", random.Random(seed)).id for seed in range(20)} == {"x", "y"}


IDS = st.sampled_from("abcdef")
EDITS = st.builds(
    lambda op, id, named, prerequisites, actions: Edit(
        op=op, id=id, cause="", milestone=milestone(named or id, *prerequisites, actions=actions)
    ),
    st.sampled_from(["add", "add", "correct", "correct", "prune"]),
    IDS,
    st.sampled_from(["", "", "", "", "z"]),
    st.lists(IDS, max_size=3),
    st.lists(st.sampled_from(["go", "take", "open", "wait", "look", ""]), max_size=3).map(tuple),
)


@given(st.lists(EDITS, min_size=10, max_size=60))
def test_no_edit_leaves_the_map_cyclic_or_dangling_and_a_refusal_changes_nothing(edits):
    map = DIAMOND
    for edit in edits:
        before, (map, logged) = map, map.apply(edit)
        assert map == before if logged.refused else (edit.id in map.by_id) == (edit.op != "prune")
        assert len(map.by_id) == len(map.milestones)
        assert all(m.actions and all(m.actions) for m in map.milestones)
        reachable = set()
        for _ in map.milestones:
            reachable |= {m.id for m in map.milestones if reachable.issuperset(m.prerequisites)}
        assert reachable == set(map.by_id)


@pytest.mark.parametrize(
    ("op", "new", "reason"),
    [
        ("correct", milestone("a", "d"), "it would close the cycle"),
        ("correct", milestone("e", "e"), "it would close the cycle e > e"),
        ("add", milestone("f", "ghost"), "its prerequisite ghost is not on the map"),
        ("add", milestone("f", "a", actions=("b",)), "it would repeat b"),
        ("prune", milestone("f"), "there is no milestone f"),
    ],
)
def test_a_refused_edit_says_why(op, new, reason):
    assert DIAMOND.apply(Edit(op=op, id=new.id, milestone=new, cause=""))[1].refused.startswith(reason)


def test_a_pruned_milestones_dependents_inherit_its_way():
    heir = DIAMOND.apply(Edit(op="prune", id="b", cause=""))[0].by_id["d"]
    assert (heir.prerequisites, heir.actions) == (("a", "c"), ("b", "d"))


def test_achievement_is_read_from_key_actions_and_rewards():
    tracker = Tracker(mapped(milestone("key", actions=("go up", "take key")), milestone("gold", "key", reward=0.5)))
    steps = [("take key", 0), ("gold", 0), ("Go up.", 0), ("look", 0.1), ("take key", 0), ("gold", 0.5)]
    assert [[m.id for m in tracker.step(*step)] for step in steps] == [[], [], [], [], ["key"], ["gold"]]
    assert [m.id for m in tracker.eligible()] == ["key"]


@pytest.mark.parametrize(("size", "forked"), [(MAX_MILESTONES - 1, (("hall", "dig"),)), (MAX_MILESTONES, ())])
def test_an_option_is_used_up_unless_the_map_was_full(size, forked):
    editor = Editor(mapped(*(milestone(f"m{n}") for n in range(size))), numbered=size, cycle=1, flat=False)
    forks.add_fork(editor, forks.Option("dig", forks.Situation("hall", frozenset(), 0, 0, (), ()), 1), "untried")
    assert editor.map.forked == forked


def test_a_reward_becomes_a_milestone_and_the_fork_that_enabled_it_gets_the_credit():
    editor = Editor(mapped(milestone("take key", returns=returns(0, 0, 0))), numbered=1, cycle=1, flat=False)
    steps = [("", "", "sell", 0.1), ("", "", "go up", 0.1), ("", "", "take key", 0.1), ("", "", "open", 0.6)]
    assert refining.has_news(editor.map, episode(*steps))
    refining.refine(editor, 7, episode(*steps), lambda *given: credit.along_edges(*given, 0.6))
    assert [(m.actions, m.prerequisites, m.returns.n, round(m.returns.mean, 6)) for m in editor.map.ordered()] == [
        (("sell",), (), 1, 0.28),
        (("go up", "take key"), ("m2",), 1, 0.3),
        (("open",), ("take key",), 1, 0.5),
    ]
    assert not refining.has_news(editor.map, episode(*steps))
    assert all("episode 7" in edit.cause for edit in editor.edits)


def test_a_fork_is_an_untried_option_by_a_route_without_idle_steps_or_circles():
    hall, attic, yard = ("Hall", "hum,up,out"), ("Attic", "down,take key,peer"), ("Yard", "in,dig")
    walk = [(*hall, "hum"), (*hall, "out"), (*yard, "in"), (*hall, "up"), (*attic, "take key")]
    walk += [("Taken.", "down,peer", "down"), ("Hall", "hum,up,out,unlock", "hum")]
    found = {
        (o.action, o.at.route) for o in forks.untried(mapped(), [(1, episode(*[(*step, 0) for step in walk]))], 12, 99)
    }
    assert {("dig", ("out",)), ("peer", ("up",)), ("unlock", ("up", "take key", "down"))} <= found
    assert ("out", ("up", "take key", "down")) in found  # worth another try with the key
    assert not {("out", ()), ("up", ()), ("hum", ()), ("take key", ("up",))} & found


def test_a_route_leaves_out_what_was_undone():
    idle = "hum,sit,nap,"
    walk = [("open box,take cup", "open box"), ("shut box,take cup", "take cup"), ("shut box,drink", "shut box")]
    steps = [("Hall", idle + choices, action, 0) for choices, action in [*walk, ("open box,drink,rinse", "hum")]]
    found = {option.action: option.at.route for option in forks.untried(mapped(), [(1, episode(*steps))], 12, 99)}
    assert found["rinse"] == ("take cup",)


def test_a_key_action_that_is_done_already_is_passed_over():
    tracker = Tracker(mapped(door := milestone("door", actions=("open box", "take key", "unlock"))))
    tracker.step("take key", 0)
    tracker.step("open box", 0)
    tracker.see(["shut box", "unlock"])
    assert tracker.next_action(door) == "unlock"


def test_variety_is_the_mean_jaccard_distance():
    one, other = (episode(*[("", "", action, 0) for action in actions]) for actions in ("abc", "bcd"))
    assert [variety([one, one]), variety([one, other]), variety([one, one, other])] == [0, 1 / 2, 1 / 3]


def walk(*steps):
    made = tuple(
        Step(observation=text, choices=valid, action=action, score=score) for text, valid, action, score in steps
    )
    return Episode(task="t", type="", steps=made, score=made[-1].score)


LEDGE, YARD = ("jump", "rest", "climb"), ("jump", "dig", "sing", "leave")


def test_an_action_that_cost_points_is_a_hazard_in_that_place_alone():
    terrain = Terrain.of(
        [walk(("Yard", YARD, "jump", 0), ("Yard", YARD, "leave", 0.5), ("Ledge", LEDGE, "jump", 0.2))], {}
    )
    assert terrain.hazards() == [("Ledge", "jump")]


def test_a_wanderer_draws_no_hazard_and_prefers_what_is_rare():
    worn = [("Ledge", LEDGE, "rest", 0.5)] * 99
    wanderer = Wanderer(Terrain.of([walk(*worn, ("Ledge", LEDGE, "jump", 0))], {}), random.Random(0))
    wanderer.see("Ledge", LEDGE)
    drawn = [wanderer.draw() for _ in range(100)]
    assert (drawn.count("jump"), drawn.count("climb") > 80) == (0, True)
