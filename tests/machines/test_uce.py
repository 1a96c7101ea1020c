"""Whole UCE runs, with scripted models and the real embedder."""

import json
from collections import Counter
from pathlib import Path

import pytest
from support import LEARNER, RECORDING, episodes, evogate, recorded, rows, scripted, sql, triggers

from evogate import api

# A door opens once it is pulled. Tasks are of two types.
DOORS = (Path(__file__).parent / "scripts/doors.py").read_text()
BLUNDERER = (Path(__file__).parent / "scripts/blunderer.py").read_text()


@pytest.fixture
def doors(tmp_path):
    (tmp_path / "doors.py").write_text(DOORS)

    def run(*parts, **options):
        model = scripted(tmp_path, BLUNDERER, RECORDING, *parts)
        settings = {"explore_steps": 0} | options.pop("settings", {})
        return api.evolve("uce", f"py:{tmp_path}/doors.py:Doors", model, allow_loops=True, settings=settings, **options)

    return run


def evidence(state, run="r1"):
    return [entry.evidence for entry in api.log(run) if entry.source == state]


def memories(state):
    found = sql("SELECT seq, memory FROM transition WHERE source = ?", state)
    return {seq: json.loads(api.stored_text(hash)) for seq, hash in found}


def kinds(result):
    return {table.title for table in result.view}


def test_evaluation_never_moves_fitness_and_collecting_credits_what_was_injected(tmp_path):
    api.evolve("uce", rows(), scripted(tmp_path, LEARNER))
    cleaned = memories("CLEAN_UP")
    evaluated = {seq: memory for seq, memory in (memories("EVALUATE") | memories("TEST")).items() if seq > 1}
    assert len(evaluated) == 4
    for seq, memory in evaluated.items():
        assert any(episode["notes"] for episode in episodes(f"seq = {seq}"))
        assert memory["library"] == cleaned[max(earlier for earlier in cleaned if earlier < seq)]["library"]

    uses, credit = Counter(), Counter()
    for episode in episodes("seq IN (SELECT seq FROM transition WHERE source = 'COLLECT')"):
        uses.update(list(episode["notes"] or ()))
        credit.update(dict.fromkeys(episode["notes"] or (), episode["score"]))
    units = evaluated[max(evaluated)]["library"]["units"]
    assert [(unit["uses"], unit["credit"]) for unit in units] == [(uses[u["id"]], credit[u["id"]]) for u in units]
    assert any(0 < unit["credit"] < unit["uses"] for unit in units)


def test_each_cycle_tries_exactly_what_was_scheduled(tmp_path):
    api.evolve("uce", rows(300), scripted(tmp_path, LEARNER), settings={"budget": 7})
    for schedule, generation in zip(evidence("SCHEDULE"), evidence("GENERATE"), strict=True):
        assert Counter(unit["kind"] for unit in generation["units"]) == +Counter(schedule["shares"])
        assert len(generation["units"]) == 7
        assert (schedule["needs"]["skill"]["material"], schedule["shares"]["skill"]) == (0, 0)
    assert evidence("SCHEDULE")[0]["needs"] != evidence("SCHEDULE")[1]["needs"]


def test_the_library_evolves_through_a_dip_and_its_best_cycle_is_nominated(tmp_path):
    fading = """
    def act(request):
        late = (HERE / "calls.jsonl").read_text().count('"purpose": "act"') > 130
        return reply(request, taught(request) and not late)
    """
    settings = {"agree": False, "stop_when_perfect": False}
    result = api.evolve("uce", rows(), scripted(tmp_path, fading, RECORDING), gate="paper", settings=settings)
    decisions = [entry.trigger for entry in api.log("r1") if entry.source == "EVALUATE"]
    assert decisions == ["start", "best_update", "keep_evolving", "keep_evolving"]
    first = evidence("CLEAN_UP")[0]["units"]
    assert sum(len(table.rows) for table in result.view) == first != evidence("CLEAN_UP")[-1]["units"]
    assert "that of cycle 1" in result.explanation
    assert any(step["weak"] for step in evidence("CLEAN_UP"))


def nominees_calls(folder, tasks):
    """Return the nominee's calls on the last test tasks, each of which both arms play side by side."""
    calls = [call for call in recorded(folder)[-2 * tasks :] if len(call["messages"]) > 2]
    assert len(calls) == tasks
    return calls


def test_with_labels_a_task_is_given_one_case_which_agrees_with_its_rule(tmp_path):
    api.evolve(
        "uce", rows(), scripted(tmp_path, LEARNER, RECORDING), gate="none", settings={"cycles": 1}, full_test=True
    )
    for call in nominees_calls(tmp_path, 60):
        _, case, answer, task = (message["content"] for message in call["messages"])
        rule = task.rpartition("\n\n")[0]
        assert (rule.endswith(f"reply {answer}"), case.startswith(rule)) == (True, True)


def test_all_four_kinds_are_learned_in_an_interactive_environment(doors):
    result = doors()
    assert (result.outcome, result.test.evolved) == ("confirmed", 1)
    assert kinds(result) == {"Memories", "Strategies", "Workflows", "Skills"}
    by_kind = {table.title: table.rows for table in result.view}
    assert {row["content"] for row in by_kind["Workflows"]} == {"pull door > open door"}
    assert {row["type"] for row in by_kind["Workflows"]} == {"oak", "iron"}
    assert {row["type"] for row in by_kind["Skills"]} == {""}


def test_an_instance_specific_fact_is_dropped_with_its_reason(doors, tmp_path):
    writer = """
    _write = write
    def write(request):
        if request["purpose"] == "reshuffle":
            return request["choices"]["Tuesday" in request["messages"][-1]["content"]]
        facts = ["The handle is under the mat.", "A door opens once pulled.", "Doors were locked last Tuesday."]
        fact = facts[(HERE / "calls.jsonl").read_text().count('"fact": {') % 3]
        return json.dumps({"fact": fact}) if "fact" in request["schema"]["properties"] else _write(request)
    """
    settings = {"kinds": "memory", "cycles": 1}
    contexts = {
        mode: doors(writer, gate="none", name=mode, settings=settings | {"reshuffle": mode}).context
        for mode in ("off", "code", "writer")
    }
    found = {mode: [word in text for word in ("mat", "Tuesday", "pulled")] for mode, text in contexts.items()}
    assert found == {"off": [True, True, True], "code": [False, True, True], "writer": [False, False, True]}
    refused = next(iter(evidence("GENERATE", "code")[0]["refused"]))
    (entry,) = api.log("code", about=refused)
    assert entry.summary.endswith("The handle is under the mat. It was refused as true of one layout only.")


@pytest.mark.parametrize("kind", ["memory", "strategy", "workflow", "skill"])
def test_one_kind_alone_is_an_ablation(kind, doors):
    (table,) = doors(gate="none", settings={"kinds": kind, "cycles": 1}).view
    assert table.title.lower().startswith(kind[:5])


def test_without_quoting_no_task_reaches_the_context(doors, tmp_path):
    assert "Workflows:\n- LESSON" in doors(settings={"quote": False}).context
    result = api.evolve("uce", rows(), scripted(tmp_path, LEARNER), settings={"quote": False})
    assert (result.outcome, "parcel" in result.context) == ("confirmed", False)


@pytest.mark.parametrize("heeded", [True, False])
def test_the_writer_sees_the_fittest_and_weakest_units_unless_fitness_is_off(heeded, tmp_path):
    partial = "def act(request): return reply(request, 'reply north' in request['messages'][-1]['content'])"
    own = "def embed(texts): return [[text.endswith(str(n)) for n in range(10)] for text in texts]"
    model = scripted(tmp_path, partial, own, RECORDING)
    api.evolve("uce", rows(300), model, embedder=model.replace(":model", ":embed"), settings={"fitness": heeded})
    prompts = [call["messages"][0]["content"] for call in recorded(tmp_path) if call["purpose"] == "rewrite"]
    guided = [text.splitlines()[1:] for text in prompts if "An earlier one" in text]
    assert bool(guided) == heeded == any(step["weak"] for step in evidence("CLEAN_UP"))
    assert not heeded or [line.endswith("reply north") for line in guided[0]] == [True, False]


@pytest.mark.parametrize(
    "disguise",
    [str, str.upper, lambda label: f"queue-{sum(map(ord, label))}", lambda label: label.endswith("st") or label[0]],
)
def test_no_held_out_label_leaks_through_a_type(disguise, tmp_path):
    """The agent obeys its note, and nothing in an input tells its label. Only a leak could make it right."""
    obedient = """
    def act(request):
        note = request["messages"][-1]["content"].rpartition("\\n\\n")[0]
        return note.split()[-1] if note else "north"

    def embed(texts):
        return [[1]] * len(texts)
    """
    model = scripted(tmp_path, obedient)
    options = {"embedder": model.replace(":model", ":embed"), "gate": "none"}
    plain = api.evolve("uce", rows(), model, **options)
    typed = api.evolve("uce", [row | {"type": str(disguise(row["answer"]))} for row in rows()], model, **options)
    assert typed.test.evolved == plain.test.evolved == pytest.approx(0.25, abs=0.03)


def test_a_type_that_tells_no_answer_steers_retrieval(tmp_path):
    tasks = [row | {"type": ("web", "mail", "phone")[number % 3]} for number, row in enumerate(rows(240))]
    result = api.evolve("uce", tasks, scripted(tmp_path, LEARNER), settings={"type_boost": 1})
    types = {row["id"]: row["type"] for table in result.view for row in table.rows}
    tested = [episode for episode in episodes(f"seq = {result.transitions}") if episode["notes"]]
    assert {types[next(iter(episode["notes"]))] == episode["type"] for episode in tested} == {True}


def test_the_ledger_tells_a_units_whole_story(tmp_path):
    result = api.evolve("uce", rows(), scripted(tmp_path, LEARNER), gate="none")
    unit = max((row for table in result.view for row in table.rows), key=lambda row: row["uses"])
    story = api.log("r1", about=unit["id"])
    assert story[0].source == "GENERATE"
    key, seq = story[0].summary.split("episodes ")[1].replace(":", ",").split(",")[0].split(" of step ")
    assert len(episodes(f"seq = {seq} AND key = '{key}'")) == 1
    moves = [entry.summary for entry in story if entry.source == "COLLECT"]
    assert "It was given to t" in moves[0]
    assert "from 0.50 to" in moves[0]
    assert f"to {unit['fitness']:.2f}, by" in moves[-1]
    pruned, reason = next(pair for step in evidence("CLEAN_UP") for pair in step["redundant"].items())
    assert api.log("r1", about=pruned)[-1].summary == f"It was pruned: {reason}."
    assert evogate("log", "r1", "--about", "u9999").returncode == 2
    shown = evogate("show", "r1").stdout
    assert all(f"\n{row['id']} " in shown for table in result.view for row in table.rows)
    assert "FITNESS  USES" in shown


@pytest.mark.parametrize("place", ["task", "system"])
def test_export_gives_the_very_prompt_that_a_task_was_tested_with(place, tmp_path):
    api.evolve("uce", rows(), scripted(tmp_path, LEARNER, RECORDING), settings={"place": place})
    assert api.export("r1").messages is None
    for call in nominees_calls(tmp_path, 3):
        assert api.export("r1", input=call["messages"][-1]["content"].splitlines()[-1]).messages == call["messages"]
        assert ("LESSON" in call["messages"][0]["content"]) == (place == "system")


def test_a_small_window_is_never_passed(tmp_path):
    api.evolve("uce", rows(), scripted(tmp_path, LEARNER, RECORDING), window=130)
    sizes = sql("SELECT prompt_tokens FROM call WHERE key GLOB '*/t*'")
    assert min(sizes) < max(sizes) <= (130 - 21,)


def test_an_agent_that_never_scores_gives_no_library_and_says_so(doors):
    result = doors("def act(request): return 'wait here'")
    assert (result.outcome, result.view) == ("empty", [])
    assert triggers(api.log("r1")).count("discard") == 3
    assert "No episode could give a unit" in result.explanation
    assert evidence("COLLECT")[0]["explored"]


def test_duplicates_give_one_unit_and_never_practise_on_each_other(tmp_path):
    api.evolve("uce", rows(60) * 3, scripted(tmp_path, LEARNER, RECORDING))
    assert not [fault for step in evidence("GENERATE") for fault in step["refused"].values()]
    asked = [[m["content"].splitlines()[-1] for m in call["messages"][1::2]] for call in recorded(tmp_path)]
    assert all(inputs[-1] not in inputs[:-1] for inputs in asked)


def test_skipping_a_task_that_the_embedder_rejects_takes_its_units_out(tmp_path):
    picky = "def embed(texts): return [[1 / ((HERE / 'bad').read_text() not in text), len(text)] for text in texts]"
    model = scripted(tmp_path, LEARNER, picky)
    options = {"embedder": model.replace(":model", ":embed"), "gate": "none"}
    (tmp_path / "bad").write_text("never")
    api.evolve("uce", rows(), model, **options)
    unit = evidence("GENERATE")[0]["units"][0]
    (tmp_path / "bad").write_text(unit["condition"][0])
    with pytest.raises(api.Paused):
        api.evolve("uce", rows(), model, **options)
    assert unit["condition"][0] not in api.resume(skip=[unit["sources"][0]["task"]]).context
