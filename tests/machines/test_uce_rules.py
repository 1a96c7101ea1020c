"""UCE's mathematics and its retrieval, against values worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evogate.engine.context import Case, Opening
from evogate.engine.episode import Episode, Step
from evogate.engine.writer import Fault
from evogate.machines.uce import cleanup
from evogate.machines.uce.library import Library, Retrieval
from evogate.machines.uce.reshuffle import layout_fault
from evogate.machines.uce.scheduling import Need, allot, need
from evogate.machines.uce.settings import Settings
from evogate.machines.uce.units import Kind, Source, Unit, fitness

MEMORY, STRATEGY, WORKFLOW, SKILL = Kind


def embed(texts):
    """A text ends in an angle, in degrees."""
    angles = np.radians([float(text.split()[-1]) for text in texts])
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


def unit(id, angle=0, kind=STRATEGY, score=1, **fields):
    content = {} if "cases" in fields else {"text": f"{id} {angle}"}
    sources = (Source(task=f"from {id}", seq=1, key="", score=score),)
    return Unit(**{"id": id, "kind": kind, "condition": (str(angle),), "sources": sources} | content | fields)


def quoted(id, angle, kind=WORKFLOW, **fields):
    return unit(id, angle, kind, cases=(Case(input=id, reply=str(angle)),), **fields)


def session(units, input="0", type="", task="t", practising=False, **changes):
    stated = {"limits": dict.fromkeys(Kind, 2), "margin": 1, "type_boost": 0.2, "fitness_weight": 0.3}
    retrieval = Retrieval(**stated | {"tokens": 100, "beside_task": False} | changes)
    library = Library(units=units, retrieval=retrieval, practising=practising)
    return library.opener(embed)(Opening(task, input, type, 0, len))


def needs(*pairs):
    return {
        kind: Need(uncovered=0, fitness=0, weight=weight, material=material)
        for kind, (weight, material) in zip(Kind, pairs, strict=True)
    }


def test_fitness_is_laplaces_rule():
    assert [fitness(0, 0), fitness(3, 3), fitness(0, 5), fitness(1.5, 2)] == [1 / 2, 4 / 5, 1 / 7, 5 / 8]


def test_a_kinds_weight_is_its_uncovered_share_plus_its_lack_of_fitness():
    units = [unit("a", topics=("x",), uses=2, credit=2), unit("b", topics=("x", "gone"), uses=2, credit=1)]
    weights = [
        need(units, "wxyz", 9, heed_fitness=heed, uniform=uniform).weight
        for heed, uniform in [(True, False), (False, False), (True, True)]
    ]
    assert weights == [3 / 4 + 1 - (3 / 4 + 1 / 2) / 2, 3 / 4 + 1 / 2, 1]


def test_the_budget_is_split_by_largest_remainder():
    # The quotas are 6, 3.2, 1.8 and 1. Without the first kind's last four, they are 5.33, 3 and 1.67.
    assert list(allot(12, needs((1.5, 99), (0.8, 99), (0.45, 99), (0.25, 99))).values()) == [6, 3, 2, 1]
    assert list(allot(12, needs((1.5, 2), (0.8, 99), (0.45, 99), (0.25, 99))).values()) == [2, 5, 3, 2]
    assert list(allot(1, needs((0.3, 5), (0.4, 5), (2, 0), (0.35, 5))).values()) == [0, 1, 0, 0]


@given(st.integers(1, 60), st.lists(st.tuples(st.floats(0, 2), st.integers(0, 40)), min_size=4, max_size=4))
def test_the_schedule_spends_exactly_its_budget_and_favours_the_weakest_kind(budget, pairs):
    wanted = needs(*pairs)
    shares = allot(budget, wanted)
    assert sum(shares.values()) == min(budget, sum(material for _, material in pairs))
    for kind, share in shares.items():
        assert 0 <= share <= wanted[kind].material
        stronger = [shares[other] for other in Kind if wanted[other].weight < wanted[kind].weight - 0.001]
        assert share == wanted[kind].material or share >= max(stronger, default=0)


def test_retrieval_adds_similarity_type_and_fitness_and_keeps_each_kinds_limit():
    units = [
        unit("near", 0),
        unit("typed", 60, type="wash"),
        unit("fit", 30, uses=8, credit=8),
        unit("fact", 90, MEMORY),
    ]
    limits = dict.fromkeys(Kind, 3)
    scores = {"near": 1 + 0.15, "fit": 0.866 + 0.27, "typed": 0.5 + 0.2 + 0.15, "fact": 0.15}
    assert session(units, type="wash", limits=limits).notes() == pytest.approx(scores, abs=1e-3)
    assert session(units, type="dry", limits=limits).notes()["typed"] == pytest.approx(0.65)
    assert session(units, "20").guidance(None).text == "Memories:\n- fact 90\n\nStrategies:\n- fit 30\n- near 0"


def test_a_condition_of_several_texts_is_their_mean():
    assert session([unit("u", condition=("0", "90"))], "45", fitness_weight=0).notes() == {"u": 1}


def test_the_nearest_case_stands_last_and_far_ones_are_left_out():
    units = [quoted("far", 40), quoted("best", 0, MEMORY), quoted("close", 20)]
    assert [case.input for case in session(units, margin=0.1).guidance(None).cases] == ["close", "best"]


def test_beside_the_task_each_case_shows_the_note_that_it_would_get():
    units = [unit("left", 0), unit("right", 90), quoted("case", 80)]
    guidance = session(units, beside_task=True, limits=dict.fromkeys(Kind, 1)).guidance(None)
    assert (guidance.text, guidance.note) == ("", "Strategies:\n- left 0")
    assert guidance.cases[0].input == "Strategies:\n- right 90\n\ncase"


def test_only_units_that_fit_are_given_and_credited():
    units = [unit("long", 0, tokens=90), unit("longer", 10, MEMORY, tokens=20), unit("short", 50, tokens=10)]
    opened = session(units)
    assert list(opened.notes()) == ["long", "short"]
    assert opened.guidance(22).text == "Strategies:\n- long 0"
    assert list(opened.notes()) == ["long"]


def test_an_evolve_task_never_practises_on_its_own_unit():
    units = [quoted("own", 0), quoted("other", 10)]
    assert list(session(units, task="from own", practising=True).notes()) == ["other"]
    assert list(session(units, task="from own").notes()) == ["own", "other"]


def test_a_weak_unit_goes_once_it_has_been_tried_enough_unless_it_beats_the_start():
    units = [unit("untried", uses=4), unit("weak", uses=5, credit=1), unit("fair", uses=5, credit=2)]
    assert cleanup.weak(units, Settings(), 0.4) == {"weak": "its fitness is 0.29 after 5 uses"}
    assert cleanup.weak(units, Settings(), 0.1) == cleanup.weak(units, Settings(fitness=False), 0.4) == {}


def test_of_two_like_units_of_a_kind_the_fitter_stays():
    units = [unit("old", 0), unit("fitter", 20, uses=1, credit=1), unit("apart", 50), unit("fact", 0, MEMORY)]
    units += [unit("other label", 0, topics=("x",)), quoted("a", 0), quoted("b", 1), quoted("c", 2)]
    assert cleanup.redundant(units, Settings(), embed) == {
        "old": "it is like fitter (cosine 0.94)",
        "c": "it is like a (cosine 1.00)",
    }
    assert "fitter" in cleanup.redundant(units, Settings(fitness=False), embed)


def test_half_a_workflow_yields_to_a_whole_one():
    units = [quoted("half", 0, score=0.5, uses=9, credit=9), quoted("whole", 90)]
    assert cleanup.redundant(units, Settings(), embed) == {"half": "whole comes from a better episode"}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("The potato is on countertop 1.", Fault.LAYOUT),
        ("Keys are usually found under the mat.", Fault.LAYOUT),
        ("If you need to cool something, go to Fridge 2.", Fault.LAYOUT),
        ("Carry the potato to the microwave.", Fault.SPECIFIC),
        ("An apple must be cooled first.", Fault.SPECIFIC),
        ("The fridge cools while closed.", None),
        ("If the thing is in the fridge, open it first.", None),
        ("A fridge needs 2 steps, and only 1 thing can be held.", None),
    ],
)
def test_the_reshuffle_test_drops_a_layout_and_keeps_a_mechanism(text, fault):
    scenes = [
        "A potato, a microwave and fridge 2.",
        "An apple and fridge 1.",
        *(f"{n} mugs and fridge 1." for n in range(6)),
    ]
    episodes = [
        Episode(task=scene, type="", steps=(Step(observation=scene, action="open it"),), score=1) for scene in scenes
    ]
    assert layout_fault(text, episodes, "", interactive=True) == fault
