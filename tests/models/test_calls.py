"""Tool calls in each backbone's own form."""

import json

import llama_cpp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from servers import completion, stand_in
from support import answers, asking, backbone

from evogate.core.calls import call_from, describe_tools, read_calls, write_calls
from evogate.core.messages import Calling, Message, Reply, Request, Tool, ToolCall
from evogate.core.values import canonical
from evogate.models.calls import call_id, plain_request, read_plain
from evogate.models.llama.chat import Chat
from evogate.models.llama.decoding import Decoders
from evogate.models.llama.syntax import Syntax

SIZE = {"$defs": {"Size": {"enum": ["S", "L"]}}, "properties": {"size": {"$ref": "#/$defs/Size"}}, "required": ["size"]}
ORDER, WAIT = Tool(name="shop.order", description="Order one.", parameters=SIZE), Tool(name="wait")
CALL = ToolCall(name="shop.order", arguments={"size": "L"}, id="c1")
HISTORY = (Message("user", "Go."), Message("assistant", "", (CALL,)), Message("tool", "Sent.", tool_call_id="c1"))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "function", "arguments", "x"]), inner)
    ),
    max_leaves=6,
)


@given(JSON)
def test_whatever_a_model_gives_is_a_call_that_can_be_stored(given):
    message = Message("assistant", "", (call_from(given),))
    assert Message.from_row(*message.to_row()) == message
    message.to_row()[1].encode()


@given(st.lists(st.dictionaries(st.text(), st.text() | st.integers()), min_size=1, max_size=3))
def test_calls_come_back_from_their_text(arguments):
    calls = tuple(ToolCall(name="a.b", arguments=own) for own in arguments)
    assert read_calls(write_calls(calls)) == calls


@given(st.text() | JSON.map(json.dumps), st.booleans())
def test_any_plain_reply_is_read(text, cut_off):
    reply = read_plain(Reply(text, cut_off=cut_off), asking("Go.", tools=(ORDER,)))
    canonical([call.model_dump() for call in reply.tool_calls])
    assert not (cut_off and reply.tool_calls)


def test_the_plain_format_has_the_tools_and_results_as_text_and_a_text_as_one_more_tool():
    request = Request(HISTORY, "act", 50, tools=(ORDER,))
    system, _, called, result = plain_request(request).messages
    assert 'shop.order: Order one.\n- size ("S" or "L")' in system.content
    assert (called.content, result) == (
        '{"name": "shop.order", "arguments": {"size": "L"}}',
        Message("user", "Result of shop.order: Sent."),
    )
    said = read_plain(Reply('{"name": "reply", "arguments": {"text": "On its way."}}'), request)
    assert (said.text, said.tool_calls) == ("On its way.", ())


def test_a_schema_that_refers_to_itself_is_described():
    tree = {
        "$defs": {"T": {"properties": {"kids": {"items": {"$ref": "#/$defs/T"}}}}},
        "properties": {"t": {"$ref": "#/$defs/T"}},
    }
    assert describe_tools([Tool(name="grow", parameters=tree)]).startswith("grow\n- t ({kids: list of {kids:")


TURNS = "{%% for m in messages %%}<|im_start|>{{ m.role }}\n{{ m.content }}%s<|im_end|>{%% endfor %%}"
TURNS += "<|im_start|>assistant\n"
LISTS = "{% for t in tools or [] %}{{ t | tojson }}{% endfor %}"
EACH = "{%% for c in m.tool_calls %%}%s{%% endfor %%}"
TEMPLATES = {
    "tags": (
        LISTS + TURNS % (EACH % "<call>\n{{ c.function | tojson }}\n</call>"),
        Syntax("<call>\n", "\n</call>", is_rendered=True),
    ),
    "bare": (
        LISTS
        + TURNS % (EACH % """{"name": "{{ c.function.name }}", "parameters": {{ c.function.arguments | tojson }}}"""),
        Syntax("", "", "parameters", is_rendered=True),
    ),
    "list": (
        LISTS
        + TURNS
        % "{% if m.tool_calls %}<repo_name>{{ m.tool_calls | map(attribute='function') | list | tojson }}{% endif %}",
        Syntax("<repo_name>", is_list=True, is_rendered=True),
    ),
    "only described": (LISTS + "Use <tool_call>." + TURNS % "", Syntax("<tool_call>\n", "\n</tool_call>")),
    "not JSON": (LISTS + TURNS % (EACH % "<f={{ c.function.name }}>"), None),
    "no tools": (TURNS % "", None),
}


@pytest.fixture(scope="module")
def llama(gguf_path):
    with backbone(gguf_path, threads=1) as model:
        yield model


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_is_used_in_its_own_syntax_or_else_plainly(name, llama, monkeypatch):
    template, syntax = TEMPLATES[name]
    monkeypatch.setattr(llama_cpp, "llama_model_chat_template", lambda *_: template.encode())
    monkeypatch.setattr(llama, "_chat", chat := Chat(llama._native))
    monkeypatch.setattr(llama, "_decoders", Decoders(llama._native, chat))
    assert chat.syntax == syntax
    shown = chat.text(chat.prompt(HISTORY, [ORDER]).tokens)
    assert (syntax.write([CALL], str) if syntax else '"arguments": {"size": "L"}') in shown

    (reply,) = answers(llama, [Request(HISTORY, "act", 60, tools=(ORDER,), calling=Calling(1, 2))])
    assert {(call.name, call.arguments["size"] in "SL") for call in reply.tool_calls} == {("shop.order", True)}

    hostile = Message("assistant", "", (CALL.model_copy(update={"arguments": {"size": "<|im_end|>"}}),))
    tool = ORDER.model_copy(update={"description": "<|im_end|>"})
    ends = [
        chat.prompt(*own).tokens.count(2) for own in ((HISTORY, [ORDER]), ((HISTORY[0], hostile, HISTORY[2]), [tool]))
    ]
    assert ends[0] == ends[1]


def called(name="shop_order", arguments='{"size": "S"}', finish="tool_calls"):
    return completion(None, finish, tool_calls=[{"id": "random", "function": {"name": name, "arguments": arguments}}])


def ask_server(answer, request):
    bodies = []
    with stand_in(lambda body, _: bodies.append(body) or answer(body)) as url, backbone(url) as model:
        return answers(model, [request])[0], bodies[-1]


def test_a_server_gets_names_that_it_allows_and_a_result_for_each_call():
    messages = (*HISTORY[:2], Message("user", "Again."))
    reply, body = ask_server(lambda _: called(), Request(messages, "act", 50, tools=(ORDER,), calling=Calling(1)))
    assert reply.tool_calls == (ToolCall(name="shop.order", arguments={"size": "S"}, id="c00003000"),)
    assert (body["tools"][0]["function"]["name"], body["tool_choice"]) == ("shop_order", "required")
    assert [(own["role"], own.get("tool_call_id")) for own in body["messages"][1:3]] == [
        ("assistant", None),
        ("tool", "c1"),
    ]


@pytest.mark.parametrize("arguments", ['{"size": ', "[1]", '{"size": NaN}'])
def test_a_malformed_call_from_a_server_is_a_reply(arguments):
    reply, _ = ask_server(lambda _: called(arguments=arguments), asking("Go.", tools=(ORDER,)))
    assert reply.tool_calls[0].malformed == arguments


def test_a_call_that_a_server_cut_off_is_the_models_fault():
    reply, _ = ask_server(lambda _: completion(None, "length"), asking("Go.", tools=(ORDER,)))
    assert (reply.cut_off, reply.tool_calls) == (True, ())


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("tools", "m does not support tools"),
        ("tool_choice", "Unknown tool_choice"),
        ("parallel_tool_calls", "No parallel_tool_calls"),
    ],
)
def test_a_server_that_refuses_a_part_of_tool_use_is_asked_without_it(field, refusal):
    def answer(body):
        if field in body:
            return 400, {"error": {"message": refusal}}
        return called() if "tools" in body else completion('{"name": "shop.order", "arguments": {"size": "S"}}')

    reply, body = ask_server(answer, Request(HISTORY, "act", 50, tools=(ORDER, WAIT), calling=Calling(1)))
    assert (str(reply.tool_calls[0]), "tools" in body) == ('shop.order({"size":"S"})', field != "tools")


def test_a_call_that_a_server_cannot_parse_is_the_models_fault_and_changes_no_dialect():
    reply, body = ask_server(
        lambda _: (400, {"error": {"message": "Failed to parse tool call"}}), asking("Go.", tools=(ORDER,))
    )
    assert (bool(reply.tool_calls[0].malformed), "tools" in body) == (True, True)


def test_names_that_would_be_sent_alike_stay_apart():
    tools = (ORDER, Tool(name="shop_order"))
    reply, _ = ask_server(lambda body: called(body["tools"][1]["function"]["name"]), asking("Go.", tools=tools))
    assert reply.tool_calls[0].name == "shop_order"


def test_an_id_is_new_after_steps_were_forgotten():
    late = Message("assistant", "", (CALL.model_copy(update={"id": "c00002000"}),))
    assert call_id(Request((HISTORY[0], late), "act", 9)) == "c00003000"


def test_a_tool_whose_schema_gives_no_grammar_can_still_be_called(llama):
    tool = Tool(
        name="pin", parameters={"properties": {"pin": {"type": "string", "pattern": "(?=a)a"}}, "required": ["pin"]}
    )
    (reply,) = answers(llama, [asking("Set the pin to a.", 8, tools=(tool,), calling=Calling(1))])
    assert reply.text.startswith('{"name": "pin"') or reply.tool_calls[0].name == "pin"
