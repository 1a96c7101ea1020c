"""What holds for any input of the readers of numbers, tool calls, traces and templates."""

import json
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evogate.core.calls import describe_tools, read_calls, read_tools
from evogate.core.errors import InputError
from evogate.core.messages import Request, ToolCall
from evogate.core.placeholders import check_form, fill, list_placeholders
from evogate.envs.inputs import Inputs
from evogate.envs.scorers.numbers import number_in, read_number
from evogate.envs.taskfiles.literals import read_literal
from evogate.envs.taskfiles.number_formats import format_number
from evogate.envs.taskfiles.traces import read_traces
from evogate.models.calls import read_json_calls, write_call

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=20)
WORDS = st.text("abé語 {}\"'\\", min_size=1, max_size=12).map(str.strip).filter(bool)
AMOUNTS = st.decimals(-(10**9), 10**9, places=2)
FRAMES = st.sampled_from(["{}", "The answer is {}.", "So she has {} left.", "\\boxed{{{}}}", "**{}**", "Answer: {}\n"])


def json_of(*keys):
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(keys) | st.text(max_size=5)
    return st.recursive(
        leaves,
        lambda own: st.lists(own, max_size=3) | st.dictionaries(st.sampled_from(keys), own, max_size=4),
        max_leaves=8,
    )


@given(AMOUNTS, FRAMES, st.sampled_from(["{:f}", "{:,f}"]))
def test_a_number_is_read_back_from_any_usual_reply(amount, frame, form):
    assert read_number(frame.format(form.format(amount))).value == Fraction(amount)


@given(AMOUNTS, FRAMES)
def test_and_so_is_one_with_a_decimal_comma(amount, frame):
    written = f"{amount:,f}".translate(str.maketrans(",.", ".,"))
    assert read_number(frame.format(written), comma=True).value == Fraction(amount)


@given(st.fractions(-1000, 1000, max_denominator=99), st.sampled_from(["{0}{1}/{2}", "{0}\\frac{{{1}}}{{{2}}}"]))
def test_a_fraction_is_exact(share, form):
    assert number_in(form.format("-" if share < 0 else "", abs(share.numerator), share.denominator)).value == share


@given(AMOUNTS, st.sampled_from(["0.00", "#,##0.00", '"$"#,##0.00', "#,##0.00;-#,##0.00"]))
def test_a_spreadsheets_number_keeps_its_value(amount, code):
    assert Decimal(format_number(float(amount), code).replace(",", "").replace("$", "")) == amount


@given(
    st.floats(-1e12, 1e12), st.lists(st.sampled_from([*'0#?,.%/;@"\\_*[]dhmsy ', "E+", "[>5]", "AM/PM"]), max_size=8)
)
def test_any_number_format_gives_a_text_or_is_refused(number, code):
    with suppress(ValueError, ArithmeticError):  # which a workbook's reader reports, with the cell
        assert isinstance(format_number(number, "".join(code)), str)


@given(st.lists(TEXT, max_size=4), st.sampled_from([json.dumps, repr]))
def test_a_cells_list_is_read_as_json_or_python_wrote_it(items, write):
    assert read_literal(write(items)) == items


@given(
    st.dictionaries(TEXT, TEXT | st.integers() | st.lists(st.booleans())),
    st.sampled_from(["{}", "Sure: {} Done.", "```json\n[{}]\n```"]),
)
def test_a_call_is_read_back_from_the_json_that_a_model_writes(arguments, frame):
    (call,) = read_json_calls(
        frame.format(write_call(ToolCall(name="find", arguments=arguments))), Request((), "act", 1)
    )
    assert (call.name, call.arguments) == ("find", arguments)


@given(st.lists(st.sampled_from(["f", "(", ")", "{", "}", '"a"', ":", "1", "\n", " ", "NaN", "\\"])).map("".join))
def test_what_is_read_as_calls_can_be_written_and_read_again(text):
    calls = read_calls(text)
    assert read_calls("\n".join(map(str, calls))) == calls


@settings(max_examples=200)
@given(json_of("type", "properties", "anyOf", "items", "$ref", "$defs", "enum", "string", "#", "#/$defs/items"))
def test_any_tool_is_described_or_refused(schema):
    with suppress(InputError):
        tools = read_tools([{"name": "f", "parameters": {"properties": {"x": schema}, "$defs": {"items": schema}}}])
        assert describe_tools(tools).startswith("f\n- x (")


def logged(*lines):
    Path("log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return read_traces(Path("log.jsonl"), Inputs(), "", lambda _: None)


@in_one_folder
@given(WORDS, WORDS, st.lists(WORDS, max_size=3), st.floats(0, 1))
def test_a_trace_keeps_its_question_work_reply_and_score(asked, reply, results, score):
    work = [{"role": "tool", "content": text} for text in results]
    messages = [{"role": "user", "content": asked}, *work, {"role": "assistant", "content": reply}]
    ((task, *_),) = logged({"messages": messages, "score": score})
    assert (task.input, task.trace.reply, task.trace.score) == (asked, reply, score)
    assert task.trace.work == "\n".join(f"Tool: {text}" for text in results)


@in_one_folder
@given(
    st.sampled_from(["content", "role", "tool_calls", "score", "feedback", "answer", "type", "group"]),
    json_of("text", "function", "name", "arguments", "user"),
)
def test_any_value_in_a_trace_can_be_stored_or_gets_a_message_with_its_line(key, value):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes", key: value}]
    try:
        logged({"messages": messages, key: value})[0].task.model_dump_json()
    except InputError as error:
        assert str(error).startswith("log.jsonl, line 1")  # noqa: PT017


@given(st.text("ab {}\n", max_size=16))
def test_a_template_that_is_accepted_has_no_placeholder_once_it_is_filled(template):
    with suppress(InputError):
        check_form(template, "The template")
        assert list_placeholders(fill(template, dict.fromkeys(list_placeholders(template), "<1>"))) == []


@given(WORDS, WORDS, st.sampled_from(["", "{a} -> {b}", "Q: {{a}}\nContext: {b}\nGo."]))
def test_an_input_gives_its_fields_back(one, other, template):
    inputs = Inputs(columns=("a", "b"), template=template)
    text, parts = inputs.join({"a": one, "b": other})
    assert inputs.read(text) == (text, parts)
