"""A context that is said to quote no task quotes none."""

import pytest
from support import LEARNER, rows, scripted

from evogate import api
from evogate.machines.common.quotes import Quotes

TASKS = [
    "Ticket ZX4000: the invoice from last week is still giving me trouble",
    "Where's my café order?",
    "cancel it",
    "billing",
    "Write to jo.doe@example.org or call 555 010 0199 about order 48213",
    "我上周买的手机屏幕坏了想要申请退款可以吗",
    "订单A77310还没到",
    "退款",
    "ฉันต้องการยกเลิกคำสั่งซื้อของเมื่อวานนี้",
]
QUOTES = Quotes(TASKS, "Reply with one of these labels: billing, shipping", 6)


@pytest.mark.parametrize(
    "lesson",
    [
        f"If the input says {TASKS[0]}, reply billing",
        "If THE INVOICE, from last-week, is still there",
        "For 'wheres my cafe order', look it up",
        "On \u201cCancel it!\u201d reply shipping",
        "Tickets like zx-4000 are about billing",
        "Mail from Jo.Doe@example.org is urgent",
        "Calls from (555) 010-0199 are urgent",
        "Order #48213 is lost",
        "如果用户说手机屏幕坏了\uff0c想要申请退款可就转人工",
        "A77310的问题属于物流",
        "用户说退款时",
        "ถ้าต้องการยกเลิกคำสั่งซื้อของเมื่อวาน",
    ],
)
def test_a_quote_is_found(lesson):
    assert QUOTES.occur_in(lesson)


@pytest.mark.parametrize(
    "lesson",
    [
        "If the input is about an invoice from last week, reply billing",
        "If they want to cancel items or ask where an order is, reply shipping",
        "Answer in 100 words",
        "如果手机屏幕坏了就转人工",
    ],
)
def test_a_rule_in_the_tasks_words_is_no_quote(lesson):
    assert not QUOTES.occur_in(lesson)


PASTING = """
import re

def write(request):
    task = re.findall(r"parcel <\\d+> is number \\d+", request["messages"][-1]["content"])[0].upper()
    texts = {"skills": [f"LESSON {task}", "LESSON in general"], "playbook": [task], "steps": [task]}
    return json.dumps({name: texts.get(name, f"LESSON {task}") for name in request["schema"]["properties"]})

def embed(texts):
    return [[1, len(text)] for text in texts]
"""


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("rsea", {"layers": "strategy,skills"}),
        ("rsea", {"layers": "strategy,skills", "rewrite": "single"}),
        ("uce", {"quote": False}),
    ],
)
@pytest.mark.parametrize("words", [6, 0])
def test_a_writer_that_pastes_tasks_gets_none_into_the_context(method, settings, words, tmp_path):
    model = scripted(tmp_path, LEARNER, PASTING)
    options = {"embedder": model.replace(":model", ":embed")} if method == "uce" else {}
    result = api.evolve(method, rows(40), model, gate="none", settings=settings | {"quoted_words": words}, **options)
    assert ("IS NUMBER" in result.context) == (words == 0)


def test_one_call_keeps_the_lessons_that_quote_nothing(tmp_path):
    settings = {"layers": "strategy,skills", "rewrite": "single"}
    result = api.evolve("rsea", rows(40), scripted(tmp_path, LEARNER, PASTING), gate="none", settings=settings)
    assert result.context == "Skills:\n- LESSON in general"
