"""The actors, by what they ask the model."""

import json
from itertools import pairwise

import pytest
from support import EXAMPLES, RECORDING, corridor, episodes, recorded, rows, scripted

from evogate import api
from evogate.engine.actors.loops import Loops
from evogate.envs.protocol import Observation

SMALL = {"split": (2, 1, 5), "settings": {"generations": 1, "explore_steps": 0}, "reuse": False}
DOORS = "def see(self, text): return {'text': text, 'choices': ['back', 'on', f'knock {self.room}']}"
TALKER = "def act(request): return 'on' if request['choices'] else 'I muse. And then I'"


def acts(tmp_path, tasks, model=TALKER, **options):
    """The first episode's calls, and the result."""
    result = api.evolve("rsea", tasks, scripted(tmp_path, RECORDING, model), **SMALL | options)
    return [call for call in recorded(tmp_path) if call["purpose"] == "act"], result


@pytest.mark.parametrize(
    ("actor", "pattern", "cue"),
    [
        ("nothinking", "AAA", "door"),
        ("react", "TATATA", "what to do next"),
        ("plan", "TAAA", "plan for the whole task"),
        ("reflact", "TATATA", "where you stand"),
    ],
)
def test_each_style_thinks_where_it_should_and_the_prompt_only_grows(actor, pattern, cue, tmp_path):
    calls, result = acts(tmp_path, corridor(tmp_path, DOORS), actor=actor, show_actions="none")
    calls = calls[: len(pattern)]
    assert "".join("A" if call["choices"] else "T" for call in calls) == pattern
    assert cue in calls[0]["messages"][-1]["content"]
    for earlier, later in pairwise(calls):
        assert later["messages"][:-2] == earlier["messages"]
    assert [bool(step["thought"]) for step in episodes("seq = 1")[0]["steps"]].count(True) == pattern.count("T")
    assert result.test.empty == 1


SHELVES = """
def tasks(self):
    return [{"input": "Fetch the red jar.", "n": n} for n in range(20)]

def see(self, text):
    pots = [f"lift the pot {n}" for n in range(12)]
    return {"text": text, "choices": ["on", "lift the jar", "lift the red jar", *pots]}
"""


@pytest.mark.parametrize(("mode", "listed"), [("relevant", 2), ("all", 15), ("none", 0)])
def test_the_menu_stands_in_the_newest_message_alone(mode, listed, tmp_path):
    calls, _ = acts(tmp_path, corridor(tmp_path, SHELVES), show_actions=mode)
    *earlier, last = (message["content"] for message in calls[2]["messages"])
    assert (earlier[-2], len(calls[2]["choices"]), last.count("\n- ")) == ("room 1", 15, listed)
    assert ("things:\n- lift the red jar\n- lift the jar\n" in last) == (mode == "relevant")
    assert last.endswith("Fetch the red jar.") == (mode != "none")


@pytest.mark.parametrize(("reply", "score"), [("'fly'", 0), ("'  On.'", 1), ("'on' * 60_000", 0)])
def test_an_invalid_or_cut_off_action_costs_a_step_and_never_reaches_the_environment(reply, score, tmp_path):
    tasks = corridor(tmp_path, DOORS, "def during(self, action): assert action == 'on'")
    _, result = acts(tmp_path, tasks, f"def act(request): return {reply}", window=1000)
    assert (result.test.empty, len(episodes()[0]["steps"])) == (score, 3 if score else 5)


STUCK = """
def step(self, action):
    return {"text": "Out.", "score": 1, "done": True} if action == "on" else self.see("A wall.")
"""


@pytest.mark.parametrize("allow_loops", [False, True])
def test_an_agent_that_repeats_itself_is_made_to_try_something_else(allow_loops, tmp_path):
    model = "def act(request): return request['choices'][0]"
    _, result = acts(tmp_path, corridor(tmp_path, DOORS, STUCK), model, allow_loops=allow_loops)
    assert result.test.empty == (not allow_loops)


def test_without_a_list_the_agent_is_told_what_it_has_tried(tmp_path):
    model = "def act(request): return 'on' if 'other than: back' in request['messages'][-1]['content'] else 'back'"
    assert acts(tmp_path, corridor(tmp_path, STUCK), model)[1].test.empty == 1


def walked(*steps):
    loops, before = Loops(), Observation("start", ("a", "b", "c"))
    for action, text, *score in steps:
        after = Observation(text, before.choices, *score)
        loops.record(before, action, after)
        before = after
    return loops.choices(before)


def test_only_what_led_nowhere_is_spent():
    assert walked(("a", "one"), ("a", "two"), ("a", "three")) == ("a", "b", "c")
    assert walked(("a", "open"), ("b", "shut"), ("a", "open")) == ("c",)
    assert walked(("a", "same"), ("a", "same"), ("b", "gain", 0.5)) == ("a", "b", "c")
    assert walked(("a", "same"), ("a", "same"), *(("b", f"room {n}") for n in range(5))) == ("a", "b", "c")
    assert walked(("a", "start"), ("b", "start"), ("c", "start")) == ("a", "b", "c")


@pytest.mark.parametrize("options", [{}, {"actor": "react", "attempts": 2}], ids=["plain", "thinking and reflecting"])
def test_a_long_episode_stays_inside_the_window_and_keeps_its_task(options, tmp_path):
    long = """
    max_steps = 60
    def reset(self, task, seed):
        self.room = 0
        return "THE TASK " + "blah " * 2000 + "THE END"
    def step(self, action):
        self.room += 1
        return f"room {self.room} " + "dust " * (3000 if self.room == 30 else 20)
    """
    calls, _ = acts(
        tmp_path, corridor(tmp_path, long), "def act(request): return 'word ' * 500", window=1500, **options
    )
    for call in calls:
        assert sum(-(-len(m["content"].encode()) // 3) + 4 for m in call["messages"]) + call["max_tokens"] <= 1500
        assert any("THE TASK" in m["content"] and "THE END" in m["content"] for m in call["messages"])
        assert [m["role"] for m in call["messages"][1:]] == ["user", "assistant"] * (len(call["messages"]) // 2 - 1) + [
            "user"
        ]
    assert {len(episode["steps"]) for episode in episodes()} == {60}
    assert any("left out" in call["messages"][-1]["content"] for call in calls)


THIRD_TIME_LUCKY = """
def act(request):
    last = request["messages"][-1]["content"]
    if "what went wrong" in last:
        return f"NOTE{json.dumps(request['messages']).count('NOTE')}."
    return LABELS[(int(last.split()[4]) + ("NOTE1" not in last)) % 4]
"""


@pytest.mark.parametrize(("attempts", "score"), [(2, 0), (3, 1), (6, 1)])
def test_reflexion_retries_in_both_arms_and_never_shows_the_answer(attempts, score, tmp_path):
    (tmp_path / "scorer.py").write_text("def score(item): return item['reply'] == item['answer'], 'SECRET'")
    settings = {"layers": "skills", "rewrite": "small"}
    options = {"attempts": attempts, "gate": "none", "scorer": "py:scorer.py:score", "settings": settings}
    calls, result = acts(tmp_path, rows(), THIRD_TIME_LUCKY, **options)
    assert (result.test.empty, result.test.evolved) == (score, score)
    assert {len(episode["reflections"]) for episode in episodes()} == {min(attempts, 3) - 1}
    assert "SECRET" not in json.dumps(calls)
    assert f"best of up to {attempts} attempts" in result.explanation


def test_reflexion_shows_the_last_three_notes_and_keeps_the_best_attempt(tmp_path):
    model = """
    def act(request):
        text = json.dumps(request["messages"])
        return f"NOTE{request['seed']}" if "what went wrong" in text else str(text.count("NOTE"))
    """
    game = "def step(self, action): return {'text': 'Over.', 'score': 0.5 * (action == '1'), 'done': True}"
    calls, result = acts(tmp_path, corridor(tmp_path, game), model, attempts=5)
    assert [call["messages"][-1]["content"].count("NOTE") for call in calls[:9:2]] == [0, 1, 2, 3, 3]
    assert result.test.empty == 0.5
    assert calls[1]["messages"][-1]["content"].startswith("Over.")


def test_a_call_budget_counts_thoughts_and_attempts(tmp_path):
    options = {"actor": "react", "attempts": 2, "max_steps": 2, "split": (4, 4, 5), "settings": {}}
    with pytest.raises(api.InputError, match="takes 90 calls"):
        acts(tmp_path, corridor(tmp_path), max_calls=89, **options)
    _, result = acts(tmp_path, corridor(tmp_path), max_calls=170, **options)
    assert (result.calls <= 170, "ended the search early" in result.explanation) == (True, True)


IMITATOR = """
def act(request):
    said = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
    start = max(n for n, message in enumerate(request["messages"]) if "Task:" in message["content"])
    if start == 1:  # nothing to imitate
        return request["choices"][int(chance(request["messages"]) * len(request["choices"]))]
    assert all(action.startswith(("take", "open")) for action in said) and start == 13
    lock = request["messages"][start]["content"].split(" lock")[0].split()[-1]
    return f"take the {lock} key" if start == len(request["messages"]) - 1 else request["choices"][0]
"""


def test_rsea_learns_the_example_environment_from_its_wins_without_their_detours(tmp_path):
    tasks, model = f"py:{EXAMPLES / 'lockbox.py'}:Lockbox", scripted(tmp_path, IMITATOR)
    result = api.evolve("rsea", tasks, model, workers=2, settings={"generations": 1})
    assert (result.outcome, result.test.evolved, result.test.empty < 0.4) == ("confirmed", 1, True)


def test_only_an_agent_that_never_succeeds_explores_and_only_on_evolve_tasks(tmp_path):
    model = "def act(request): return 'on' if request['temperature'] else 'back'"
    calls, _ = acts(tmp_path, corridor(tmp_path, STUCK), model)
    assert [episode["score"] for episode in episodes("seq <= 2")] == [0, 1, 1]
    assert sum(call["temperature"] for call in calls) == 2
    (tmp_path / "calls.jsonl").unlink()
    assert {call["temperature"] for call in acts(tmp_path, corridor(tmp_path))[0]} == {0}


@pytest.mark.parametrize(("lesson", "kept"), [("Wind the sluice.", False), ("If a door does not open, go on.", True)])
def test_a_lesson_about_the_prompts_own_example_is_left_out(lesson, kept, tmp_path):
    writer = f"def write(request): return json.dumps(dict.fromkeys(request['schema']['properties'], {lesson!r}))"
    acts(tmp_path, corridor(tmp_path), f"{TALKER}\n{writer}")
    assert (lesson in api.log("r1")[2].evidence["candidate"]["text"]) == kept


def test_a_step_that_shows_what_a_later_one_needs_is_no_detour(tmp_path):
    game = """
    def step(self, action):
        text = f"It says {self.task + 4700}." if action == "read" else "Nothing."
        return {"text": text, "score": action == f"dial {self.task + 4700}", "done": action.startswith("dial")}
    """
    model = """
    def act(request):
        last = request["messages"][-1]["content"]
        return "hum" if last.startswith("door") else f"dial {last[8:12]}" if "says" in last else "read"
    """
    acts(tmp_path, corridor(tmp_path, game), model)
    cases = api.log("r1")[2].evidence["candidate"]["cases"]
    assert [case["reply"].split()[0] for case in cases] == ["read", "dial"] * 2


def test_seeds_that_give_the_same_episodes_count_once(tmp_path):
    same = "def reset(self, task, seed): self.room = 0; return 'start'"
    model = "def act(request): return 'on' if taught(request) else 'back'"
    _, result = acts(tmp_path, corridor(tmp_path, same, STUCK), model, split=(2, 2, 16))
    assert (result.test.gain, result.test.p, result.outcome) == (1, 0.5, "empty")
    assert "leaves 1 independent of 16" in result.explanation
