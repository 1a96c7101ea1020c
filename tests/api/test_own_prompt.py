"""Starting from the user's prompt, shortening it, and comparing models."""

import json
import re
from pathlib import Path

import pytest
from support import LABELS, LEARNER, cli, rows, scripted, write_csv

from evogate import api

FILLER = "\n\n".join(f"Our shop opened in year {n}. We are proud of shelf {n}." for n in range(12))
PROMPT = (
    f"{FILLER}\n\nThe RULE is to count by fours. Be kind.\n\n{FILLER}\n\nSort this: {{{{ input }}}}\nFor {{brand}}."
)


def obeying(word, calls=None, written="LESSON"):
    def model(request):
        if calls is not None:
            calls.append(request)
        if request["purpose"] != "act":
            return json.dumps(dict.fromkeys(request["schema"]["properties"], written))
        number = int(re.findall(r"is number (\d+)", request["messages"][-1]["content"])[0])
        return LABELS[number % 4] if word in json.dumps(request["messages"]) else LABELS[0]

    return model


@pytest.fixture(autouse=True)
def prompt(tmp_path):
    (tmp_path / "prompt.txt").write_text(PROMPT)


def test_a_prompt_without_placeholders_is_the_system_message():
    Path("plain.txt").write_text('Sort it as {"json": 1}.\r\n')
    api.evolve("static", rows(), obeying("RULE", calls := []), prompt="plain.txt")
    assert calls[0]["messages"][0]["content"].startswith('Sort it as {"json": 1}.\nReply with exactly one')


def test_the_test_is_against_the_prompt():
    result = api.evolve("rsea", rows(), obeying("RULE"), prompt="prompt.txt")
    assert (result.outcome, result.test.empty, result.context) == ("empty", 1, PROMPT)


@pytest.mark.parametrize("method", ["rsea", "gepa", "uce"])
def test_placeholders_survive_and_the_export_is_what_was_tested(method):
    result = api.evolve(method, rows(), obeying("LESSON", calls := []), prompt="prompt.txt")
    assert (result.outcome, "Sort this: {{ input }}\nFor {brand}." in result.context) == ("confirmed", True)
    assert (FILLER in result.context) == (method != "gepa")
    tested = next(call["messages"] for call in reversed(calls) if "LESSON" in json.dumps(call))
    input = re.search(r"Sort this: (.*)", tested[-1]["content"])[1]
    assert api.export("r1").render(input) == tested


def test_placeholders_choose_the_columns_and_never_the_answer():
    Path("two.txt").write_text("From {Sender}: {text}\nAnswer: {answer}")
    tasks = [{"sender": "{text}", "text": row["input"], "answer": row["answer"]} for row in rows()]
    api.evolve("static", tasks, model := obeying("RULE", calls := []), prompt="two.txt")
    api.ask("r1", {"sender": "Ann", "text": "it is number 1"}, model=model)
    assert re.fullmatch(r"From \{text\}: parcel .*\nAnswer: \{answer\}", calls[0]["messages"][-1]["content"])
    assert calls[-1]["messages"][-1]["content"] == "From Ann: it is number 1\nAnswer: {answer}"


def test_eval_and_a_further_run_keep_the_prompt():
    model = obeying("LESSON")
    api.evolve("rsea", rows(), model, prompt="prompt.txt")
    later = [api.evaluate("r1", rows(300)[120:]), api.evolve("rsea", rows(300), model, start="r1")]
    assert [result.config.prompt for result in later] == [PROMPT] * 2


def test_an_own_agent_gets_the_prompt_as_its_context():
    contexts = set()
    api.evolve(
        "static", rows(), obeying(""), agent=lambda task: contexts.add(task["context"]) or "north", prompt="prompt.txt"
    )
    assert contexts == {PROMPT}


@pytest.mark.parametrize("method", ["auto", "gepa"])
def test_a_margin_finds_the_part_that_holds_the_score(method):
    result = api.evolve(method, rows(200), obeying("RULE"), prompt="prompt.txt", margin=5)
    assert (result.outcome, result.test.evolved, result.test.margin) == ("confirmed", 1, 0.05)
    assert ("RULE" in result.context, "{{ input }}" in result.context, len(result.context) < 200) == (True, True, True)
    assert f"saves {result.test.tokens.saved} tokens for each call" in result.explanation


def test_a_rewording_that_holds_the_score_is_taken():
    result = api.evolve("auto", rows(200), obeying("RULE", written="RULE"), prompt="prompt.txt", margin=5)
    assert result.context == "RULE\nSort this: {{ input }}\nFor {brand}."


def test_a_prompt_that_is_needed_whole_stays():
    result = api.evolve("auto", rows(200), obeying(json.dumps(PROMPT[:-40])[1:-1]), prompt="prompt.txt", margin=5)
    assert (result.outcome, result.context) == ("empty", PROMPT)


def test_a_margin_shortens_an_earlier_runs_context():
    model = obeying('"assistant"')
    api.evolve("fewshot", rows(), model)
    result = api.evolve("auto", rows(400), model, start="r1", margin=5)
    assert (result.outcome, len(api.export("r2").messages)) == ("confirmed", 3)


def test_a_margin_needs_something_to_shorten():
    with pytest.raises(api.InputError, match="--prompt or --from"):
        api.evolve("auto", rows(), obeying("RULE"), margin=5)


@pytest.mark.parametrize(
    ("new", "margin", "outcome"), [("RULE {input}", 5, "confirmed"), ("RULE", None, "empty"), ("Go.", 5, "empty")]
)
def test_gate_confirms_no_worse_only_under_a_margin(new, margin, outcome):
    Path("new.txt").write_text(new)
    assert api.gate("prompt.txt", "new.txt", rows(), obeying("RULE"), margin=margin).outcome == outcome


@pytest.mark.parametrize(("word", "outcome"), [("RULE", "confirmed"), ("LESSON", "empty")])
def test_gate_compares_two_models(word, outcome):
    old, new = obeying("RULE", old_calls := []), obeying(word, new_calls := [])
    result = api.gate("prompt.txt", None, rows(), old, new_model=new, margin=5)
    assert (result.outcome, len(old_calls), len(new_calls)) == (outcome, 120, 120)
    api.ask("r1", "it is number 3")
    assert len(new_calls if outcome == "confirmed" else old_calls) == 121


def test_gate_has_a_dry_run_and_budgets(tmp_path):
    Path("new.txt").write_text("LESSON")
    Path("old.txt").write_text("Sort.")
    words = [
        "gate",
        "old.txt",
        "new.txt",
        "--tasks",
        write_csv(tmp_path / "tasks.csv", rows()),
        "--model",
        scripted(tmp_path, LEARNER),
    ]
    estimate = json.loads(cli(*words, "--dry-run", "--json").stdout)
    assert (estimate["calls"], Path("evogate.db").exists()) == (240, False)
    assert "cannot pay for the test" in cli(*words, "--max-calls", 239).output
    result = json.loads(cli(*words, "--max-calls", 240, "--full-test", "--json").stdout)
    assert result["tokens"] == pytest.approx(estimate["tokens"], rel=0.1)


@pytest.mark.parametrize(("old", "asked"), [("Route: {input}", "Route: it is number 3"), ("Route.", "it is number 3")])
def test_a_column_that_only_the_new_prompt_names_is_kept_from_the_old_one(old, asked):
    Path("old.txt").write_text(old)
    Path("new.txt").write_text("Route: {input} Hint: {hint}")
    tasks = [{"input": f"it is number {n}", "hint": "RULE", "answer": LABELS[n % 4]} for n in range(40)]
    assert api.gate("old.txt", "new.txt", tasks, obeying("RULE", calls := [])).outcome == "confirmed"
    assert asked in [call["messages"][-1]["content"] for call in calls]


def test_a_skill_has_the_prompt_that_was_handed_out():
    result = api.evolve("auto", rows(200), obeying("RULE"), prompt="prompt.txt", margin=5)
    api.export("r1", skill="my-skill")
    text = Path("my-skill/SKILL.md").read_text()
    assert (result.context in text, FILLER in text) == (True, False)


def test_a_further_run_takes_no_other_prompt():
    with pytest.raises(api.InputError, match="--prompt has no effect with --from"):
        api.evolve("rsea", rows(), obeying("RULE"), start="r1", prompt="prompt.txt")
