"""The race of `auto`, its classifier, and the plain examples that it starts from."""

import json
import random
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from scenes import ANY_ACTION, WORLDS
from support import EXAMPLES, LEARNER, PARCEL_LEARNER, cli, parcels, rows, scripted, sql, triggers

from evogate import api

TOPICS = {
    "fruit": "apple pear plum fig",
    "tool": "saw drill axe file",
    "pet": "cat dog hamster newt",
    "boat": "raft punt yawl ark",
}
TOPIC_OF = {word: topic for topic, words in TOPICS.items() for word in words.split()}
ODD = "quux"
"""A message with this word has the topic that its last number gives, which no classifier can tell."""


def messages(count=240, odd_share=0.0):
    draw, made = random.Random(0), []
    for number in range(count):
        noise = " ".join("".join(draw.choices("bcdghklmnprst", k=6)) for _ in range(3))
        topic = list(TOPICS)[number % 4]
        word = ODD if draw.random() < odd_share else draw.choice(TOPICS[topic].split())
        made.append({"input": f"{noise} {word} {number}", "answer": topic})
    return made


def embed(texts):
    """It knows the topics' words, and hashes the others."""
    vectors = np.zeros((len(texts), 36))
    for row, text in enumerate(texts):
        for word in text.split():
            known = word in TOPIC_OF
            vectors[row, list(TOPICS).index(TOPIC_OF[word]) if known else 4 + zlib.crc32(word.encode()) % 32] += (
                3 if known else 0.3
            )
    return vectors


def guessing(request):
    return request["choices"][0] if request["choices"] else ""


def evolve(method="auto", tasks=None, model=guessing, **options):
    embedder = {} if method in ("fewshot", "rsea") else {"embedder": embed}
    return api.evolve(method, tasks or messages(), model, **embedder, **options)


def inputs(split):
    return [
        json.loads(body)["input"]
        for (body,) in sql("SELECT text.body FROM task JOIN text ON text.hash = task.body WHERE split = ?", split)
    ]


def test_where_the_classifier_wins_no_model_is_needed():
    result = evolve()
    assert (result.outcome, result.test.evolved, result.test.alternatives["classifier"]) == ("confirmed", 1, 1)
    assert "No language model is needed" in result.explanation
    assert api.ask("r1", "a big hamster", model="missing.gguf").reply == "pet"


def test_the_classifiers_export_settles_a_task_and_embeds_only_that(tmp_path):
    evolve()
    (tmp_path / "out.json").write_text(api.export("r1").model_dump_json())
    embedded = []

    def counting(texts):
        embedded.extend(texts)
        return embed(texts)

    assert api.load("out.json").request("a sharp axe")["choices"] == ["tool"]
    assert (api.load("out.json").model, api.load("out.json", embedder=counting).guidance("a yawl").choices) == (
        "",
        ("boat",),
    )
    assert len(embedded) > 100  # another embedder's vectors must not be mixed with the stored ones


def test_a_model_is_asked_only_where_the_classifier_is_unsure():
    asked = []

    def counts_odd_ones(request):
        *_, word, number = request["messages"][-1]["content"].split()
        if request["purpose"] != "act" or len(request["choices"]) == 4:
            return guessing(request)
        asked.append(word)
        return list(TOPICS)[int(number) % 4]

    result = evolve(tasks=messages(400, odd_share=0.3), model=counts_odd_ones, full_test=True)
    assert result.test.evolved > result.test.alternatives["classifier"] + 0.05
    assert (asked.count(ODD) > 0.5 * len(asked), "shortlist" in result.view[0].rows[0]["contender"]) == (True, True)


def test_a_loser_is_dropped_after_one_round_and_why_says_so():
    evolve()
    seq = next(entry.seq for entry in api.log("r1") if entry.trigger == "reject")
    assert "it played 16 of 120 tasks" in api.why("r1", seq).rules[0].statement
    assert "Not tried: shortlist, since the leader has 100%." in cli("log", "r1").output


def test_every_row_that_is_not_test_is_learned_from():
    evolve(tasks=messages(1000))
    learned = {case["input"] for case in api.export("r1").recipe.value["cases"]}
    assert (len(learned), learned & set(inputs("test"))) == (800, set())


def test_a_study_gives_its_rows_one_split_and_exports_its_best(tmp_path):
    study = api.compare(["fewshot", "auto"], messages(600), guessing, embedder=embed, seeds=1)
    assert ([row.verdict for row in study.rows[1:]], api.export("s1").run) == (["unproved", "confirmed"], "s1.auto.0")


def test_a_study_without_a_confirmed_run_exports_nothing():
    api.compare(["fewshot"], messages(), guessing, seeds=1)
    with pytest.raises(api.InputError, match="has no confirmed run"):
        api.export("s1")


def test_a_later_run_is_not_validated_on_what_the_refit_learned():
    evolve()
    learned = set(inputs("evolve") + inputs("validate"))
    evolve(tasks=messages(600), start="r1")
    later = sql("SELECT text.body FROM task JOIN text ON text.hash = task.body WHERE run = 2 AND split != 'evolve'")
    assert learned.isdisjoint(json.loads(body)["input"] for (body,) in later)


@pytest.mark.parametrize("method", ["auto", "nearest", "fewshot"])
def test_no_task_is_shown_a_test_task_or_itself_and_the_writer_sees_only_evolve(method):
    calls = []
    evolve(method, messages(odd_share=1), lambda request: calls.append(request) or guessing(request))
    shown = [{message["content"] for message in call["messages"][:-1]} for call in calls]
    assert not any(
        call["messages"][-1]["content"] in own or own & set(inputs("test"))
        for call, own in zip(calls, shown, strict=True)
    )
    written = json.dumps([call for call in calls if call["purpose"] != "act"])
    assert [text for text in inputs("validate") + inputs("test") if text in written] == []


def test_fewshot_shows_each_label():
    evolve("fewshot", settings={"cases": 4})
    assert {message["content"] for message in api.export("r1", nominee=True).messages[2::2]} == set(TOPICS)


def test_nearest_shows_the_nearest_last():
    evolve("nearest")
    example = inputs("evolve")[5]
    assert api.export("r1", nominee=True).render(example)[-3]["content"] == example


def test_on_free_text_the_plain_examples_play_the_test_too():
    def copying(request):
        shown = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
        return shown[-1] if shown else "{}"

    tasks = [row | {"answer": {"topic": row["answer"], "id": number}} for number, row in enumerate(messages())]
    result = evolve(tasks=tasks, model=copying)
    assert (result.outcome, result.test.alternatives["nearest"]) == ("confirmed", result.test.evolved)
    assert result.test.alternatives["fewshot"] < 0.2 < result.test.evolved


def test_rules_are_written_on_top_of_the_better_cases():
    def model(request):
        if request["purpose"] != "act":
            return json.dumps(dict.fromkeys(request["schema"]["properties"], "Count twice"))
        number, knows = (
            int(request["messages"][-1]["content"].split()[-1]),
            "Count twice" in request["messages"][0]["content"],
        )
        return str(number if len(request["messages"]) > 2 and (knows or number % 2) else -1)

    result = evolve(tasks=[row | {"answer": number} for number, row in enumerate(messages())], model=model)
    assert (result.view[0].rows[0]["contender"], result.test.evolved) == ("cases with rules", 1)


def test_rules_are_written_for_the_labels_that_are_confused():
    def model(request):
        if request["purpose"] == "contrast":
            return json.dumps({"first": "it counts one way", "second": "it counts the other"})
        if request["purpose"] != "act" or "it counts" not in request["messages"][0]["content"]:
            return guessing(request)
        return list(TOPICS)[int(request["messages"][-1]["content"].split()[-1]) % 4]

    result = evolve(tasks=messages(400, odd_share=0.4), model=model, writer=model)
    assert re.search(r"If it counts one way, reply \w+\. If it counts the other, reply \w+\.", result.context)


def test_where_examples_do_not_help_a_whole_method_runs(tmp_path):
    result = evolve(tasks=rows(), model=scripted(tmp_path, LEARNER))
    assert (result.outcome, "LESSON" in api.export("r1").context) == ("confirmed", True)


def test_a_game_gets_workflows_that_eval_and_export_know(tmp_path):
    result = api.evolve("auto", f"py:{WORLDS}:Ship", scripted(tmp_path, ANY_ACTION), split=(24, 8, 8), workers=2)
    assert (result.outcome, api.export("r1").recipe.method, api.evaluate("r1").test.evolved) == ("confirmed", "uce", 1)


def test_a_game_with_a_verifier_is_served_too(tmp_path):
    result = api.evolve("auto", parcels(tmp_path, rows(60)), scripted(tmp_path, PARCEL_LEARNER), verify=True)
    assert (result.outcome, "delegate" in triggers(api.log("r1"))) == ("confirmed", True)


def test_a_workspace_runs_a_method_that_suits_it():
    cost = api.estimate("auto", f"workspace:{EXAMPLES}/workspace", guessing, embedder=embed)
    assert cost.calls > api.estimate("static", f"workspace:{EXAMPLES}/workspace", guessing).calls


@pytest.mark.parametrize("calls", [240, 300])
def test_a_budget_is_kept_and_the_free_contender_still_wins(calls):
    result = evolve(tasks=messages(odd_share=0.3), max_calls=calls)
    assert (result.outcome, result.calls <= calls) == ("confirmed", True)


def test_any_method_is_put_beside_a_classifier():
    result = evolve("rsea")
    assert result.test.alternatives["classifier"] > 0.9
    assert ("by words alone" in result.explanation, "run evolve with no method" in result.explanation) == (True, True)
    assert "the nearest example" in api.report("r1")


def test_evolve_without_a_method_is_auto(tmp_path):
    Path("tasks.jsonl").write_text("\n".join(map(json.dumps, messages(80))))
    model = scripted(tmp_path, "def act(request): return request['choices'][0]")
    assert json.loads(cli("evolve", "--tasks", "tasks.jsonl", "--model", model, "--json").stdout)["method"] == "auto"


def test_plain_examples_need_a_task_file(tmp_path):
    with pytest.raises(api.InputError, match="an environment has none"):
        api.evolve("fewshot", parcels(tmp_path, rows(60)), guessing)


def test_another_program_can_follow_the_exports_steps():
    evolve(tasks=messages(odd_share=0.3))
    export, new = api.export("r1"), [f"{ODD} {noise} 7" for noise in ["one", "two", "three", "four", "five", "six"]]
    cases = export.recipe.value["cases"]
    labels = sorted({case["reply"] for case in cases})
    raw = embed([*(case["input"] for case in cases), *labels, *new])
    raw /= np.linalg.norm(raw, axis=1, keepdims=True)
    known = raw[: -len(new)]
    vectors = (raw - known.mean(0)) / np.sqrt(known.var(0) + 0.05 * known.var(0).mean())
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    near, targets = (
        vectors[: -len(new)],
        np.eye(4)[[labels.index(own) for own in (*(case["reply"] for case in cases), *labels)]],
    )
    weights = np.linalg.solve(
        np.exp(2 * (near @ near.T - 1)) + 0.1 * np.eye(len(near)), np.exp(2 * (near @ vectors[-len(new) :].T - 1))
    )
    assert [export.request(text)["choices"] for text in new] == [
        [labels[best]] for best in (weights.T @ targets).argmax(1)
    ]
    assert "exp(2 (cosine - 1)), solve (K + 0.1 I)" in " ".join(export.usage)


def test_a_classifier_that_compares_words_is_exported_as_it_was_tested():
    def blind(texts):
        return [[zlib.crc32(text.encode()) % 7, 1, len(text) % 3] for text in texts]

    api.evolve("auto", messages(200), guessing, embedder=blind)
    export = api.export("r1")
    assert (export.recipe.value["features"], export.request("my hamster")["choices"]) == ("words", ["pet"])
    with pytest.raises(api.InputError, match="a skill cannot hold"):
        api.export("r1", skill="my-skill")


def test_a_weak_classifier_leaves_room_for_a_whole_method():
    def learning(request):
        if request["purpose"] != "act":
            return json.dumps(dict.fromkeys(request["schema"]["properties"], "LESSON"))
        knows = "Skills" in request["messages"][0]["content"]
        return list(TOPICS)[int(request["messages"][-1]["content"].split()[-1]) % 4] if knows else guessing(request)

    assert evolve(tasks=messages(300, 0.75), model=learning).test.evolved == 1


def test_a_model_that_needs_a_case_of_each_label_gets_them():
    def imitating(request):
        shown = {message["content"] for message in request["messages"] if message["role"] == "assistant"}
        if request["purpose"] != "act" or len(shown) < 4:
            return guessing(request)
        return list(TOPICS)[int(request["messages"][-1]["content"].split()[-1]) % 4]

    assert evolve(tasks=messages(300, 0.5), model=imitating).test.evolved == 1


def test_a_label_that_the_starting_agent_gives_to_everything_is_not_abandoned():
    tasks = [row | {"answer": "other"} if number % 25 == 0 else row for number, row in enumerate(messages(400))]
    assert evolve(tasks=tasks, model=lambda request: "other" if request["choices"] else "").outcome == "confirmed"


def test_a_settled_task_is_not_tried_again():
    evolve(tasks=messages(120, 0.3), attempts=2)
    assert {
        row["episode"]["reflections"] == [] for row in api.records("r1") if row["episode"]["steps"][0].get("piloted")
    } == {True}


def test_an_export_shows_the_cases_that_fitted_the_test():
    tasks, calls = [row | {"input": f"{'長' * 80} {row['input']}"} for row in messages(60)], []
    evolve("nearest", tasks, lambda request: calls.append(request["messages"]) or guessing(request), window=512)
    tested = [own for own in calls if len(own) > 2]
    assert [api.export("r1", nominee=True).render(own[-1]["content"]) for own in tested[:3]] == tested[:3]
    assert max(map(len, tested)) < 10


def test_the_race_is_among_the_decisions_and_the_curve_never_falls():
    evolve("auto", messages(120, odd_share=0.3), guessing)
    raced = [entry.seq for entry in api.log("r1") if entry.source in ("RACE", "TEST")]
    assert [entry.seq for entry in api.log("r1", decisions=True) if entry.trigger != "discard"] == raced
    cli("report", "r1")
    points = re.search(r'class="line validate" points="([\d. ,]+)"', Path("r1.html").read_text())[1]
    heights = [float(point.partition(",")[2]) for point in points.split()]
    assert len(raced) > 3
    assert heights == sorted(heights, reverse=True)
