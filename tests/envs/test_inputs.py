"""Inputs of several fields, and conversations as tasks."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evogate.core.errors import InputError
from evogate.core.options import FileOptions
from evogate.core.placeholders import fill, list_placeholders, restore_placeholders, unfill
from evogate.envs.inputs import Inputs
from evogate.envs.taskfiles.chats import read_chat
from evogate.envs.taskfiles.tasks import load_tasks

MAILS = [{"Subject": f"Order {n}", "Mail Body": f"It is {{subject}} {n}", "answer": "ab"[n % 2]} for n in range(12)]


def load(records=MAILS, **options):
    return load_tasks(records, FileOptions(**options))


def chat(*turns):
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


def test_several_columns_get_a_line_each():
    assert (
        load(input_column=["subject", "mail body"]).tasks[1].input == "subject: Order 1\nmail_body: It is {subject} 1"
    )


@pytest.mark.parametrize("body", ["{Mail Body}", "{{mail_body}}", "{{ mail_body }}"])
def test_a_template_lays_the_fields_out_and_their_text_stays_text(body):
    template = f'{body} re {{subject}}, as {{"json": 1}}'
    assert load(input_template=template).tasks[1].input == 'It is {subject} 1 re Order 1, as {"json": 1}'


def test_one_of_several_fields_may_be_empty():
    records = [MAILS[0] | {"Subject": ""}, *MAILS[1:]]
    assert load(records, input_column=["subject", "mail body"]).tasks[0].input == "mail_body: It is {subject} 0"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{subject}\n{sender}", r"line 2: \{sender\} cannot be filled"),
        ("{sender}", r"line 1: \{sender\} cannot be filled"),
        ("{subject}\n\n{answer}", r"line 3: \{answer\} cannot be filled"),
        ("About\n{subject", "line 2: '{subject' is no placeholder"),
        ("{subject.__class__}", "line 1: .* is no placeholder"),
        ("{0}", "line 1: .* is no placeholder"),
        ("subject", "line 1: it names no column"),
    ],
)
def test_a_malformed_template_is_refused_with_its_line(template, message):
    with pytest.raises(InputError, match=message):
        load(input_template=template)


def test_the_answer_is_never_a_field():
    with pytest.raises(InputError, match="must be different columns"):
        load(input_column=["subject", "answer"])


@pytest.mark.parametrize("given", [{"A": "x", "b": 2}, '{"b": 2, "a": "x"}', "a: x\nb: 2"])
def test_a_new_task_is_its_fields_in_any_form(given):
    assert Inputs(columns=("a", "b")).read(given) == ("a: x\nb: 2", {"a": "x", "b": "2"})


def test_a_missing_field_is_named():
    with pytest.raises(InputError, match="lacks the field 'b'"):
        Inputs(columns=("a", "b")).read({"a": "x"})


def test_options_follow_a_prompt_that_names_only_the_fields():
    filled = Inputs(columns=("a", "b")).fill("{a} or {b}?", "a: x\nb: y\nOptions:\n(A) x", {"a": "x", "b": "y"})
    assert filled == "x or y?\n\nOptions:\n(A) x"


@given(st.text(), st.text())
def test_a_fields_text_is_never_read_as_a_template(one, other):
    assert fill("{a}|{{b}}", {"a": one, "b": other}) == f"{one}|{other}"


@given(st.text("ab{} \n", min_size=1), st.text("ab{} \n", min_size=1))
def test_a_filled_template_gives_its_fields_back(one, other):
    values, template = {"a": one, "b": other}, "Say <{a}> to <{b}>."
    assert unfill(template, values, fill(template, values)) == values


@given(st.text("ab{} \n"), st.text("ab{} \n"))
def test_no_rewriting_loses_a_placeholder(original, rewritten):
    assert set(list_placeholders(original)) <= set(list_placeholders(restore_placeholders(original, rewritten)))


def test_a_chat_file_gives_its_instruction_inputs_and_answers(tmp_path):
    lines = [chat(("system", "Sort."), ("user", f"mail {n}"), ("assistant", "ab"[n % 2])) for n in range(12)]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, lines)))
    loaded = load("chats.jsonl")
    assert (loaded.system, loaded.tasks[1].input, loaded.tasks[1].answer, loaded.warnings) == (
        "Sort.",
        "mail 1",
        "b",
        [],
    )


def test_earlier_turns_and_a_system_message_that_varies_are_part_of_the_input():
    turns = [("user", "Hi"), ("assistant", "Yes?"), ("user", [{"type": "text", "text": "Late"}]), ("assistant", "a")]
    loaded = load([chat(("system", f"Shop {n}"), *turns) for n in range(12)])
    assert (loaded.system, loaded.tasks[1].input) == ("", "System: Shop 1\nUser: Hi\nAssistant: Yes?\nUser: Late")


def test_a_chats_answer_may_have_a_column():
    assert (
        load([chat(("user", f"mail {n}")) | {"ideal": "b"} for n in range(12)], answer_column="ideal").tasks[0].answer
        == "b"
    )


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (chat(("user", "Hi")), "item 2 has no answer"),
        (chat(("assistant", "a")), "item 2 has no message from the user"),
        (chat(("robot", "a")), "item 2: message 1 needs a role"),
        (chat(("user", [{"type": "image_url"}])), "item 2: message 1 has a part that is no text"),
        ({"messages": "Hi"}, "item 2: 'messages' must be a list"),
    ],
)
def test_a_malformed_chat_is_refused_with_its_place(broken, message):
    with pytest.raises(InputError, match=message):
        load([chat(("user", "Hi"), ("assistant", "a")), broken])


KEYS = st.sampled_from(["role", "content", "tool_calls", "text", "function", "arguments"])
LEAVES = st.none() | st.integers() | st.sampled_from(["user", "assistant", "tool", ""])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)


@given(
    st.lists(st.dictionaries(KEYS, VALUES).map(lambda fields: {"role": "user", "content": "Hi"} | fields), max_size=3)
)
def test_any_json_is_read_as_a_chat_or_refused(messages):
    try:
        assert read_chat(messages, "here").input()
    except InputError as error:
        assert str(error).startswith("here")  # noqa: PT017
