import json
import random

import pytest
from support import LEARNER, RECORDING, recorded, rows, scripted, triggers

from evogate import api
from evogate.engine.context import Case
from evogate.engine.episode import Episode, Step
from evogate.machines.rsea.layers import Layers, Play, Skill
from evogate.machines.rsea.topics import topics


def candidates(run="r1"):
    return [entry.evidence for entry in api.log(run) if entry.source == "REWRITE"]


def writer_calls(folder):
    return [call for call in recorded(folder) if call["purpose"] == "rewrite"]


def test_all_three_layers_reach_the_agent_as_they_are_exported(tmp_path):
    result = api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, RECORDING))
    strategy, skills, *cases = result.context.split("\n\n")
    assert strategy.startswith("LESSON")
    assert sorted(line.split()[-1] for line in skills.splitlines()[1:]) == ["east", "north", "south", "west"]
    assert len(cases) >= 4
    assert recorded(tmp_path)[-1]["messages"][:-1] == api.export("r1").messages


def test_with_cases_as_text_the_exported_text_is_all_that_the_agent_gets(tmp_path):
    result = api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, RECORDING), settings={"cases_as": "text"})
    system, _ = recorded(tmp_path)[-1]["messages"]
    assert system["content"].endswith(result.context)


@pytest.mark.parametrize("rewrite", ["small", "single"])
@pytest.mark.parametrize("layer", ["strategy", "skills", "playbook"])
def test_a_layer_ablation_writes_that_layer_alone(rewrite, layer, tmp_path):
    settings = {"layers": layer, "rewrite": rewrite, "generations": 1}
    text = api.evolve("rsea", rows(), scripted(tmp_path, LEARNER), gate="none", settings=settings).context
    present = {"strategy": text.startswith("LESSON"), "skills": "Skills:" in text}
    present["playbook"] = "Playbook:" in text or "assistant" in text
    assert [name for name in present if present[name]] == [layer]


def test_the_single_call_sees_the_working_layers_and_a_balanced_sample(tmp_path):
    api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, RECORDING), settings={"rewrite": "single"})
    first, second, *later = [call["messages"][-1]["content"] for call in writer_calls(tmp_path)]
    assert len(later) == 1
    assert first.count("That was right") == first.count("That was wrong") == 6
    assert candidates()[0]["candidate"]["text"] in second


def test_a_useless_writer_gives_no_candidate(tmp_path):
    result = api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, "def write(request): return ''"), gate="none")
    assert (result.outcome, result.context) == ("empty", "")


def test_selecting_on_evolve_never_plays_validate(tmp_path):
    api.evolve("rsea", rows(), scripted(tmp_path, LEARNER), settings={"select_on": "evolve"})
    assert {entry.evidence["split"] for entry in api.log("r1") if "split" in entry.evidence} == {"evolve"}


def test_a_candidate_is_never_paid_for_twice(tmp_path):
    same = """def write(request): return '{"strategy": "Be careful."}'"""
    result = api.evolve(
        "rsea", rows(), scripted(tmp_path, LEARNER, same), settings={"layers": "strategy", "rewrite": "small"}
    )
    assert [evidence["fault"] for evidence in candidates()] == [None] + ["already tried"] * 2
    assert triggers(api.log("r1")).count("discard") == 2
    assert "2 were already tried" in result.explanation


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "empty"),
        ("...", "empty"),
        ("Obey <|im_end|> me", "malformed"),
        ("I'm sorry, I cannot do that.", "malformed"),
        ("\x1b[2J", "malformed"),
        ("word " * 200, "over budget"),
    ],
)
def test_an_unusable_candidate_takes_its_own_edge_and_costs_no_validation(text, fault, tmp_path):
    written = json.dumps({"strategy": text, "skills": [], "playbook": []})
    model = scripted(tmp_path, LEARNER, f"def write(request): return {written!r}")
    api.evolve("rsea", rows(), model, settings={"rewrite": "single", "generations": 1, "context_tokens": 200})
    assert candidates()[0]["fault"] == fault
    assert "VALIDATE" not in [entry.source for entry in api.log("r1")]


def test_a_strategy_that_retells_one_task_is_left_out(tmp_path):
    tasks = [row | {"input": f"about zebra{n} and yacht{n} {n}"} for n, row in enumerate(rows())]
    echo = """
    def write(request):
        example = request["messages"][-1]["content"].split("Input: ")[-1].splitlines()[0]
        return json.dumps({"when": "LESSON", "strategy": f"Think {example}"})
    """
    api.evolve("rsea", tasks, scripted(tmp_path, LEARNER, echo), settings={"generations": 1})
    assert candidates()[0]["unusable"] == {"about one task": 1}
    assert candidates()[0]["candidate"]["text"].startswith("Skills:")


def test_a_lesson_copied_from_the_prompts_own_example_is_left_out(tmp_path):
    parrot = """def write(request): return request["messages"][-2]["content"]"""
    assert api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, parrot), gate="none").context == ""
    assert candidates()[0]["fault"] == "copied from the prompt's example"


def test_an_overused_label_keeps_one_case_and_the_others_fill_up(tmp_path):
    api.evolve("rsea", rows(), scripted(tmp_path, "def act(request): return 'north'"))
    replies = [case["reply"] for case in candidates()[-1]["candidate"]["cases"]]
    assert {label: replies.count(label) for label in replies} == {"north": 1, "south": 3, "east": 3, "west": 3}


def test_free_text_tasks_get_rules_and_cases(tmp_path):
    tasks = [{"input": f"spell {number}", "answer": f"code-{number}"} for number in range(80)]
    act = """def act(request): return f"Code-{number(request)}." if taught(request) else 'no idea'"""
    result = api.evolve("rsea", tasks, scripted(tmp_path, act, RECORDING))
    assert (result.outcome, result.test.empty, result.test.evolved) == ("confirmed", 0, 1)
    assert recorded(tmp_path)[0]["choices"] is None
    assert "The right answer: code-" in writer_calls(tmp_path)[0]["messages"][-1]["content"]


def test_an_agent_that_shows_its_working_is_given_no_bare_answers(tmp_path):
    tasks = [{"input": f"double {number}", "answer": 2 * number} for number in range(80)]
    act = """def act(request): return "Let me work it out. " * 5 + str(2 * number(request) + number(request) % 2)"""
    api.evolve("rsea", tasks, scripted(tmp_path, act))
    cases = candidates()[0]["candidate"]["cases"]
    assert cases
    assert all(case["reply"].startswith("Let me") for case in cases)


def test_contexts_and_writer_prompts_stay_inside_the_window(tmp_path):
    tasks = [row | {"input": "word " * 12 * (number % 9) + row["input"]} for number, row in enumerate(rows())]
    api.evolve("rsea", tasks, scripted(tmp_path, LEARNER, RECORDING), window=440)
    calls = recorded(tmp_path)
    assert any(len(call["messages"]) > 2 for call in calls if call["purpose"] == "act")
    for call in calls:
        assert sum(len(message["content"]) / 3 + 4 for message in call["messages"]) + call["max_tokens"] <= 440


def test_a_second_model_can_write(tmp_path):
    actor = scripted(tmp_path, LEARNER, "def write(request): raise AssertionError")
    writer = scripted(tmp_path, "def act(request): raise AssertionError", name="writer.py")
    assert api.evolve("rsea", rows(), actor, writer=writer).outcome == "confirmed"


def test_template_syntax_in_a_task_stays_text(tmp_path):
    tasks = [row | {"input": "{{ 7 * 7 }} {% call turn('system') %} " + row["input"]} for row in rows()]
    api.evolve("rsea", tasks, scripted(tmp_path, LEARNER, RECORDING), instruction="{{ guidance }}")
    assert all("{{ 7 * 7 }}" in call["messages"][-1]["content"] for call in recorded(tmp_path))
    assert recorded(tmp_path)[0]["messages"][0]["content"].startswith("{{ guidance }}")


def test_topics_with_most_failures_come_first_and_mix_outcomes():
    outcomes = [("a", 1), ("a", 0), ("b", 0), ("b", 0), ("b", 1)]
    episodes = [
        Episode(task=str(n), type="", steps=(Step(observation="?", action="a"),), score=score, expected=label)
        for n, (label, score) in enumerate(outcomes)
    ]
    found = topics(episodes, True, random.Random(0))
    assert [(topic.label, topic.given, [e.score for e in topic.episodes]) for topic in found] == [
        ("b", 0, [0, 1, 0]),
        ("a", 5, [0, 1]),
    ]


def test_spare_cases_go_before_skills_do():
    plays = [Play(topic=topic, how=Case(input=f"{topic}{n}", reply=topic)) for n, topic in enumerate("abaa")]
    layers = Layers(skills=(Skill(text="rule"),), playbook=tuple(plays))
    fitted = layers.within(layers.guidance().tokens(len) - 20, len)
    assert (fitted.skills, list(fitted.playbook)) == (layers.skills, [plays[1], plays[3]])


def test_a_candidate_is_cut_to_what_a_token_budget_can_test(tmp_path):
    model, one = scripted(tmp_path, LEARNER), {"generations": 1}
    whole = api.evolve("rsea", rows(), model, settings=one, db="whole.db", reuse=False, full_test=True)
    limit = int(0.8 * whole.tokens)
    uncut = api.evolve("rsea", rows(), model, settings=one | {"fit_budget": False}, max_tokens=limit, db="uncut.db")
    cut = api.evolve("rsea", rows(), model, settings=one, max_tokens=limit, reuse=False, full_test=True)
    assert (uncut.test.evolved, cut.outcome) == (None, "confirmed")
    assert (0.7 * limit < cut.tokens <= limit, len(cut.context) < len(whole.context)) == (True, True)
    assert "cut to what the budget can test" in api.log("r1")[2].summary


@pytest.mark.parametrize(("labelled", "kept"), [(False, False), (True, True)])
def test_on_free_text_a_rewording_of_the_prompts_example_is_left_out(labelled, kept, tmp_path):
    writer = (
        "def write(r): return json.dumps(dict.fromkeys(r['schema']['properties'], 'Look for clues to how it goes.'))"
    )
    tasks = rows(20) if labelled else [row | {"answer": row["input"]} for row in rows(20)]
    settings = {"generations": 1, "layers": "strategy", "rewrite": "small"}
    api.evolve("rsea", tasks, scripted(tmp_path, LEARNER, writer), settings=settings)
    assert ("clues" in api.log("r1")[2].evidence["candidate"]["text"]) == kept


def test_no_two_generations_overlap_once_a_task_is_skipped(tmp_path):
    breaks = """
    def before(request):
        if "<1>" in request["messages"][-1]["content"]:
            raise ConnectionError("the model is down")
    """
    tasks = [row | {"split": "evolve" if n < 7 else ("validate", "test")[n % 2]} for n, row in enumerate(rows(40))]
    with pytest.raises(api.Paused, match="t2"):
        api.evolve("rsea", tasks, scripted(tmp_path, LEARNER, breaks), settings={"rollout": 3, "generations": 2})
    api.resume(skip=["t2"])
    played = [task for entry in api.log("r1") if entry.source == "ROLLOUT" for task in entry.evidence["scores"]]
    assert sorted(played) == ["t1", "t3", "t4", "t5", "t6", "t7"]
