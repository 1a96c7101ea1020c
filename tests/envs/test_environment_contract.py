"""What every environment must do. Each is the real thing."""

from contextlib import closing
from types import SimpleNamespace

import games
import pytest
from support import episodes, rows, scripted

from evogate import api
from evogate.core.messages import ToolCall
from evogate.core.options import FileOptions
from evogate.engine.gate.splits import identity
from evogate.envs.games.environment import Interactive, load_game
from evogate.envs.protocol import Ability, Observation, Split, Task
from evogate.envs.taskfiles.environment import Questions
from evogate.envs.taskfiles.tasks import load_tasks

NONSENSE = ["", "xyzzy plugh", "a\nb\\x\0\ufffd <|im_end|> {{ 1 }} '; drop", "save", "quit", "z" * 5000]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("games")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVOGATE_CACHE", str(path))
        yield path


@pytest.fixture(scope="module", params=[None, *games.GAMES], ids=lambda game: game.__name__ if game else "questions")
def game(request, folder):
    if request.param is None:
        loaded = load_tasks(rows(), FileOptions())
        spec, tasks, environment = rows(), loaded.tasks, Questions(loaded.environment)
        solve = lambda task, first: [task.answer]  # noqa: E731
    else:
        spec, solve = request.param(folder)
        tasks, config, _ = load_game(spec, dict.fromkeys(Split, 2), None, 120)
        environment = Interactive(config, None, 120)
    with closing(environment):
        # As a resumed run has them.
        tasks = [Task.model_validate_json(task.model_dump_json()) for task in tasks]
        yield SimpleNamespace(spec=spec, tasks=tasks, environment=environment, solve=solve)


def got(awaited):
    return awaited if isinstance(awaited, Observation) else awaited.result()


def played(game, task, actions=None):
    with closing(game.environment.world(task, 7)) as world:
        seen = [got(world.reset())]
        for action in game.solve(task, seen[0]) if actions is None else actions:
            if not seen[-1].done:
                seen.append(got(world.step(action)))
    return seen


def test_tasks_are_distinct(game):
    assert len({task.id for task in game.tasks}) == len(set(map(identity, game.tasks))) == len(game.tasks) >= 6


def test_a_known_solution_wins_and_is_the_same_again(game):
    first, *between, last = seen = played(game, game.tasks[0])
    assert (bool(first.text), first.score, first.done) == (True, 0, False)
    assert all(0 <= step.score < 1 and not step.done for step in between[:-1])
    assert not any(step.done for step in between)
    assert (last.score, last.done) == (1, True)
    assert len(seen) - 1 <= game.environment.max_steps
    again = played(game, game.tasks[0])  # in the same worker, which the first episode must have left clean
    assert again == seen if Ability.REPLAY in game.environment.abilities else again[-1].score == 1


def test_nonsense_scores_nothing_and_breaks_nothing(game, tmp_path):
    tools = game.environment.tools[:2]
    calls = [ToolCall.read(name, given) for name in ("", *(tool.name for tool in tools)) for given in ("{", {"x": 1})]
    seen = played(game, game.tasks[0], calls if tools else NONSENSE)
    assert {step.score for step in seen} == {0}
    assert not seen[-1].done or game.environment.max_steps == 1


def test_episodes_side_by_side_do_not_disturb_each_other(game):
    tasks = game.tasks[:2]
    worlds = [game.environment.world(task, 7) for task in tasks]
    seen = [got(awaited) for awaited in [world.reset() for world in worlds]]
    plans = [game.solve(task, first) for task, first in zip(tasks, seen, strict=True)]
    for step in range(max(map(len, plans))):
        pending = {n: worlds[n].step(plan[step]) for n, plan in enumerate(plans) if not seen[n].done}
        seen = [got(pending.get(n, seen[n])) for n in range(2)]
    for world in worlds:
        world.close()
    assert [last.score for last in seen] == [1, 1]


def test_a_run_goes_to_its_end(game, tmp_path):
    if "tw-coin_collector --level" in game.spec:
        pytest.skip("generating 7 games is slow, and textworld_file plays the same adapter")
    model = scripted(tmp_path, "def act(request): return (request['choices'] or ['look'])[request['seed'] % 2 - 1]")
    options = {"max_steps": 2, "workers": 2} if isinstance(game.spec, str) else {}
    settings = {"generations": 1, "explore_steps": 8}
    result = api.evolve("rsea", game.spec, model, split=(3, 1, 5), settings=settings, **options)
    assert result.status == "finished"
    assert all(1 <= len(episode["steps"]) <= 2 for episode in episodes())
    assert any(entry.trigger == "propose" for entry in api.log("r1"))
