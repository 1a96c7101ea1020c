"""Map refinement from observed facts: each reward becomes a milestone, with the route that really led to it."""

from collections.abc import Sequence

from evogate.engine.episode import Episode, Step
from evogate.machines.apex import credit
from evogate.machines.apex.milestones import Editor, Milestone, Returns, StrategyMap
from evogate.machines.apex.summaries import rewards
from evogate.machines.apex.tracking import Tracker, same

DESCRIPTION_CHARS = 80


def to_its_peak(episode: Episode) -> Episode:
    """Cut an episode at its highest score. What was earned counts, even if it was lost again."""
    peak = max(range(len(episode.steps)), key=lambda index: episode.steps[index].score)
    return episode.model_copy(update={"steps": episode.steps[: peak + 1], "score": episode.steps[peak].score})


def has_news(map: StrategyMap, episode: Episode) -> bool:
    """Say whether an episode beats the map's best, or earned a reward that no milestone accounts for."""
    tracker = Tracker(map)
    for step, reward in zip(episode.steps, rewards(episode), strict=True):
        achieved = tracker.step(step.action, reward)
        tracker.achieved += [milestone.id for milestone in achieved]
        if reward > 0 and not any(milestone.reward for milestone in achieved):
            return episode.score > episode.start_score
    return episode.score > max(map.best, episode.start_score)


def refine(editor: Editor, number: int, episode: Episode, credit_rule: credit.Rule) -> set[str]:
    """Bring an episode without detours into the map, and return the milestones whose statistics start anew.

    A best episode also corrects the milestones that it passed, so that the map always holds the best known way.
    """
    is_best = episode.score > editor.map.best
    cause = f"episode {number} scored {episode.score:.2f}{', the best so far,' if is_best else ''} by this route"
    chain: dict[str, float] = {}
    fresh: set[str] = set()

    def place(known: Milestone | None, route: Sequence[Step], reward: float) -> None:
        fields = {
            "actions": tuple(step.action for step in route),
            "prerequisites": tuple(chain)[-1:],
            "reward": reward,
            "reached": True,
            "diagnosis": None,
        }
        if known is None:
            known = editor.add(cause, description=route[-1].action[:DESCRIPTION_CHARS], **fields)
        elif is_best or not known.returns.mean > 0 or (reward and not known.reward):
            known = editor.correct(known, cause, **fields)
        else:
            chain[known.id] = reward
            return
        if known:
            chain[known.id] = reward
            fresh.add(known.id)

    def unused(action: str, *, rewarded: bool) -> Milestone | None:
        found = (m for m in editor.map.milestones if m.id not in chain and bool(m.reward) == rewarded)
        return next((milestone for milestone in found if same(milestone.actions[-1], action)), None)

    start = 0
    for end, reward in enumerate(rewards(episode), 1):
        if reward <= 0:
            continue
        route, last = episode.steps[start:end], episode.steps[end - 1].action
        known = unused(last, rewarded=True)
        # A fork on the way turns out to enable the reward. Only the last is kept, as each one discounts it again.
        for index in reversed(range(len(route) - 1)) if is_best or not known else ():
            if fork := unused(route[index].action, rewarded=False):
                place(fork, route[: index + 1], 0.0)
                route = route[index + 1 :] if fork.id in chain else route
                break
        place(known or unused(last, rewarded=False), route, reward)
        start = end

    # Returns from before a better way was known would hide it, so this episode is their first visit.
    returns = credit_rule(editor.map, chain)
    editor.map = editor.map.with_milestones(
        m.model_copy(update={"returns": Returns().plus(returns[m.id])}) if m.id in fresh else m
        for m in editor.map.milestones
    ).model_copy(update={"best": max(editor.map.best, episode.score)})
    return fresh
