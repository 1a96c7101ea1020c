"""APEX against the static actor and Reflexion on one game: python benchmarks/exploration.py --help.

Every contestant gets the same model, actor, step limit and number of episodes. APEX also replays episodes
without the model, to cut their detours, which the baselines do not. Each contestant prints one line of JSON.
"""

import json
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from evogate import api
from evogate.api.run.setup import new_setup, task_records
from evogate.api.run.sources import open_source
from evogate.db.creating import create_run
from evogate.db.ledger import Ledger
from evogate.db.recorder import recording
from evogate.db.records import Usage
from evogate.engine.context import EMPTY
from evogate.engine.gate.splits import Past
from evogate.engine.meter import Meter
from evogate.engine.runtime.embeddings import Embeddings
from evogate.engine.runtime.step import StepRunner
from evogate.envs.games.environment import load_game
from evogate.envs.protocol import Split
from evogate.machines.apex.memory import LAST
from evogate.machines.registry import method_named

VARIANTS: dict[str, dict[str, object]] = {"apex": {}, "no-forks": {"forks": 0}, "flat": {"structure": "flat"}}
CONTESTANTS = ("static", "reflexion", *VARIANTS)


def baseline(tasks: str, model: str, db: Path, attempts: int, options: dict[str, Any]) -> list[float]:
    """The static actor learns nothing, so five episodes stand for its last five.

    Reflexion retries one task with its last three reflections. It stops at a full score, which then counts as
    the score of all its remaining episodes.
    """
    given, quiet = api.Options(**options, attempts=attempts), api.Watcher()
    with (
        new_setup(method_named("rsea"), lambda: open_source(tasks, given, quiet, Past()), model, given, quiet) as setup,
        Ledger(db, "create") as ledger,
    ):
        history = create_run(ledger, given.name, setup.config.model_dump_json(), task_records(setup.splits))
        with recording(history) as recorder:
            runner = StepRunner(setup, recorder, Meter(Usage(), quiet), Embeddings(None, history), 1, None)
            played = runner.play(EMPTY, setup.tasks(Split.EVOLVE)[: LAST if attempts == 1 else 1], "")
    scores = [score for _, episode in played.values() for score in episode.attempt_scores or [episode.score]]
    return scores + [1.0] * (attempts - len(scores))


@click.command()
@click.option("--tasks", required=True)
@click.option("--model", required=True)
@click.option("--episodes", default=50, show_default=True)
@click.option("--seeds", default="0,1,2", show_default=True)
@click.option("--contestants", default=",".join(CONTESTANTS), show_default=True)
@click.option("--split")
@click.option("--max-steps", type=int)
@click.option("--threads", type=int)
@click.option("--window", type=int)
@click.option("--folder", type=click.Path(path_type=Path), default="exploration", help="For a ledger of each run.")
def main(tasks: str, model: str, episodes: int, seeds: str, contestants: str, folder: Path, **given: Any) -> None:
    if not load_game(tasks, dict.fromkeys(Split, 1), None, 300).rules.one_game:
        raise click.UsageError("The contestants would play different games. Name a single one.")
    folder.mkdir(exist_ok=True)
    for seed in map(int, seeds.split(",")):
        for name in contestants.split(","):
            options, db, started = given | {"seed": seed}, folder / f"{name}-{seed}.db", time.monotonic()
            test = {}
            if name in VARIANTS:
                settings = VARIANTS[name] | {"episodes": episodes}
                result = api.evolve("apex", tasks, model, db=db, settings=settings, full_test=True, **options)
                log = api.log(result.run, db=db)
                scores = [score for entry in log if entry.source == "PLAY" for score in entry.evidence["scores"]]
                test = result.test.model_dump(include={"empty", "evolved", "p"}) | {"outcome": result.outcome}
            else:
                scores = baseline(tasks, model, db, episodes if name == "reflexion" else 1, options)
            figures = {"last_five": round(fmean(scores[-LAST:]), 3), "best": max(scores), **test}
            line = {"contestant": name, "seed": seed, **figures, "seconds": round(time.monotonic() - started)}
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
