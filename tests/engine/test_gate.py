from dataclasses import replace

import pytest
from scipy import stats
from support import COIN, LEARNER, rows, scripted, triggers

from evogate import api
from evogate.engine import selection
from evogate.engine.machine import Edge
from evogate.engine.runtime.chart import Chart
from evogate.engine.selection import Validation
from evogate.machines.rsea.machine import RSEA, State

QUICK = {"lessons": 1, "rollout": 4}


def test_a_useless_context_is_handed_out_in_at_most_one_run_in_twenty_and_by_the_papers_gate_in_most(tmp_path):
    def run(seed, gate="confirm"):
        """A ledger each, or the worn test tasks would make the gate stricter than it is by default."""
        options = {"db": f"{gate}{seed}.db", "seed": seed, "gate": gate, "split": (4, 20, 60), "settings": QUICK}
        return api.evolve("rsea", rows(84), model, **options)

    model = scripted(tmp_path, COIN)
    results = [run(seed) for seed in range(200)]
    confirmed, nominated = [result.context != "" for result in results], [r.test.p is not None for r in results]
    assert [run(seed, "paper").context != "" for seed in range(10)] == nominated[:10]
    print(f"Of 200 runs, confirm handed out a context in {sum(confirmed)}, and paper would in {sum(nominated)}")
    assert sum(confirmed) <= 10 < 100 < sum(nominated)


def test_a_true_gain_is_confirmed_with_its_evidence(tmp_path):
    result = api.evolve("rsea", rows(), scripted(tmp_path, LEARNER), full_test=True)
    assert (result.outcome, result.status) == ("confirmed", "finished")
    assert "LESSON" in result.context

    last = api.log("r1")[-1]
    empty, nominee = last.evidence["empty"], last.evidence["nominee"]
    assert last.trigger == "confirm"
    assert len(empty) == result.test.tasks == 60
    wins, losses = sum(nominee[id] > empty[id] for id in empty), sum(nominee[id] < empty[id] for id in empty)
    assert result.test.p == pytest.approx(stats.binomtest(wins, wins + losses, alternative="greater").pvalue)
    assert result.test.evolved == pytest.approx(sum(nominee.values()) / 60)


def test_a_harmful_context_is_rejected_and_nothing_is_tested(tmp_path):
    model = scripted(tmp_path, "def act(request): return reply(request, not taught(request))")
    result = api.evolve("rsea", rows(), model, settings={"stop_when_perfect": False})
    assert (result.outcome, result.context) == ("empty", "")
    assert (result.test.empty, result.test.evolved, result.test.p) == (1.0, None, None)
    assert triggers(api.log("r1")).count("reject") == 3
    assert triggers(api.log("r1"))[-1] == "revert_to_empty"
    with pytest.raises(api.InputError, match="no nominee"):
        api.export("r1", nominee=True)


def test_a_tie_moves_working_and_never_best(tmp_path):
    result = api.evolve(
        "rsea", rows(), scripted(tmp_path, "def act(request): return reply(request, number(request) % 3)")
    )
    log = api.log("r1")
    assert triggers(log).count("lateral_accept") == 3
    assert len({entry.evidence["context"] for entry in log if entry.source == "ROLLOUT"}) == 3
    assert result.outcome == "empty"


OVERFITTER = """
def act(request):
    return reply(request, taught(request) and number(request) < 40)
"""


def declared():
    return [row | {"split": "evolve" if n < 20 else "validate" if n < 40 else "test"} for n, row in enumerate(rows(80))]


def test_a_nominee_that_fails_on_test_is_kept_back_but_can_be_asked_for(tmp_path):
    result = api.evolve("rsea", declared(), scripted(tmp_path, OVERFITTER))
    assert (result.outcome, result.context, result.test.p) == ("empty", "", 1.0)
    assert "LESSON" not in str(api.export("r1"))
    asked = api.export("r1", nominee=True)
    assert asked.outcome == "unconfirmed"
    assert "LESSON" in asked.context


def test_the_papers_gate_hands_it_out_unconfirmed_and_still_measures(tmp_path):
    result = api.evolve("rsea", declared(), scripted(tmp_path, OVERFITTER), gate="paper")
    assert (result.outcome, result.test.evolved) == ("unconfirmed", 0.0)
    assert "LESSON" in result.context


def test_without_a_gate_the_last_candidate_is_handed_out_however_bad(tmp_path):
    model = scripted(tmp_path, "def act(request): return reply(request, not taught(request))")
    result = api.evolve("rsea", rows(), model, gate="none")
    last = [entry for entry in api.log("r1") if entry.trigger == "propose"][-1]
    assert (result.outcome, result.test.empty, result.test.evolved) == ("unconfirmed", 1.0, 0.0)
    assert result.context.startswith(last.evidence["candidate"]["text"])


def test_test_tasks_wear_out_with_each_different_nominee(tmp_path):
    model = scripted(tmp_path, LEARNER)
    alphas = [api.evolve("rsea", rows(), model, seed=seed).test.alpha for seed in (0, 0, 1, 2)]
    assert alphas == [0.05, 0.05, 0.05 / 2, 0.05 / 6]
    assert "3 different nominees" in api.show("r4").explanation
    assert api.evolve("rsea", rows(240)[120:], model).test.alpha == 0.05


def test_the_same_nominee_under_another_seed_is_another_try(tmp_path):
    model = scripted(tmp_path, LEARNER, """def write(request): return '{"strategy": "LESSON"}'""")
    results = [api.evolve("rsea", rows(), model, seed=seed, settings={"layers": "strategy"}) for seed in (0, 1)]
    assert [(result.context, result.test.alpha) for result in results] == [("LESSON", 0.05), ("LESSON", 0.025)]


def test_worn_test_tasks_refuse_what_fresh_ones_confirm(tmp_path):
    five_wins = "def act(request): return reply(request, taught(request) and number(request) < 45)"
    model = scripted(tmp_path, five_wins)
    assert [api.evolve("rsea", declared(), model, seed=seed).outcome for seed in (0, 1)] == ["confirmed", "empty"]


def test_stopping_validation_early_saves_calls_and_changes_no_decision(tmp_path, monkeypatch):
    model = scripted(tmp_path, COIN)

    def study(db):
        results = [api.evolve("rsea", rows(), model, db=db, seed=seed, split=(8, 60, 10)) for seed in range(8)]
        return [triggers(api.log(result.run, db=db)) for result in results], sum(result.calls for result in results)

    early, fewer_calls = study("early.db")
    monkeypatch.setattr(selection, "SMALLEST_ROUND", 10**6)
    whole, calls = study("whole.db")
    assert early == whole
    assert fewer_calls < calls


@pytest.mark.parametrize(
    ("candidate", "trigger"), [((0.1, 0.2), "lateral_accept"), ((0.2, 0.2), "best_update"), ((0.1, 0.1), "reject")]
)
def test_guards_compare_exactly(candidate, trigger):
    rival = {"a": 0.3, "b": 0.0}
    scores = dict(zip("ab", candidate, strict=True))
    evidence = Validation(split="validate", gated=True, context="c", candidate=scores, working=rival, best=rival)
    assert Chart(RSEA).follow(State.VALIDATE, evidence).trigger == trigger


def test_a_machine_with_a_dead_end_is_refused():
    edges = [edge for edge in RSEA.edges if (edge.source, edge.trigger) != (State.REWRITE, "discard")]
    with pytest.raises(ValueError, match="without a guard from REWRITE"):
        Chart(replace(RSEA, edges=edges))
    with pytest.raises(ValueError, match="one trigger twice"):
        Chart(replace(RSEA, edges=[*RSEA.edges, Edge("start", State.BASELINE, State.NEXT)]))
