import csv
import itertools
import json
import os
import random
from pathlib import Path

import pytest
from support import LEARNER, cli, need, scripted, sql, write_csv

from evogate import api
from evogate.engine.gate.duplicates.grouping import find_near_duplicates

LABELS = ("north", "south", "east", "west")
PARROT = """
def subject(message):
    return message["content"].lower().partition("subject")[2][:20]

def act(request):
    *earlier, last = request["messages"]
    known = [answered for asked, answered in zip(earlier, earlier[1:]) if subject(asked) == subject(last)]
    return known[0]["content"] if known else "north"
"""


def messages(count, seed=0):
    draw = random.Random(seed)
    words = lambda: " ".join("".join(draw.choices("bdgklmnprst", k=5)) for _ in range(7))  # noqa: E731
    return [(f"subject {words()}", LABELS[number % 4]) for number in range(count)]


def tasks(pairs, *forms):
    return [{"input": form.format(text), "answer": answer} for text, answer in pairs for form in forms]


def groups(*pairs):
    """Among other messages, as in a real file."""
    rows = [*pairs, *messages(60)]
    return find_near_duplicates([text for text, _ in rows], [answer for _, answer in rows]).groups


@pytest.mark.parametrize(
    "texts",
    [
        ("Where is my parcel?", "where is my parcel", "WHERE IS MY PARCEL!!! \U0001f621", "Where, is my parcel..."),
        ("I can't log in", "I cant log in", "I can\u2019t log in."),
        ("Où est mon colis ?", "ou est mon colis", "Bonjour, où est mon colis ? Merci"),
        ("The lamp arrived broken", "hi team the lamp arrived broken thanks a lot", "Re: The lamp arrived broken"),
        ("The lamp arrived in pieces.", "Moin Jens, the lamp arrived in pieces.\n\nYours,\nAnna Berg"),
        ("Cancel order 1234", "Cancel order #98765", "cancel order AB-77-X", "Cancel order ord_9f3a"),
        ("This is Ann and my lamp came broken", "this is Robert Berg and my lamp came broken"),
        ("I must cancel booking QZXWKP for today", "I must cancel booking MMTRAB for today."),
        ("Send the bill to a@example.com", "Send the bill to anna.berg@example.org."),
        ("Will it come today", "Will it come today My order number is 5521", "Ticket 4711 will it come today"),
        ("My password reset never arrives", "My pasword reset never arrives", "My password reset nevre arrives"),
        ("我的包裹还没有到。", "你好\uff0c我的包裹还没有到\uff01", "订单12345\uff1a我的包裹还没有到"),
        ("我的包裹还没有到", "您好我的包裹还没有到谢谢"),
        ("Где моя посылка", "Здравствуйте где моя посылка", "Где моя посылка? Спасибо"),
        ("택배가 안 왔어요", "안녕하세요 택배가 안 왔어요 감사합니다"),
        ("I can't log in", "<p>I can&#39;t log&nbsp;in</p>", '<div class="x">I can&apos;t <b>log</b> in<br/></div>'),
        ("Wrong address", "Wrong ad\N{SOFT HYPHEN}dress", "Wro\u200bng address"),
        ("Can you close my account", "Can you please close my account"),
        ("I was billed on 3 March", "I was billed on Friday, June 21st", "I was billed on 2024-05-01"),
        ("मेरा पार्सल कहाँ है?", "मेरा पार्सल कहाँ है।"),
        tuple(
            f"This is {name} and I was charged twice for the bicycle that I ordered from you last week"
            for name in ("Ann", "Robert")
        ),
    ],
)
def test_copies_of_a_message_are_one_group(texts):
    assert groups(*((text, "same") for text in texts)) == [list(range(len(texts)))]


def test_a_long_signature_is_known_by_standing_under_many_messages():
    footer = "\nThis message is confidential and meant only for the person to whom it was addressed."
    rows = [(text + end, answer) for text, answer in messages(40) for end in ("", footer)]
    found = find_near_duplicates(*zip(*rows, strict=True))
    assert found.groups == [[number, number + 1] for number in range(0, 80, 2)]


@pytest.mark.parametrize(
    "rows",
    [
        [(f"What is {a} + {b}?", str(a + b)) for a in range(6) for b in range(6)],
        [(f"Is {number} a prime number?", str(number in (2, 3, 5, 7, 11, 13, 17, 19))) for number in range(2, 23)],
        [(f"Which day of the week is 2024-03-{day:02}?", str(day % 7)) for day in range(1, 29)],
        [(f"Which season is 1 {month}?", str(n // 2)) for n, month in enumerate(("Jan", "Feb", "July", "Aug"))],
        [("( [ ] )", "yes"), ("[ ( ] )", "no"), ("( ) [ ]", "yes"), (") (", "no"), ("( ( ) )", "yes"), ("]", "no")],
        [("How do I reset my password?", "a"), ("I forgot my password", "a"), ("Can I change my password?", "a")],
        [("How do you say dog in French", "a"), ("How do you say cat in German", "a")],
        [("My card is now working", "thanks"), ("My card is not working", "fault")],
    ],
)
def test_templates_with_different_answers_and_paraphrases_stay_apart(rows):
    assert groups(*rows) == []


def test_copies_of_one_sum_are_joined_among_other_sums():
    sums = [(f"What is {a} + {b}?", str(a + b)) for a in range(6) for b in range(6)]
    assert groups(("Hi, what is 0+0", "0"), *sums) == [[0, 1]]


def test_one_slip_in_labelling_does_not_part_the_other_copies():
    assert groups(*((f"Cancel order {n}00", "cancel" if n else "refund") for n in range(4))) == [[1, 2, 3]]


def test_a_file_of_a_few_templates_keeps_its_rows_but_one_common_message_is_joined():
    forms = [(f"Ticket {n}000: the {LABELS[n % 4]} gate is stuck", LABELS[n % 4]) for n in range(80)]
    assert find_near_duplicates(*zip(*forms, strict=True)) == ([], 4)
    assert groups(*forms[:80:4]) == [list(range(20))]


def test_public_paraphrases_stay_apart():
    need(data := os.environ.get("EVOGATE_DATA"), "EVOGATE_DATA")
    with (Path(data) / "banking77" / "test.csv").open(newline="", encoding="utf-8") as file:
        banking = list(csv.reader(file))[1:]
    for rows in (banking, json.loads((Path(data) / "clinc150" / "data_full.json").read_bytes())["test"]):
        found = find_near_duplicates(*zip(*rows, strict=True))
        assert 0 < sum(len(group) - 1 for group in found.groups) < 0.02 * len(rows)


def test_a_context_that_only_memorises_is_confirmed_only_if_copies_are_kept_apart(tmp_path):
    write_csv(tmp_path / "tasks.csv", tasks(messages(40), "{}", "{}?", "Hi, {}.", "{} (order 77)", "{}!"))
    run = ("evolve", "rsea", "--tasks", "tasks.csv", "--model", scripted(tmp_path, PARROT), "--set", "cases=6")
    assert "200 rows were joined into 40 groups" in cli(*run).stderr
    assert api.show("r1").outcome == "empty"
    cli(*run, "--no-join-duplicates", "--db", "apart.db")
    assert api.show("r1", db="apart.db").outcome == "confirmed"


def stored(split, run=1):
    bodies = sql("SELECT text.body FROM task JOIN text ON hash = task.body WHERE split = ? AND run = ?", split, run)
    return [json.loads(body)["input"] for (body,) in bodies]


def test_a_limited_test_takes_one_row_of_each_group_first(tmp_path):
    api.evolve("static", tasks(messages(40), "{}", "{}?", "{}!"), scripted(tmp_path, PARROT), split=(3, 3, 20))
    assert len({text.rstrip("?!") for text in stored("test")}) == 20


@pytest.mark.parametrize("copy", ["Hello, {}!", "{}"])
def test_a_split_column_keeps_its_test_and_loses_the_training_rows_that_repeat_it(copy, tmp_path):
    pairs = messages(30)
    train = [row | {"split": "train"} for row in tasks(pairs[:22], "{}")]
    test = [row | {"split": "test"} for row in tasks(pairs[20:], copy)]
    done = cli(
        "evolve",
        "static",
        "--tasks",
        write_csv(tmp_path / "t.csv", train + test),
        "--model",
        scripted(tmp_path, PARROT),
    )
    assert "2 rows are left out" in done.stderr
    assert len(stored("test")) == 10
    assert sorted(stored("evolve") + stored("validate")) == sorted(text for text, _ in pairs[:20])


@pytest.mark.parametrize("common", ["Hello", "My order {}000 is late"])
def test_a_message_that_stands_in_every_conversation_does_not_make_them_one(common, tmp_path):
    rows = [row | {"group": f"c{number // 2}"} for number, row in enumerate(tasks(messages(40), "{}"))]
    rows += [{"input": common.format(number), "answer": "north", "group": f"c{number}"} for number in range(20)]
    done = cli(
        "evolve", "static", "--tasks", write_csv(tmp_path / "t.csv", rows), "--model", scripted(tmp_path, PARROT)
    )
    assert "19 rows are left out, since they repeat a row of another group" in done.stderr
    assert sum(len(stored(split)) for split in ("evolve", "validate", "test")) == 41


def test_later_runs_are_not_tested_on_near_duplicates_of_what_a_context_has_met(tmp_path):
    model = scripted(tmp_path, LEARNER, "def number(request): return len(request['messages'][-1]['content'])")
    first, second, fresh = messages(20, 1), messages(20, 2), messages(8, 3)
    api.evolve("rsea", tasks(first, "{}"), model, gate="none")
    api.evolve("rsea", tasks(second, "{}"), model, gate="none", start="r1")
    api.evaluate("r2", tasks(first + second + fresh, "Hi, {}!"))
    unmet = [*stored("test", 1), *stored("test", 2), *(text for text, _ in fresh)]
    assert sorted(stored("test", 3)) == sorted(f"Hi, {text}!" for text in unmet)


def test_forms_that_share_the_deciding_fact_are_no_copies():
    things, states, payments = (
        ["lamp", "rug", "tent", "clock", "kettle"],
        ["broken", "whole"],
        ["card", "cash", "cheque"],
    )
    forms = list(itertools.product(things, states, payments, ["Monday", "the porch", "noon"]))
    inputs = [
        f"I bought the {thing}. It arrived {state}. I paid by {paid}. It came at {at}."
        for thing, state, paid, at in forms
    ]
    answers = ["replace" if state == "broken" else LABELS[n % 7 % 2] for n, (_, state, _, _) in enumerate(forms)]
    inputs += [
        text.replace("arrived whole", other) for text in inputs if "whole" in text for other in ("is red", "is old")
    ]
    answers += [LABELS[n % 7 % 2] for n in range(len(inputs) - len(answers))]
    assert max(map(len, find_near_duplicates(inputs, answers).groups), default=0) < 10
