"""Learning from a log."""

import json
import random
import re
from pathlib import Path

import pytest
from support import BRIEF, LABELS, LEARNER, RECORDING, recorded, rows, scripted, sql

from evogate import api

WORDS = [
    "amber",
    "birch",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "grove",
    "heath",
    "inlet",
    "jetty",
    "knoll",
    "larch",
    "marsh",
]


def trace(input, reply, **fields):
    return {"messages": [{"role": "user", "content": input}, {"role": "assistant", "content": reply}], **fields}


def write_log(traces):
    Path("log.jsonl").write_text("".join(f"{own if isinstance(own, str) else json.dumps(own)}\n" for own in traces))
    return "log.jsonl"


def logged(count=40):
    """Half went wrong, and half of those say what was right."""
    return [
        trace(f"crate <{n}> weighs {n}", LABELS[n % 4], score=True)
        if n % 8 < 4
        else trace(
            f"crate <{n}> weighs {n}",
            LABELS[(n + 1) % 4],
            score=0,
            feedback=f"It goes to {LABELS[n % 4]}." if n % 2 else "",
        )
        for n in range(1000, 1000 + count)
    ]


def learned():
    return [
        json.loads(body)
        for (body,) in sql("SELECT text.body FROM task JOIN text ON text.hash = task.body WHERE split = 'evolve'")
    ]


@pytest.mark.parametrize(
    "method", ["rsea", "uce", "gepa", "ace", "memory", "cheatsheet", "awm", "fewshot", "nearest", "auto"]
)
def test_a_method_learns_from_a_log_alone_and_is_tested_live(method, tmp_path):
    shown_cases = "def taught(request, own=taught): return own(request) or len(request['messages']) > 2"
    model = scripted(tmp_path, LEARNER, RECORDING, shown_cases)
    result = api.evolve(method, rows(), model, traces=write_log(logged()), settings=BRIEF.get(method, {}))
    asked = [
        call["messages"][-1]["content"].splitlines()[-1] for call in recorded(tmp_path) if call["purpose"] == "act"
    ]
    assert (result.outcome, any("crate" in text for text in asked)) == ("confirmed", False)
    assert sql("SELECT count(*) FROM episodes WHERE split = 'evolve' AND kind != 'recorded'") == [(0,)]


def test_a_wrong_reply_is_never_taught_and_feedback_may_name_the_right_one(tmp_path):
    api.evolve("static", rows(), scripted(tmp_path, LEARNER), traces=write_log(logged(8)))
    answers = {int(task["input"].split()[-1]) - 1000: task["answer"] for task in learned()}
    assert answers == {0: "north", 1: "south", 2: "east", 3: "west", 4: "", 5: "south", 6: "", 7: "west"}


def test_a_trace_without_a_score_is_scored_by_its_row_or_else_trusted(tmp_path):
    api.evolve(
        "static",
        rows(),
        scripted(tmp_path, LEARNER),
        traces=write_log([trace(row["input"], "north") for row in rows(121)]),
    )
    assert {(task["trace"]["score"] == 1) == (task["answer"] == "north") for task in learned()} == {True}
    assert {task["answer"] for task in learned()} == set(LABELS)


DISGUISES = {
    "the same": lambda text: trace(text, "north"),
    "case and punctuation": lambda text: trace(f"{text.upper()}!!", "south", score=0),
    "a greeting": lambda text: trace(f"Hello, {text}. Thanks", "west"),
    "a typo": lambda text: trace(text.replace("would", "woud"), "west"),
    "a template": lambda text: trace(
        f"You sort all our mail by its contents and sender. Sort this: {text} Be brief.", "east"
    ),
    "an earlier turn": lambda text: {
        "messages": trace(text, "north")["messages"] + trace("And why?", "So.")["messages"]
    },
    "escaped JSON": lambda text: trace(json.dumps({"mail": text.replace(" ", "\n")}), "east"),
    "a template and a lost word": lambda text: trace(
        f"Mail {len(text)}: {text.removesuffix(' arrive')}. Team?", "east"
    ),
    "feedback": lambda text: trace("Anything new?", "north", feedback=f"See {text}"),
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_no_trace_of_a_held_out_task_is_learned_from(disguise):
    inputs = [
        f"would the {one} {one[::-1]} {other} {other * 2} arrive" for one in WORDS for other in WORDS if one < other
    ]
    tasks = [{"input": text, "answer": LABELS[n % 4]} for n, text in enumerate(inputs)]
    api.evolve("static", tasks, lambda request: "north", traces=write_log(map(disguise, inputs)))
    held = {
        json.loads(body)["input"]
        for (body,) in sql("SELECT text.body FROM task JOIN text ON text.hash = task.body WHERE split != 'evolve'")
    }
    kept = {inputs[int(task["id"][1:]) - 1] for task in learned()}
    assert (kept & held, len(kept) > 0) == (set(), True)


@pytest.mark.parametrize("words", [1, 6])
def test_a_log_that_lays_the_fields_out_in_its_own_way_cannot_be_memorised(words):
    draw = random.Random(0)
    texts = [" ".join("".join(draw.choices("bcdfgklmnprst", k=9)) for _ in range(words)) for _ in range(120)]
    tasks = [{"subject": "Hi", "body": text, "answer": draw.choice(LABELS)} for text in texts]
    log = write_log(trace(f"You route mail.\nAbout: Hi\nDetails: {row['body']}\nTeam:", row["answer"]) for row in tasks)
    columns = ["subject", "body"] if words > 1 else "body"
    api.evolve("static", tasks, lambda request: "north", traces=log, input_column=columns)
    assert len(learned()) == 36


def test_the_writer_sees_a_traces_tool_calls(tmp_path):
    call = {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"function": {"name": "weigh", "arguments": '{"id": 7}'}}],
    }
    traces = logged(8)
    for own in traces:
        own["messages"][1:1] = [call, {"role": "tool", "content": "12 kg"}]
    api.evolve(
        "gepa", rows(), scripted(tmp_path, LEARNER, RECORDING), traces=write_log(traces), settings={"iterations": 2}
    )
    written = next(call for call in recorded(tmp_path) if call["purpose"] != "act")["messages"][-1]["content"]
    assert 'Work: Assistant: {"name": "weigh", "arguments": {"id": 7}}\nTool: 12 kg' in written


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"messages": [', " is not valid JSON"),
        ("[1]", " is no object"),
        ({"input": "Hi"}, ": 'messages' must be a list"),
        ({"messages": [{"role": "user", "content": "Hi"}]}, " does not end with the assistant's reply"),
        (trace("Hi", "north", score=4), ": the score 4 must be"),
        (trace("Hi", "north", score="good"), ": the score 'good' must be"),
        (trace("Hi", "north", score=float("nan")), ": the score nan must be"),
    ],
)
def test_a_malformed_trace_is_refused_with_its_line_before_any_call(line, message):
    with pytest.raises(api.InputError, match=re.escape(f"log.jsonl, line 3{message}")):
        api.evolve("rsea", rows(), lambda request: 1 / 0, traces=write_log([logged(1)[0], "", line]))
    assert not Path("evogate.db").exists()


def test_a_method_that_must_replay_its_evolve_tasks_refuses_a_log():
    with pytest.raises(api.InputError, match="gives none to play"):
        api.evolve("rsea", rows(), lambda request: "", traces=write_log(logged()), settings={"select_on": "evolve"})
