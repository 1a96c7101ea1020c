"""Rules alone: the clues that code finds, the writer's drafts, and their trial on evolve tasks."""

import itertools
import json
import random
import re

import pytest
from support import LEARNER, RECORDING, cli, recorded, rows, scripted, sql, triggers

from evogate import api
from evogate.engine.context import Case
from evogate.machines.rsea.marks import find_marks, usual_label

RULES_ALONE = {"layers": "strategy,skills", "generations": 1}
CHOOSY = """
def write(request):
    (field,) = request["schema"]["properties"]
    is_good = field == "strategy" and next(DRAFTS) == 1
    return json.dumps({field: "LESSON one" if is_good else f"idle {request['seed']}"})

def act(request):
    system = request["messages"][0]["content"]
    return reply(request, "idle" not in system and (taught(request) or number(request) % 3 == 0))

DRAFTS = iter(range(99))
"""


def parcels(form, count=150):
    draw = random.Random(0)
    for _ in range(count):
        weight, kind = draw.randint(1, 60), draw.choice(["glass", "paper", "cloth", "steel"])
        yield Case(
            input=form.format(kind=kind, weight=weight),
            reply="pad" if kind == "glass" else "van" if weight > 20 else "bike",
        )


@pytest.mark.parametrize(
    "form",
    [
        "{kind}, {weight} kg",
        "kind: {kind}\nweight: {weight}",
        '{{"kind": "{kind}", "weight": {weight}}}',
        "${weight}.00 of {kind}",
    ],
)
def test_an_exception_is_marked_before_the_limit_that_it_breaks(form):
    (exception, limit), rest = find_marks(list(parcels(form)))
    assert (exception.label, [clue.text for clue in exception.clues]) == ("pad", ["glass"])
    assert limit.clues[0].text.endswith("is 20 or less" if limit.label == "bike" else "is over 20")
    assert {limit.label, usual_label(rest)} == {"bike", "van"}


def test_labels_that_nothing_decides_are_seldom_marked():
    def is_marked(seed):
        draw = random.Random(seed)
        cases = [case.model_copy(update={"reply": draw.choice("ab")}) for case in parcels("{kind}, {weight} kg", 60)]
        return bool(find_marks(cases)[0])

    assert sum(map(is_marked, range(40))) <= 2


def test_only_the_draft_that_helps_is_kept_and_each_is_on_record(tmp_path):
    result = api.evolve("rsea", rows(), scripted(tmp_path, CHOOSY), settings=RULES_ALONE)
    assert (result.outcome, result.context, result.test.evolved) == ("confirmed", "LESSON one", 1)
    (screened,) = [entry.evidence["screened"] for entry in api.log("r1") if entry.source == "SCREEN"]
    assert [draft["lessons"] for draft in screened if draft["kept"]] == [["LESSON one"]]
    assert {draft["tasks"] for draft in screened if not draft["kept"]} == {12}
    assert re.search(r"Kept, at \+\d+ points on 24 evolve tasks: LESSON one", cli("why", "r1", 4).output)


def test_if_no_draft_helps_nothing_is_validated(tmp_path):
    model = scripted(tmp_path, "def act(request): return reply(request, number(request) % 3 == 0)")
    assert "try a larger --model" in api.evolve("rsea", rows(), model, settings=RULES_ALONE).explanation
    assert triggers(api.log("r1"))[2:4] == ["screen", "discard"]


def test_the_marked_conditions_form_one_list_with_its_default(tmp_path):
    follower = """
    def write(request):
        clue = request["messages"][-1]["content"].partition("Clue: ")[2]
        return json.dumps({next(iter(request["schema"]["properties"])): clue.replace("the words", "it is")})

    def act(request):
        kind, weight = request["messages"][-1]["content"].split()[:2]
        knows = "Otherwise, reply" in request["messages"][0]["content"]
        return "pad" if kind == "glass" or not knows else "van" if int(weight) > 20 else "bike"
    """
    cases = zip(parcels("{kind} {weight} kg", 300), itertools.product("abcdefghij", repeat=3), strict=False)
    tasks = [{"input": f"{case.input} to {''.join(town)}", "answer": case.reply} for case, town in cases]
    result = api.evolve("rsea", tasks, scripted(tmp_path, follower), settings=RULES_ALONE, join_duplicates=False)
    assert result.context.splitlines()[1] == "- If it is glass, reply pad"
    assert [line.split()[1:3] for line in result.context.splitlines()[2:]] == [
        ["Otherwise,", "if"],
        ["Otherwise,", "reply"],
    ]
    assert result.test.evolved == 1


def test_no_held_out_task_is_shown_to_the_writer(tmp_path):
    api.evolve("rsea", rows(), scripted(tmp_path, CHOOSY, RECORDING), settings=RULES_ALONE)
    written = str([call for call in recorded(tmp_path) if call["purpose"] != "act"])
    shown = {
        split
        for split, body in sql("SELECT split, text.body FROM task JOIN text ON hash = task.body")
        if json.loads(body)["input"] in written
    }
    assert shown == {"evolve"}


def test_auto_turns_to_rules_alone_where_examples_do_not_help(tmp_path):
    embedder = scripted(tmp_path, "def model(texts): return [[chance(text), 1] for text in texts]", name="embed.py")
    plain = "def act(request, own=act): return own(request) if len(request['messages']) == 2 else 'north'"
    model = scripted(tmp_path, CHOOSY, plain)
    result = api.evolve("auto", rows(), model, embedder=embedder, scorer="exact")
    assert (result.view[0].rows[0]["contender"], result.test.evolved) == ("rules alone", 1)


@pytest.mark.parametrize(("scale", "shift", "limit"), [(1, -30, "-10"), (125_000, 0, "2500000"), (0.25, 0, "5")])
def test_a_limit_keeps_its_sign_and_its_digits(scale, shift, limit):
    cases = [Case(input=f"It is at {n * scale + shift} now", reply="ab"[n > 20]) for n in range(60)]
    assert limit in find_marks(cases)[0][0].clues[0].text.split()


def test_a_script_without_spaces_has_words_too():
    cases = [
        Case(input=f"{one}想{what}{other}", reply=what)
        for one in "我他她们"
        for what in ("退款", "快递")
        for other in "了吗呢"
    ]
    (mark, *_), _ = find_marks(cases)
    assert set(mark.clues[0].text) & set(mark.label)


def test_a_task_that_breaks_while_drafts_are_tried_can_be_skipped(tmp_path):
    breaks = """
    def before(request):
        if request["purpose"] == "act" and taught(request) and not (HERE / "broke").exists():
            raise ConnectionError("the model is down")
    """
    with pytest.raises(api.Paused, match="--skip") as pause:
        api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, breaks), settings=RULES_ALONE)
    (tmp_path / "broke").touch()
    assert api.resume(skip=re.findall(r"--skip (\w+)", str(pause.value))).outcome == "confirmed"


def test_drafts_that_the_context_has_no_room_for_are_named_as_that(tmp_path):
    wordy = """def write(request): return json.dumps(dict.fromkeys(request["schema"]["properties"], "LESSON " * 20))"""
    result = api.evolve(
        "rsea", rows(), scripted(tmp_path, LEARNER, wordy), settings=RULES_ALONE | {"context_tokens": 16}
    )
    assert "context_tokens" in result.explanation
    assert api.why("r1", 4).details[0].startswith("Left out, as too long")
