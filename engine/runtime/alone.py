"""Playing one episode outside any run. Nothing is stored."""

from evogate.engine.context import Context
from evogate.engine.episode import Episode
from evogate.engine.runtime.batch import Batch, Work, retry
from evogate.engine.runtime.embeddings import embed_unjournaled
from evogate.engine.runtime.journal import CallLog
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Task


def play_alone(setup: Setup, context: Context, task: Task) -> Episode:
    """Play a task as a run would, with the same scheduler and the same retries."""
    opener, played = retry(lambda: context.sessions(embed_unjournaled(setup.embedder))), list[Episode]()
    work = Work(lambda: ("", setup.actor.play(opener, task, setup.config.seed)), played.append)
    Batch(CallLog(), setup.model_in_episode, [work]).run()
    return played[0]
