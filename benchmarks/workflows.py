"""A finished run's workflows on every test task of its game, with the run's model and with none.

Only the context's arm is played, so this says how often it wins and proves no gain. With no model, the first of
several options is taken, and an episode ends where its workflow has no step. With --as-text, a model is told the whole
context as plain text instead, and chooses every action itself.
"""

import json
from collections import defaultdict
from statistics import fmean

import click

from evogate import api
from evogate.api.exports.artifact import read_artifact
from evogate.api.run.setup import open_setup
from evogate.core.options import DEFAULT_TIMEOUT, WIDTH
from evogate.engine.episode import Episode
from evogate.engine.gate.splits import CAPS
from evogate.engine.runtime.batch import Batch, Work
from evogate.engine.runtime.embeddings import embed_unjournaled
from evogate.engine.runtime.journal import CallLog
from evogate.engine.runtime.unaided import play_unaided
from evogate.envs.games.environment import load_game
from evogate.envs.protocol import Split
from evogate.machines.registry import maker
from evogate.machines.rsea.layers import Layers


def summarise(episodes: list[Episode]) -> dict[str, object]:
    by_type = defaultdict(list)
    for episode in episodes:
        by_type[episode.type].append(episode.score == 1)
    return {
        "won": sum(episode.score == 1 for episode in episodes),
        "tasks": len(episodes),
        "mean_score": round(fmean(episode.score for episode in episodes), 3),
        "mean_steps": round(fmean(len(episode.steps) for episode in episodes), 1),
        "won_by_type": {type: f"{sum(won)}/{len(won)}" for type, won in sorted(by_type.items())},
    }


@click.command(help=__doc__)
@click.argument("run")
@click.option("--db", default="evogate.db", show_default=True)
@click.option("--seeds", default=CAPS[Split.TEST], show_default=True, help="For a game whose tasks are seeds.")
@click.option("--as-text", "reader", metavar="MODEL", help="The model that reads the context.")
@click.option("--of-each-type", "sample", type=int, help="Play only the first few tasks of each type.")
@click.option("--max-steps", type=int)
def main(run: str, db: str, seeds: int, reader: str | None, sample: int | None, max_steps: int | None) -> None:
    artifact = read_artifact(run, db, nominee=True)
    config, context = artifact.result.config, artifact.require_context()
    listed = load_game(config.environment.spec, dict.fromkeys(Split, seeds), None, DEFAULT_TIMEOUT).tasks
    tasks = [task for task in listed if task.split is Split.TEST] or artifact.splits[Split.TEST]
    types = dict.fromkeys(task.type for task in tasks)
    tasks = [task for type in types for task in [task for task in tasks if task.type == type][:sample]]
    if max_steps:
        config = config.model_copy(update={"environment": config.environment.renew(tasks, max_steps)})
    if reader:
        config, context = config.model_copy(update={"model": reader}), Layers(strategy=context.as_text())
    with open_setup(maker(artifact.maker), config, artifact.splits, api.Watcher(), config.models) as setup:
        opener = context.sessions(embed_unjournaled(setup.embedder))
        players = {
            "none": lambda task: play_unaided(setup.environment, task, config.seed, context.pilot),
            config.model: lambda task: setup.actor.play(opener, task, config.seed),
        }
        for model in [reader] if reader else players:
            play = players[model]
            played: list[Episode] = []
            works = [Work(lambda play=play, task=task: (task.id, play(task)), played.append) for task in tasks]
            Batch(CallLog(), setup.model_in_episode, works, setup.environment.at_once or WIDTH).run()
            free = sum(not step.piloted for episode in played for step in episode.steps) if model != "none" else 0
            print(json.dumps({"model": model, **summarise(played), "free_steps": free}), flush=True)


if __name__ == "__main__":
    main()
