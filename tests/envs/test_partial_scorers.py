"""The scorers json, set and f1, and the schemas that replies are held to."""

import json

import pydantic
import pytest
from support import SMALL_MODEL

from evogate import api
from evogate.core.options import FileOptions
from evogate.envs.protocol import Task
from evogate.envs.taskfiles.environment import Questions
from evogate.envs.taskfiles.tasks import load_tasks

TAGS = [["red"], ["red", "big"], ["old", "big"], ["old"], ["big", "old", "red"]]
ORDERS = [{"input": f"{n} figs for Ann", "answer": {"count": n, "to": "Ann"}} for n in range(40)]


def configured(answers, inputs=None, **options):
    records = [{"input": inputs[n] if inputs else f"task {n}", "answer": answer} for n, answer in enumerate(answers)]
    return load_tasks(records, FileOptions(**options)).environment


def grade(scorer, answer, reply):
    return Questions(configured([answer] * 10, scorer=scorer)).score(Task(id="t", input="?", answer=answer), reply)


@pytest.mark.parametrize(
    ("answer", "reply", "score"),
    [
        ('{"a": 1, "b": "x"}', 'Here: ```json\n{"b": "x", "a": 1.0}\n```', 1),
        ('{"a": 1, "b": "x"}', '{"a": 1, "b": "y"}', 1 / 2),
        ('{"a": 1, "b": "x"}', '{"a": "1"}', 0),
        ('{"a": 1, "b": "x"}', '{"a": 1, "b": "x", "c": 3}', 2 / 3),
        ('{"a": 1, "b": null}', '{"a": 1, "c": null}', 1),
        ('{"a": {"x": 1, "y": 2}, "b": [1, 2]}', '{"a": {"x": 1}, "b": [2, 1]}', 1 / 3),
        ('{"a.b": 1}', '{"a": {"b": 1}}', 0),
        ('[{"a": 1}, {"a": 2}]', '[{"a": 1}]', 1 / 2),
        ('{"a": true}', '{"a": 1}', 0),
        ('{"a": 1, "b": null, "c": null}', "{}", 0),
        ('[{"a": 1}, {"a": 2}, {"a": 3}]', '[{"a": 2}, {"a": 3}]', 2 / 3),
        ('[{"a": 1}, {"a": 2}]', '[{"a": 2}, {"a": 1}]', 1 / 3),
        ("[]", '[{"a": 1}]', 0),
        ("{}", "{}", 1),
        ("{}", '{"a": 1}', 0),
        ('{"a": 1}', '{"a": 1} or {"a": 2}', 0),
    ],
)
def test_json_gives_credit_for_each_field(answer, reply, score):
    assert grade("json", answer, reply).score == pytest.approx(score)


def test_jsons_feedback_names_the_wrong_fields_alone():
    feedback = grade("json", '{"a": 1, "b": 2, "c": 3}', '{"a": 1, "b": 5, "d": 4}').feedback
    assert feedback == '"b" should be 2, not 5. "c" is missing, and should be 3. "d" should have no value, and is 4.'


@pytest.mark.parametrize(
    ("answer", "reply", "score"),
    [
        ("red, big", "Big,red.", 1),
        ("red; big", '["big", "red"]', 1),
        ('["red", "big"]', "Tags: big, and red", 1),
        ('["red", "big"]', "- big\n- red\n- red", 1),
        ("['red', 'big']", "[big, red]", 1),
        *[
            ("red, big", reply, 1)
            for reply in ("**red, big**", '"big, red"', "<answer>red, big</answer>", "red and big")
        ],
        ("red, big", "The tags are red, big", 1),
        ("red, big", "red, big\n\nIt is red, and it is not small.", 1),
        ("red, big", "not red, big", 1 / 2),
        ("red|big", "red", 2 / 3),
        ("red, big", "red, old", 1 / 2),
        ("red", "red, big, old", 1 / 2),
        ('["Paris, Texas", "Rome"]', "Rome; Paris, Texas", 1),
        ('["lang:en", "spam"]', "spam, lang:en", 1),
        ("[1, 2]", "[2, 1]", 1),
        ("[]", "none", 1),
        ("[]", "red", 0),
        ("red", "", 0),
    ],
)
def test_set_takes_tags_in_any_order(answer, reply, score):
    assert grade("set", answer, reply).score == pytest.approx(score)


@pytest.mark.parametrize(
    ("answer", "reply", "score"),
    [
        ("the Eiffel Tower", "Answer: eiffel tower.", 1),
        ("Eiffel Tower", "the Eiffel Tower in Paris", 2 / 3),
        ("Denver Broncos", "Broncos Broncos", 1 / 2),
        ("C++", "C", 0),
        ("-5 degrees", "5 degrees", 1 / 2),
        ("北京大学", "北京", 2 / 3),
        ("Rome", "Paris", 0),
    ],
)
def test_f1_is_the_overlap_of_words(answer, reply, score):
    assert grade("f1", answer, reply).score == pytest.approx(score)


WORDS = [f"{one} {other}" for one in ("red", "old", "big", "new", "shy") for other in ("ox", "elk", "hen", "bee")]


@pytest.mark.parametrize(
    ("answers", "inputs", "scorer"),
    [
        ([row["answer"] for row in ORDERS], None, "json"),
        (TAGS * 8, None, "set"),
        (["; ".join(tags) for tags in TAGS] * 8, None, "set"),
        (WORDS, [f"In the yard a {words} was seen at dawn. Who?" for words in WORDS], "f1"),
        (WORDS, [f"Sort these words, please: {' '.join(words.split()[::-1])}" for words in WORDS], "exact"),
        ([f"AB-{n}" for n in range(20)], [f"Find the code in: my order AB-{n} is late" for n in range(20)], "exact"),
        ([["up"] * (n % 7) + ["left"] * (n // 7 + 1) for n in range(40)], None, "exact"),
        ([list(range(n, 2 * n)) for n in range(1, 20)], None, "exact"),
        (["Paris, France", "Lyon, France", "Rome, Italy"] * 10, None, "label"),
        (["Yes", "No", "Yes, partly", "No, partly"] * 10, None, "label"),
        ([*[", ".join(tags) for tags in TAGS] * 8, "red; old"], None, "set"),
        ([[{"at": n}] if n % 3 else [] for n in range(40)], None, "json"),
        (["yes", "no", "no, never"] * 10, None, "label"),
    ],
)
def test_the_answers_choose_the_scorer(answers, inputs, scorer):
    assert configured(answers, inputs).scorer == scorer


def test_a_schema_is_inferred_where_the_answers_agree():
    answers = [{"n": n / 2, "who": None if n % 3 else "Ann"} | ({"tags": ["x"]} if n % 2 else {}) for n in range(20)]
    fields = {
        "n": {"type": "number"},
        "who": {"type": ["string", "null"]},
        "tags": {"type": "array", "items": {"type": "string"}},
    }
    schema = {"type": "object", "properties": fields, "required": ["n", "who"], "additionalProperties": False}
    assert configured(answers).reply_schema == schema


@pytest.mark.parametrize("answer", [lambda n: {f"key {n}": 1}, lambda n: {"a": n if n % 2 else str(n)}])
def test_no_schema_is_inferred_where_they_do_not(answer):
    config = configured(list(map(answer, range(20))))
    assert (config.scorer, config.reply_schema) == ("json", None)


def test_answers_are_taught_in_the_order_that_the_schema_enforces():
    config = configured([{"a": n, "b": n} for n in range(20)])
    assert config.teacher()(Task(id="t", input="?", answer="{'b': 1, 'a': 2}")) == '{"a": 2, "b": 1}'


class Order(pydantic.BaseModel):
    count: int
    to: str


@pytest.mark.parametrize("wrap", [lambda own: own, lambda own: {"type": "json_schema", "json_schema": {"schema": own}}])
def test_both_arms_and_the_export_get_the_users_schema(wrap, tmp_path):
    (tmp_path / "order.json").write_text(json.dumps(wrap(Order.model_json_schema())))
    schemas = []
    api.evolve("fewshot", ORDERS, lambda request: schemas.append(request["schema"]) or "{}", schema="order.json")
    assert schemas == [api.export("r1").schema] * 40 == [Order.model_json_schema()] * 40


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"type": "object",\n}', "line 3: it is not valid JSON"),
        ('{"type": "object",\n"properties": {\n"to": {},\n"count": {\n"type": "int"}}}', "line 5: 'int' is not valid"),
        ('{"type": "object",\n"properties": {"to": {"$ref": "other.json"}}}', "line 2: 'other.json' is no part"),
        ('{\n"$ref": "#"}', "line 2: it refers to itself"),
        ('{"type": "object",\n"$schema": 5}', "line 2: .*must be a text"),
        ('{"count": 1}', "line 1: a JSON Schema is an object with"),
        ('{"type": "object", "required": ["day"]}', "item 1: the answer does not follow the schema"),
    ],
)
def test_a_malformed_schema_is_refused_with_its_line(text, message, tmp_path):
    (tmp_path / "order.json").write_text(text)
    with pytest.raises(api.InputError, match=message):
        load_tasks(ORDERS, FileOptions(schema="order.json"))


@pytest.mark.usefixtures("gguf_path")
def test_a_real_model_keeps_to_the_schema():
    api.evolve("static", ORDERS, SMALL_MODEL, split=(1, 1, 5), schema=Order, reply_tokens=60)
    whole = [row["action"] for row in api.records("r1") if "flaw" not in row["episode"]["steps"][0]]
    assert len([Order.model_validate_json(reply) for reply in whole]) >= 3


def test_a_scorers_further_measures_are_in_the_verdict():
    def score(item):
        return {"score": len(item["reply"]) > 2, "feedback": "Say more.", "length": len(item["reply"]), "note": "text"}

    result = api.evolve("fewshot", ORDERS, lambda request: "x" * len(request["messages"]), scorer=score)
    assert result.test.model_dump()["measures"] == {"length": {"empty": 2, "nominee": 14}}
    assert "Further measures: length 2 to 14." in result.explanation


def test_a_dict_without_a_score_is_a_breakdown():
    with pytest.raises(api.Paused, match="lacks 'score'"):
        api.evolve("static", ORDERS, lambda request: "x", scorer=lambda item: {"accuracy": 1})
