"""What the final test guards against, and what its verdict says."""

from pathlib import Path

import pytest
from support import RECORDING, cli, corridor, recorded, rows, scripted

from evogate import api
from evogate.engine.gate.statistics import level_of_tries

NEW = "def new(request): return 'new' in request['messages'][0]['content']"


def gate(tasks, *parts, **options):
    for name in ("old", "new"):
        Path(name).write_text(f"The {name} prompt.")
    return api.gate("old", "new", tasks, scripted(Path.cwd(), NEW, *parts), full_test=True, **options)


def test_the_arms_are_played_in_pairs_whose_order_the_seed_draws(tmp_path):
    def order(seed):
        (tmp_path / "calls.jsonl").unlink(missing_ok=True)
        gate(rows(60), RECORDING, "def act(request): return 'north'", seed=seed, reuse=False)
        calls = [call["messages"] for call in recorded(tmp_path)]
        assert [messages[-1] for messages in calls[::2]] == [messages[-1] for messages in calls[1::2]]
        return ["new" in messages[0]["content"] for messages in calls[::2]]

    assert 20 <= sum(first := order(0)) <= 40
    assert order(0) == first != order(1)


def test_a_model_that_is_bad_at_first_gives_no_gain():
    counted = "calls = []\ndef act(request):\n    calls.append(1)\n    return reply(request, len(calls) > 20)"
    result = gate(rows(100), counted)
    assert (result.outcome, result.test.empty, result.test.evolved) == ("empty", 0.9, 0.9)


def payments(rare):
    return [{"input": f"payment {n}", "answer": "fraud" if n < rare else "normal"} for n in range(200)]


def finder(found):
    """The old prompt finds that many frauds, with a third of the rest as false alarms. The new one finds none."""
    return f"""
def act(request):
    n = number(request)
    return "fraud" if not new(request) and (n < {found} or (n >= 20 and n % 3 == 0)) else "normal"
"""


def test_a_nominee_that_is_worse_on_the_mean_over_labels_is_not_confirmed():
    result = gate(payments(20), finder(20))
    assert (result.outcome, result.test.gain) == ("empty", 0.2)
    assert result.test.p < 0.001
    assert (result.test.labels.empty, result.test.labels.nominee) == (pytest.approx(5 / 6), 0.5)
    assert "'fraud' (20 to 0 of 20)" in result.explanation
    assert "Chance could explain" not in result.explanation
    assert "mean over labels 50.0% >= 83.3%" in cli("why", "r1", 3).stdout


def test_nor_is_one_that_abandons_a_rare_label_though_that_mean_rises():
    result = gate(payments(20), finder(5))
    assert result.test.labels.nominee > result.test.labels.empty
    assert result.outcome == "empty"
    assert "never right about 'fraud'" in result.explanation


def test_exact_answers_that_repeat_are_weighed_as_labels():
    assert gate(payments(20), finder(20), scorer="exact").outcome == "empty"


def test_a_loss_on_one_label_is_allowed_where_the_others_make_up_for_it():
    result = gate(rows(), "def act(request): return reply(request, new(request) != (number(request) % 4 == 0))")
    assert result.outcome == "confirmed"
    assert [own.label for own in result.test.labels.worse] == ["north"]


def test_a_study_does_not_confirm_a_row_that_gives_up_a_label(tmp_path):
    model = scripted(tmp_path, "new = taught", finder(20))
    study = api.compare(["memory:episodes=3"], payments(20), model, seeds=1)
    assert study.rows[1].p_holm < 0.05
    assert study.rows[1].verdict == "unproved"
    assert "Worse with every label weighed alike" in study.explanation


def test_the_verdict_says_how_much_of_the_gain_is_form():
    result = gate(
        rows(100),
        """
def act(request):
    n = number(request)
    if new(request):
        return reply(request, True) if n else "<think>on and on"
    return "<think>on and on" if n < 10 else "Good question." if n < 30 else reply(request, n >= 40)
""",
    )
    assert result.test.form.model_dump() == {
        "empty": {"cut_off": 10, "unreadable": 20},
        "nominee": {"cut_off": 1, "unreadable": 0},
        "gain": 0.29,
    }
    assert "10 cut off and 20 unreadable for the starting agent; 1 cut off and 0 unreadable" in result.explanation
    assert "+29.0 of the +39.0 points, and the others +10.0" in result.explanation


def test_an_action_that_is_not_on_offer_is_unreadable(tmp_path):
    game = corridor(tmp_path, "def see(self, text): return {'text': text, 'choices': ['walk', 'wait']}")
    result = api.evolve("static", game, scripted(tmp_path, "def act(request): return 'fly'"))
    assert result.test.form.empty.unreadable == 5 * result.test.tasks


def test_the_verdict_says_when_the_starting_agent_has_one_answer():
    said = "f'**north**, for reason {number(request)}'"
    result = gate(rows(40), f"def act(request): return reply(request, True) if new(request) else {said}")
    assert "one answer, 'north', to 40 of 40" in result.explanation


def test_a_clean_test_has_none_of_those_remarks():
    result = gate(rows(40), "def act(request): return reply(request, new(request) or number(request) < 20)")
    assert (result.outcome, result.test.form, result.test.usual_answer) == ("confirmed", None, None)


def test_with_groups_the_verdict_counts_tasks_and_groups():
    tasks = [row | {"group": f"g{number // 4}"} for number, row in enumerate(rows(40))]
    result = gate(
        tasks,
        "def act(request): return reply(request, new(request) == (0 < number(request) < 28) or number(request) >= 28)",
    )
    assert "27 tasks won, 1 lost; of 10 groups, 7 won, 0 lost" in result.explanation


@pytest.mark.parametrize("together", [1, 6])
def test_the_first_try_has_the_whole_level_and_all_later_ones_share_as_much_again(together):
    spent = [together * level_of_tries(earlier, together) for earlier in range(0, 60_000, together)]
    assert spent[0] == pytest.approx(0.05)
    assert 0 < sum(spent[1:]) < 0.05


def test_in_a_study_each_run_of_an_agent_plays_its_own_starting_arm(tmp_path):
    """The agent is wrong for its first 20 runs, which are those of the static row."""
    (tmp_path / "agent.py").write_text(
        "from pathlib import Path\n"
        "def agent(task):\n"
        "    with open('runs', 'a') as runs:\n"
        "        runs.write('.')\n"
        "    return task['input'].split()[0] if Path('runs').stat().st_size > 20 else 'nowhere'\n"
    )
    tasks = [row | {"input": f"{row['answer']} {'x' * number}"} for number, row in enumerate(rows(40))]
    model = scripted(tmp_path, "def act(request): return ''")
    static, memory = api.compare(["memory:episodes=1"], tasks, model, seeds=1, agent="py:agent.py:agent").rows
    assert (static.score, memory.score, memory.gain, memory.verdict) == (0, 1, 0, "unproved")


@pytest.mark.parametrize(
    ("usual", "rare", "scorer"),
    [
        ("none", "name{}x", None),
        ("0", "{}1", None),
        ("ok", "fraud", "regex"),
        ("Since {}.\n#### ok", "Since {}.\n#### fraud", None),
    ],
)
def test_a_gain_is_not_bought_with_rare_answers_that_are_no_labels(usual, rare, scorer, tmp_path):
    answers = [(usual if number % 10 else rare).format(number) for number in range(200)]
    tasks = [{"input": f"payment is number {number}", "answer": answer} for number, answer in enumerate(answers)]
    act = f"""
def act(request):
    knows = not taught(request) and (number(request) % 10 == 0 or chance(number(request)) < 0.65)
    return {answers!r}[number(request) if knows else int(taught(request))]
"""
    (tmp_path / "old").write_text("Answer.")
    (tmp_path / "new").write_text("LESSON")
    result = api.gate("old", "new", tasks, scripted(tmp_path, act), scorer=scorer, join_duplicates=False)
    assert result.test.p < 0.001
    assert result.outcome == "empty"


def test_the_verdict_says_when_the_gain_is_the_words_around_an_exact_answer():
    tasks = [{"input": f"Name the town of parcel {n}", "answer": f"Town {n}"} for n in range(20)]
    old = "f'That parcel goes to Town {n if n < 15 else n * 10} by van.'"
    result = gate(
        tasks, f"def act(request):\n    n = number(request)\n    return f'Town {{n}}' if new(request) else {old}"
    )
    assert (result.test.gain, result.test.wordy.model_dump()) == (1, {"empty": 15, "nominee": 0, "gain": 0.75})
    assert "Their tasks make up +75.0 points of the gain" in result.explanation
