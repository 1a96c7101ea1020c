"""What the built-in scorers take a reply to say."""

# ruff: noqa: RUF001

import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LEARNER, need, rows, scripted, sql

from evogate import api
from evogate.core.errors import Breakdown
from evogate.envs.protocol import Task
from evogate.envs.scorers.choice import configure
from evogate.envs.scorers.grade import Form
from evogate.envs.taskfiles.environment import Questions, QuestionsConfig

TEAMS = ["billing", "shipping", "account", "card_arrival"] * 3
LETTERS = list("ABC") * 3
ASKED = "Which city is the capital?\n(A) Lyon\n(B) Paris\n(C) Nice\n(D) Paris, Texas"
ORDER = '{"part": "bolt", "count": 2, "rush": true}'


def questions(answers, scorer=None, **options):
    tasks = [Task(id="t", input="?", answer=answer) for answer in answers]
    return Questions(configure(tasks, answers, Form(scorer), (), semicolons=False), **options)


def play(environment, answer, reply, input="?"):
    return environment.world(Task(id="t", input=input, answer=answer), 0).step(reply)


def pairs(table):
    return [(key, reply) for key, replies in table.items() for reply in replies]


NUMBERS = {
    "7250": [
        *[r"\boxed{7{,}250}", r"$7\,250$", r"\boxed{7,\!250}", r"\boxed{\$7{,}250.00}", r"\(7\ 250\)", "7{,}250"],
        *["7 250", "7\u202f250 €", "7\xa0250", "CHF 7'250", "7\u2019250", "7_250", "７，２５０", "٧٬٢٥٠", "७२५०"],
        *[r"7.25 \times 10^3", r"$7.25\cdot10^{3}$", "7.25 × 10³", "7.25e3", "7.25 thousand", "$7.25k", "Rs.7,250"],
        *["7.250,00", "Seven thousand two hundred and fifty.", r"\boxed{\text{7,250 cm}^2}", "7250 m²"],
    ],
    "1234567": ["1,234,567", "12,34,567", "1.234.567", "1 234 567", "123万4567"],
    "1500000": [
        "1.5 million",
        "$1.5M",
        "1,5 Mio.",
        "15 lakh",
        r"1.5\text{ million}",
        "one million five hundred thousand",
    ],
    "-0.25": [r"\frac{-1}{4}", r"-\frac14", r"\dfrac{1}{-4}", r"\boxed{- \tfrac{1}{4}}", "\u2212¼", "-.25", "-0,25"],
    "-0.75": [r"\boxed{\left(-\frac{3}{4}\right)}", r"{-3 \over 4}", r"The answer is -\,0.75"],
    "1000": [r"\boxed{1~000}", r"\boxed{1,\,000}", "1000\nI added 998 and 2.", "It is 1000. Confidence: 95%"],
    "5": ["Answer:\n1. Add 2 and 3.\n2. That gives 5.", "The answer is not 3, it is 5", r"\boxed{5 \text{ or } 5.0}"],
    "-5": ["minus five", "negative 5", "-$5", "$-5", "x = - 5", r"-5^\circ C", "So 3 - 8 = \u20135."],
    "2.5": ["2 1/2", "2½", r"2\frac{1}{2}", r"2 \frac12", "5/2", "2,5", "2{,}5", "two and a half", "2.5 or 5/2"],
    "2/3": ["two thirds", "⅔", "4 / 6"],
    "0.001": ["10^-3", "1 × 10⁻³", r"10^{-3}"],
    "18": [
        *[r"So \boxed{18} eggs in 2 days.", "The answer is 18. She had 3 left.", "**Answer:** $18 (9 x 2)"],
        *["The answer is 9 * 2 = 18, as 20 - 18 = 2.", r"\boxed{x = 18}", "<answer>18</answer> Checked 2 times."],
        *['{"answer": 18, "confidence": 0.9}', "#### 18\nSee step 2", "It is 18, not 17.", "18 out of 20"],
        *["She makes $18 (9 eggs at $2).", "She makes **18** dollars in 1 day.", "18, because 20 - 18 = 2"],
        *["50% of 36 is \\(18\\)", "It costs $5 and $13, \\text{so} $18", "Answer: She has 3 bags of 6, so 18."],
        *["The answer is 17. Wait, the answer is 18.", "Eighteen", "achtzehn", "There are eighteen apples."],
        *[
            "- 18",
            "It rose from 12 to 18",
            "Answer: She has two full bags. That is 18.",
            "18 kg of CO2",
            "<think>Is the answer is 3?</think>18",
            "9 + 9 = **18**",
        ],
        *["\\[\n\\begin{aligned} x &= 9 \\times 2 \\\\ &= 18 \\end{aligned}\n\\]", "#### Step 1\nAdd 9.\nThat is 18"],
    ],
}
NO_NUMBER = [
    *["", "No one knows.", "17 or 18", r"\boxed{17} or \boxed{18}", "The answer is 18 or 19", "between 17 and 18"],
    *[
        "17-18",
        "20 - 18",
        "3:18",
        "1.2.18",
        "1/2/18",
        r"\boxed{18\pi}",
        r"\sqrt{18}",
        r"\frac{x}{18}",
        r"\boxed{18, 3}",
    ],
    *[
        "It is not 18",
        r"18 is too few: \boxed{x}",
        "18/0",
        "The answer is 18, 19 or 20",
        r"\boxed{18x}",
        r"\boxed{x < 18}",
        r"\boxed{18 h 30 min}",
        r"0.\overline{18}",
        r"2^{x+18}",
        "The answer is not 18.",
    ],
]


@pytest.mark.parametrize(("number", "reply"), pairs(NUMBERS))
def test_a_number_is_read_whole(number, reply):
    environment = questions([number], "numeric")
    assert play(environment, number, reply).score == 1
    assert play(environment, "4", reply).score == 0


@pytest.mark.parametrize("reply", NO_NUMBER)
def test_a_guess_or_a_part_of_an_expression_is_no_number(reply):
    assert play(questions(["18"]), "18", reply).unreadable


@pytest.mark.parametrize(
    "answer", [r"\boxed{1{,}250}", "1 250", "1'250", "1\u202f250 €", "１２５０", r"$\frac{2500}{2}$", "1.25 thousand"]
)
def test_an_answer_is_read_as_a_reply_is(answer):
    assert play(questions([answer, "3"]), answer, "So it is 1250.").score == 1


@pytest.mark.parametrize(
    ("input", "answer", "reply", "score"),
    [
        ("?", "0.25", "25%", 1),
        ("?", "25%", "0.25", 1),
        ("?", "25", r"25\%", 1),
        ("?", "25%", "0.25%", 0),
        ("?", "1.5", "1.5 million", 0),
        ("How much, in millions?", "1.5", "1.5 million", 1),
        ("How many?\nA) 13\nB) 14", "14", "(B)", 1),
        ("What do 16 cups cost?", "64", "She pays $64 for 16 cups.", 1),
        ("What do 16 cups cost?", "16", "She pays $64 for 16 cups.", 0),
        ("How long do 64 cups last?", "16", "The 64 cups last for 16 days.", 1),
        ("?", "120", "The answer is 15 gallons * 8 pints / gallon = 120 pints, or 1 tank.", 1),
        ("?", "190", "That is $30 + $160 or $190", 1),
        ("?", "50", "500 voted because 5 x 100 = 500\nShe won by 275 - 225 = 50", 1),
        ("?", "1.234,5", "1234.5", 1),
        ("?", "12,50 €", "12.5", 1),
    ],
)
def test_a_number_is_compared_by_what_it_means(input, answer, reply, score):
    assert play(questions([answer]), answer, reply, input).score == score


WRAPPERS = [
    *["(@)", "**@**", "`@`", '"@".', "Answer: @", "**Answer:** @", "**ANSWER**: **@**", "ANSWER: $@$", "[@]"],
    *[r"\boxed{@}", r"So: $\boxed{\text{@}}$.", "<answer>@</answer>", "```\n@\n```", "Here:\n```text\n@\n```"],
    *['{"answer": "@"}', '```json\n{"reason": "It fits.", "answer": "@"}\n```', "**@**\n\nIt fits that best."],
    *["@. It is the one that fits.", "@ because nothing else fits", "Let me think.\n**Final answer: @**", "- @"],
    *["I checked twice. So the answer is (@). ", "### Answer\n@", "<think>Hm.</think>\n@", "答案是@。"],
    *["The answer is @.\nNothing else would fit here.", "@\n\nExplanation: the rest do not fit."],
]
DENIALS = [
    *["@ or #", "# or @", "@, #", "@/#", "@\n#", "Either @ or #.", "not @", "It is not @.", "The answer is not @."],
    *["The answer is @ or #.", r"\boxed{#} or \boxed{@}", "I don't think the answer is @.", "@ is wrong", "@? No, #."],
    *["@. Actually, it is #.", "**@**\n\nIt could also be #.", "Neither # nor @", '{"answer": ["@", "#"]}', ""],
    *["The answer is @. Wait, the answer is #.", "#, not @", "(@) is incorrect.", "@ and #", "@, or maybe not"],
]
KINDS = {
    "label": (TEAMS, "?", "billing", "shipping"),
    "letter": (LETTERS, ASKED, "B", "D"),
    "bare letter": (LETTERS, "?", "B", "C"),
    "digit": (list("123") * 3, "?", "2", "3"),
    "exact": (["Paris", "Rome"], "?", "Paris", "Rome"),
    "exact letter": (["A", "B"], ASKED, "B", "C"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_choice_inside_a_wrapper_is_that_choice(kind):
    answers, input, right, other = KINDS[kind]
    environment = questions(answers, "exact" if kind.startswith("exact") else None)
    for choice, score in [(right, 1), (other, 0)]:
        assert [w for w in WRAPPERS if play(environment, right, w.replace("@", choice), input).score != score] == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_hedge_or_a_denial_is_not_right(kind):
    answers, input, right, other = KINDS[kind]
    environment = questions(answers, "exact" if kind.startswith("exact") else None)
    replies = [denial.replace("@", right).replace("#", other) for denial in DENIALS]
    assert [reply for reply in replies if play(environment, right, reply, input).score] == []


CHOSEN = {
    "B": ["b", "B)", "B. Paris", "(B) Paris", "B Paris", "Paris", "The capital is Paris.", "Option B", "I pick B."],
    "C": ["Answer - C", "I think C", "Not A. C.", "A and B are wrong, so C.", "Die Antwort ist C.", "C \u2705"],
    "A": ["A good guess is A.", "(A) is correct, and (B) is wrong.", "A\n\n- B: too large\n- C: too far south"],
    "D": ["Paris, Texas", "It is not B, so D."],
    None: [
        "B) Lyon",
        "It is Paris.\nOption (B) is also incorrect.",
        "B, but C is also possible",
        "(A) Lyon\n(B) Paris",
        "Paris or Lyon",
        "A city in France",
        "A) Lyon - no\nB) Paris - yes",
    ],
}


@pytest.mark.parametrize("form", ["{}", "({})"])
@pytest.mark.parametrize(("letter", "reply"), pairs(CHOSEN))
def test_an_option_is_known_by_its_letter_or_its_text(form, letter, reply):
    environment = questions([form.format(own) for own in "ABCD" * 3])
    right = [own for own in "ABCD" if play(environment, form.format(own), reply, ASKED).score]
    assert right == ([letter] if letter else [])


@pytest.mark.parametrize(("reply", "key"), [("(0) 2 pears", "0"), ("2 pears", "0"), ("(2) 1", "2"), ("2", "2")])
def test_a_numbered_option_is_not_taken_for_a_number_in_its_text(reply, key):
    task = Task(id="t", input="What is left?\n(0) 2 pears\n(1) none\n(2) 1", answer="1")
    assert questions(list("012") * 3).score(task, reply).answer == key


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("**billing**\n\nThe account was charged twice for shipping.", "billing"),
        ("billing - the complaint is about the account.", "billing"),
        ("billing, not shipping or account", "billing"),
        ("This belongs to the billing team.", "billing"),
        ("Category: Billing\nReason: it is about shipping.", "billing"),
        ("It is not billing but shipping.", "shipping"),
        ("Card arrival", "card_arrival"),
        ("Please tell me more about your account.", None),
        ("billing_address", None),
        ("Shipping takes three days.", None),
    ],
)
def test_a_label_counts_only_where_the_reply_puts_it_forward(reply, label):
    seen = play(questions(TEAMS), label or "account", reply)
    assert (seen.score, seen.unreadable) == ((1, False) if label else (0, True))


@pytest.mark.parametrize(
    ("answer", "reply", "score"),
    [
        ("Paris", "Paris, Texas", 0),
        ("apple", "apple\nbanana", 0),
        ("St", "The answer is St. Louis", 0),
        ("a*", "a", 0),
        ("(1, 2)", "[1, 2]", 0),
        ("__init__", "init", 0),
        ("1.1", "1.10", 0),
        ("7", "007", 0),
        ("1200", "1,200", 1),
        (r"\frac{\pi}{2}", r"\boxed{\dfrac{ \pi }{2}}", 1),
        ("Work.\nSo \\boxed{x+1}.", "x+1", 1),
        ("5 mW", "5 MW", 0),
        ("5 MW", "5 mW", 0),
        ("100 Mb", "100 MB", 0),
        ("5 kW", "5 KW", 1),
        ("iPhone", "iphone", 1),
    ],
)
def test_exact_keeps_what_tells_answers_apart(answer, reply, score):
    assert play(questions([answer], "exact"), answer, reply).score == score


def test_case_counts_where_the_task_is_to_change_it():
    environment, input = questions(["NEW YORK"], "exact"), "Write in upper case: New York"
    assert [play(environment, "NEW YORK", reply, input).score for reply in ("NEW YORK", "New York")] == [1, 0]


@pytest.mark.parametrize("scorer", ["label", "exact"])
@pytest.mark.parametrize(("one", "other"), [("mW", "MW"), ("MB", "Mb"), ("Co", "CO"), ("m", "M")])
def test_symbols_that_differ_in_case_are_two_answers(scorer, one, other):
    environment = questions([one, other, "Hz"] * 3, scorer)
    scores = [play(environment, answer, f"**{reply}**").score for answer in (one, other) for reply in (one, other)]
    assert scores == [1, 0, 0, 1]


@pytest.mark.parametrize("answers", [["Billing", "billing", "HR", "Hr"], ["A", "a", "B", "(b)"], ["No", "NO", "yes"]])
def test_careless_spellings_are_one_label(answers):
    assert len(questions(answers * 3).config.choices) == 2


SAME_ORDER = [
    '{"rush":true,"count":2.0,"part":"bolt"}',
    f"```json\n{json.dumps(json.loads(ORDER), indent=4)}\n```",
    f"Here it is [1]: {ORDER} Anything else?",
    f'The form is {{"part": "x"}}.\nAnswer: {ORDER}',
    f'<think>{{"part": "x"}}</think>{ORDER}',
    ORDER.replace("bolt", r"\u0062olt"),
]
OTHER_ORDER = [
    *(ORDER.replace(*change) for change in [("true", "1"), ("2", '"2"'), ("bolt", "Bolt"), ("}", ', "x": 0}')]),
    ORDER.replace("2", "2.000000000000000000000000000000001"),
    *[f"[{ORDER}]", f'{{"orders": [{ORDER}', f'{{"part": "nut"}} or {ORDER}', f"It is not {ORDER}", ORDER[:-1]],
]


@pytest.mark.parametrize("repeats", [1, 5])
def test_json_answers_are_compared_as_values(repeats):
    environment = questions([ORDER, '{"part": "nut"}'] * repeats)
    assert [reply for reply in SAME_ORDER + OTHER_ORDER if play(environment, ORDER, reply).score == 1] == SAME_ORDER


@pytest.mark.parametrize("reply", ["{'a': None}", "```python\n{'a': None}\n```", "Answer: {'a': None}"])
def test_a_reply_as_python_prints_it_is_a_value(reply):
    assert play(questions(['{"a": null}']), '{"a": null}', reply).score == 1


@pytest.mark.parametrize("scorer", ["label", "exact"])
def test_an_underscore_that_markdown_escapes_is_an_underscore(scorer):
    assert play(questions(TEAMS, scorer), "card_arrival", r"**card\_arrival**").score == 1


def test_json_labels_that_differ_in_key_order_are_one():
    assert len(questions(['{"a": 1, "b": 2}', '{"b": 2, "a": 1}', '{"a": 3}'] * 3).config.choices) == 2


@pytest.mark.parametrize(("reply", "score"), [('["a", 1.0]', 1), ("['a', 1]", 1), ('[1, "a"]', 0)])
def test_an_answer_as_python_prints_it_is_a_value_too(reply, score):
    assert play(questions(["['a', 1]"]), "['a', 1]", reply).score == score


@pytest.mark.parametrize("value", [list(range(1000, 1400)), {"名前": "東京" * 40}, {"a": {"b": [True] * 90}}])
def test_there_is_room_for_json_that_is_indented_and_fenced(value):
    reply = f"Here is the result:\n```json\n{json.dumps(value, indent=4)}\n```"
    tokens = re.findall(r"[a-zA-Z]{1,4}| +|.|\n", reply)
    assert len(tokens) < questions([json.dumps(value, ensure_ascii=False, separators=",:")]).reply_tokens


@pytest.mark.parametrize(
    ("answers", "scorer", "unreadable", "wrong", "answer"),
    [
        (TEAMS, None, "Sorry.", "**Shipping**", "shipping"),
        (["1", "2.5"], None, "Many.", r"\boxed{1{,}500.50}", "1500.5"),
        ([ORDER], None, "Two bolts.", 'So: {"b": 1.0, "a": []}', '{"a":[],"b":1}'),
        (["Paris"], None, " ", "The answer is **New  York**.", "new york"),
        (["a+"], "regex", "", "B", ""),
    ],
)
def test_a_scorer_says_what_a_reply_stands_for(answers, scorer, unreadable, wrong, answer):
    environment = questions(answers, scorer)
    assert [play(environment, answers[0], reply).unreadable for reply in (unreadable, wrong)] == [True, False]
    assert play(environment, answers[0], wrong).answer == answer


def test_an_alternative_answer_is_right_in_a_wrapper_too():
    task = Task(id="t", input="?", answer="billing", alternatives=("invoices",))
    assert [questions(TEAMS).score(task, reply).score for reply in ("**Invoices**", "shipping")] == [1, 0]


PIECES = [
    "\\frac",
    "\\boxed",
    "\\sqrt",
    "\\text",
    *'{}[]()"\\$^,./-0 19e½\n*',
    "10^",
    "answer: ",
    "billing",
    "B",
    " or ",
]


@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=25).map("".join))
def test_no_reply_makes_a_scorer_raise(reply):
    for answers in (TEAMS, LETTERS, ["1", "2.5"], [ORDER], ["Paris"]):
        assert play(questions(answers), answers[0], reply, ASKED).score in (0, 1)


@pytest.mark.parametrize("piece", ["[", "\\boxed{", "9", '{"a":', "<answer>"])
def test_a_reply_that_repeats_itself_without_end_is_wrong(piece):
    for answers in (TEAMS, ["1", "2.5"], [ORDER]):
        assert play(questions(answers), answers[0], piece * (100_000 // len(piece))).score == 0


def test_worked_solutions_and_listed_options_of_public_data_are_read():
    folder = Path(os.environ.get("EVOGATE_DATA", "unset"))
    need((folder / "gsm8k").is_dir() and (folder / "bbh").is_dir(), "GSM8K and BBH in EVOGATE_DATA")
    solutions = [json.loads(line)["answer"] for line in (folder / "gsm8k/test.jsonl").read_text().splitlines()]
    environment = questions(solutions)
    assert [own for own in solutions if not play(environment, own, own).score] == []
    examples = json.loads((folder / "bbh/date_understanding.json").read_text())["examples"]
    environment = questions([example["target"] for example in examples])
    for example in examples:
        lines = re.findall(r"^\(.\) .*", example["input"], re.MULTILINE)
        right = [line[:3] for line in lines if play(environment, example["target"], line, example["input"]).score]
        assert right == [example["target"]]


def test_a_stored_run_keeps_its_scoring_and_a_new_run_on_its_tasks_does_not():
    stored = QuestionsConfig.model_validate_json('{"scorer": "numeric", "choices": null, "reply_tokens": 384}')
    task = Task(id="t", input="?", answer="250")
    environments = [Questions(stored), Questions(stored.renew([task], None))]
    assert [environment.score(task, r"\boxed{7{,}250}").score for environment in environments] == [1, 0]
    assert environments[0].fingerprint == "numeric" != environments[1].fingerprint


def test_a_pattern_that_backtracks_without_end_is_a_breakdown():
    environment = questions(["(a+)+$"], "regex", timeout=3)
    with pytest.raises(Breakdown, match=r"regular expression gave no answer in 3 seconds"):
        play(environment, "(a+)+$", "a" * 80 + "!")
    assert play(environment, "(a+)+$", "aaa").score == 1


def test_a_scorer_that_hangs_pauses_the_run_and_gives_no_score(tmp_path, monkeypatch):
    monkeypatch.setattr("evogate.engine.runtime.batch.RETRY_SECONDS", ())
    (tmp_path / "s.py").write_text("def score(item):\n    while True: pass")
    with pytest.raises(api.Paused, match=r"the scorer .* gave no answer in 3 seconds"):
        api.evolve("rsea", rows(), scripted(tmp_path, LEARNER), scorer="py:s.py:score", timeout=3)
    assert sql("SELECT count(*) FROM episode") == [(0,)]


def test_a_scorer_that_is_edited_during_a_run_is_not_mixed_with_the_old_one(tmp_path):
    (tmp_path / "s.py").write_text("def score(item): return 1 / len(item['reply'])")
    environment = questions(["a"], "py:s.py:score")
    with pytest.raises(Breakdown, match="ZeroDivisionError"):
        play(environment, "a", "")
    (tmp_path / "s.py").write_text("def score(item): return 1")
    with pytest.raises(Breakdown, match="was edited"):
        play(environment, "a", "")


def test_eval_scores_an_old_runs_tasks_by_todays_rules(tmp_path, monkeypatch):
    model = scripted(tmp_path, LEARNER, "def act(request, own=act): return f'({own(request)})'")
    with monkeypatch.context() as old:
        old.setattr("evogate.envs.scorers.choice.REVISION", 1)
        (tmp_path / "a.txt").write_text("Sort.")
        (tmp_path / "b.txt").write_text("LESSON")
        assert api.gate("a.txt", "b.txt", rows(), model).test.evolved == 0
    assert api.evaluate("r1", nominee=True).test.evolved > 0.5


def test_an_answer_too_long_to_be_read_as_a_number_is_not_matched_by_any_text():
    answer = "7" * 500
    assert [play(questions([answer], "exact"), answer, reply).score for reply in ("No idea", answer)] == [0, 1]


@pytest.mark.parametrize("reply", ["5 MİLLİON", "5 mıllıon"])
def test_a_scale_word_with_a_turkish_i_does_not_break_the_scorer(reply):
    assert play(questions(["7"], "numeric"), "7", reply).score == 0


@pytest.mark.parametrize(
    ("answer", "reply", "score"),
    [("$5", "€5", 0), ("€5", "It is $5.", 0), ("€5", "$5$", 1), ("$5", "5", 1), ("5", "£5", 1)],
)
def test_another_currency_is_another_amount(answer, reply, score):
    assert play(questions([answer], "numeric"), answer, reply).score == score


@pytest.mark.parametrize(("answer", "reply"), [({"to": ["a", 1]}, '{ "to":["a",1.0] }'), (True, "true"), (12, "12")])
def test_an_answer_may_be_any_json_value(answer, reply):
    task = Task(id="t", input="?", answer=answer, fields={"order": {"id": 7}})
    stored = Task.model_validate_json(task.model_dump_json())
    environment = questions([task.answer_text], "exact")
    assert (stored, [environment.score(stored, text).score for text in (reply, "null")]) == (task, [1, 0])
