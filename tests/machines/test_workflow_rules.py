"""What is induced from wins, and how a plan is then followed."""

import pytest

from evogate.envs.protocol import Observation
from evogate.machines.common.workflows.induction import Course, make_drafts, make_workflows
from evogate.machines.common.workflows.places import Places
from evogate.machines.common.workflows.repertoire import Repertoire
from evogate.machines.common.workflows.tracker import Tracker
from evogate.machines.common.workflows.verbs import Verbs, learn_verbs
from evogate.machines.common.workflows.wordings import fill, generalise, slot
from evogate.machines.common.workflows.words import name_place, split

VERBS = Verbs(
    frames={"fly": ("to",), "pick": ("from",), "drop": ("at",), "rinse": ("in",)}, moves=("fly",), named=("fly",)
)


def course(goal, actions, score=1.0):
    actions = actions.split(", ")
    return Course(task=goal + actions[0], goal=goal, actions=actions, scores=(*[0] * (len(actions) - 1), score))


def workflows(*wins, misses=()):
    return make_workflows(make_drafts(wins, misses, VERBS), VERBS)


def worded(text):
    return tuple(text.split())


def follow(workflow, goal, *menus):
    """Return the action that is taken from each menu in turn."""
    first = Observation("", menus[0], goal=goal)
    values = fill(workflow.wordings[0], split(goal), 1)
    tracker, taken = Tracker(workflow, values, Places(VERBS), {}, first, None), []
    for menu in (*menus[1:], ()):
        taken.append((options := tracker.options()) and options.first)
        tracker.observe(taken[-1] or "wait", Observation("", menu))
    return taken


FIG = course("send a fig to mars", "fly to moon 1, pick fig 1 from moon 1, fly to mars 1, drop fig 1 at mars 1")
NUT = course("send a nut to pluto", "pick nut 2 from venus 1, fly to pluto 3, drop nut 2 at pluto 3")


def test_shared_words_become_slots_and_moves_are_left_out():
    (workflow,) = workflows(FIG, NUT)
    assert (workflow.goals(), workflow.text()) == ("send a {1} to {2}", "pick {1} from, then drop {1} at {2}")


def test_one_win_is_not_kept():
    assert workflows(FIG) == ()


def test_a_word_that_is_shared_by_chance_makes_no_second_workflow():
    chance = course("send a fig to moon", "pick fig 1 from moon 2, fly to moon 1, drop fig 1 at moon 1")
    (workflow,) = workflows(chance, FIG, NUT)
    assert (workflow.steps[0].slots, len(workflow.sources)) == ((slot(0),), 3)


def test_a_move_that_wins_is_a_step():
    (workflow,) = workflows(course("visit mars", "fly to io 1, fly to mars 1"), course("visit io", "fly to io 2"))
    assert workflow.text() == "fly to {1}"


def test_the_second_of_two_is_another_thing_for_the_same_place():
    both = "pick {0} 1 from io 1, drop {0} 1 at {1} 1, pick {0} 2 from io 1, drop {0} 2 at {1} 1"
    wins = [course(f"send two {a} to {b}", both.format(a, b)) for a, b in (("fig", "mars"), ("nut", "pluto"))]
    menus = [
        ("pick yam 1 from io 1",),
        ("drop yam 1 at eris 2",),
        ("pick yam 1 from eris 2", "pick yam 2 from eris 2"),
        ("drop yam 2 at eris 1", "drop yam 2 at eris 2"),
    ]
    assert follow(*workflows(*wins), "send two yam to eris", *menus)[2:] == [menus[2][1], menus[3][1]]


def test_steps_that_are_taken_a_varying_number_of_times_repeat():
    wins = course("gather every fig", "pick fig 1 from io"), course("gather every nut", "pick nut 1, pick nut 2")
    menus = [("pick yam 1",), ("pick yam 1", "pick yam 2"), ("pick yam 3",)]
    assert follow(*workflows(*wins), "gather every yam", *menus) == ["pick yam 1", "pick yam 2", "pick yam 3"]


def test_a_later_step_is_not_taken_before_an_earlier_one():
    assert follow(*workflows(FIG, NUT), "send a yam to eris", ("drop yam 1 at eris 1",)) == [None]


@pytest.mark.parametrize(("misses", "taken"), [([], "rinse yam in tub"), (["rinse pea in tub"], None)])
def test_a_word_of_all_wins_is_needed_once_the_plan_has_failed_without_it(misses, taken):
    wins = course("wash fig", "rinse fig in basin"), course("wash nut", "rinse nut in basin")
    (workflow,) = workflows(*wins, misses=[course("wash pea", miss, 0) for miss in misses])
    assert follow(workflow, "wash yam", ("rinse yam in tub",)) == [taken]


def test_a_plan_that_never_won_again_is_dropped():
    drafts = make_drafts([FIG, NUT], [], VERBS)
    drafts[0].scores["another"] = 0
    assert make_workflows(drafts, VERBS) == ()


def test_of_two_orders_for_one_wording_the_one_that_wins_again_is_kept():
    orders = ("pick {0} from io, ring {1}", "ring {1}, pick {0} from io")
    pairs = (("fig", "bell"), ("nut", "gong"))
    drafts = make_drafts(
        [course(f"hold {a} by {b}", order.format(a, b)) for order in orders for a, b in pairs], [], VERBS
    )
    drafts[0].scores |= {"a": 1, "b": 1}
    drafts[1].scores |= {"a": 1, "b": 0, "c": 0}
    assert [workflow.steps[0].verb for workflow in make_workflows(drafts, VERBS)] == ["pick"]


def test_goal_words_that_vary_and_that_no_step_uses_fit_any_word():
    goal = "please go and get the {} which was last seen near {}"
    wins = course(goal.format("fig", "io"), "pick fig"), course(goal.format("nut", "the sun"), "pick nut")
    assert [workflow.goals() for workflow in workflows(*wins)] == [goal.format("{1}", "{2}")]


def test_short_wordings_that_differ_stay_apart():
    assert generalise(worded("put a {1} in {2}"), worded("put some {1} on {2}"), 2) is None


def test_the_wording_with_more_fixed_words_is_chosen():
    clean = [course(f"send a clean {a} to mars", f"rinse {a} in basin, drop {a} at mars") for a in ("fig", "nut")]
    long = course("send a sea urchin to mars", "pick sea urchin from io, drop sea urchin at mars")
    repertoire = Repertoire(workflows=workflows(FIG, long, *clean), verbs=VERBS, whereabouts={})
    workflow, values = repertoire.choose(Observation(goal="Send a clean yam to Eris!"))
    assert (workflow.steps[0].verb, values[slot(0)]) == ("rinse", ("yam",))


def test_slots_side_by_side_in_a_long_goal_take_bounded_work():
    assert fill((*map(slot, range(12)), "end"), worded("word " * 250), 250) is None


def test_a_verbs_fixed_words_are_those_that_its_actions_share():
    offered = ["set fig 1 in/on shelf 1", "set nut 2 in/on box 1", "lay fig in box", "lay nut on mat", "lay yam on box"]
    verbs = learn_verbs([*offered, "lay pea in tub", "ring bell 1", "ring bell 2", "?"], [])
    assert verbs.frames == {"": (), "set": ("in", "on"), "lay": ("in", "on"), "ring": ()}


def test_a_place_is_not_named_after_the_move_that_led_there():
    assert name_place("You walk north. This is the Hall.\nIt is dark.", "go north") == "this is the hall"


def test_a_goals_plurals_are_read_as_the_actions_have_them():
    verbs = learn_verbs(["pick berry2", "pick box_1", "pick glass 1", "pick fig 1"], [])
    assert verbs.read_goal("Figs, berries, boxes and a glass as gifts") == worded("fig berry box and a glass as gifts")
