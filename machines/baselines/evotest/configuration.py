"""EvoTest's context: a prompt, and the moves that were rewarded, each in its exact situation."""

from collections.abc import Iterator

from evogate.core.values import Frozen, digest_of
from evogate.engine.context import Advice, Context, Embed, Guidance, Opener, Opening, Session
from evogate.engine.episode import Episode
from evogate.envs.protocol import Observation
from evogate.machines.common.asking import prompts_beside

PROMPTS = prompts_beside(__file__)


class Move(Frozen):
    situation: str
    """A hash of the task's opening, the score and the observation."""
    action: str
    gain: float


def situation(opening: str, score: float, observation: str) -> str:
    """Return the hash by which a situation is recognised in a later episode."""
    return digest_of(opening, float(score), observation)[:12]


def moves(episode: Episode) -> Iterator[Move]:
    """Yield each step as a move, with what it gained."""
    score = episode.start_score
    for step in episode.steps:
        where = situation(episode.input, score, step.observation)
        yield Move(situation=where, action=step.action, gain=round(step.score - score, 6))
        score = step.score


def loops(episode: Episode) -> list[str]:
    """Return the actions that gained nothing, and were taken again or led back to the same situation."""
    taken = list(moves(episode))
    return [
        move.action
        for number, move in enumerate(taken)
        if move.gain <= 0
        and (
            any(earlier.action == move.action and earlier.gain <= 0 for earlier in taken[:number])
            or any(after.situation == move.situation for after in taken[number + 1 : number + 2])
        )
    ]


class Configuration(Context):
    kind = "evotest"

    prompt: str = ""
    rewarded: tuple[Move, ...] = ()

    @property
    def advises(self) -> bool:
        return bool(self.rewarded)

    def guidance(self) -> Guidance:
        known = ", ".join(dict.fromkeys(move.action for move in self.rewarded))
        return Guidance(text=(f"{self.prompt}\nMoves that have scored: {known}" if known else self.prompt).strip())

    def opener(self, embed: Embed) -> Opener:
        return lambda opening: Recalling(self, opening)

    def id(self) -> str:
        return digest_of(self.model_dump())[:16]


class Recalling(Session):
    """Advises the move that was rewarded in exactly this situation."""

    def __init__(self, configuration: Configuration, opening: Opening) -> None:
        super().__init__(configuration.guidance(), opening)
        self._opening = opening.input
        self._moves = {move.situation: move.action for move in configuration.rewarded}

    def advice(self, observation: Observation) -> Advice:
        action = self._moves.get(situation(self._opening, observation.score, observation.text))
        return Advice(PROMPTS.render("advice", action=action), action) if action else Advice()
