"""What the episodes of an exploration have shown so far."""

from collections import defaultdict
from collections.abc import Sequence

from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.machines.common.learned import Way
from evogate.machines.common.workflows.induction import Course, Draft, best_drafts, goal_of, make_drafts, make_workflows
from evogate.machines.common.workflows.places import Places
from evogate.machines.common.workflows.repertoire import Repertoire
from evogate.machines.common.workflows.verbs import learn_verbs, transitions
from evogate.machines.common.workflows.whereabouts import learn_whereabouts
from evogate.machines.common.workflows.wordings import Values, fill, fixed_words
from evogate.machines.common.workflows.words import Words


class Try(Frozen):
    """The notes of an explorer's episode."""

    way: Way
    plan: str = ""
    """A hash of the plan and the wording."""

    @classmethod
    def of(cls, episode: Episode) -> "Try":
        return cls.model_validate(episode.notes)


class Experience:
    """Everything here is worked out from the episodes, and from the wins that were cut free of detours."""

    def __init__(self, episodes: Sequence[Episode], shortened: Sequence[Course]) -> None:
        self.by_task: dict[str, list[Episode]] = defaultdict(list)
        for episode in episodes:
            self.by_task[episode.task].append(episode)
        menus = {step.choices for episode in episodes for step in episode.steps}
        self.offered = sorted({action for menu in menus for action in menu})
        self.verbs = learn_verbs(self.offered, episodes)
        self.names = set(self.verbs.nouns)
        self.whereabouts = learn_whereabouts(self.verbs, self.names, episodes)

        followed = [episode for episode in episodes if Try.of(episode).way is Way.FOLLOW]
        self.wins = [*shortened, *(Course.of(episode) for episode in followed if episode.score == 1)]
        misses = [Course.of(episode) for episode in followed if not episode.score]
        self.drafts = make_drafts(self.wins, misses, self.verbs)
        drafts = {draft.key: draft for draft in self.drafts}
        for episode in followed:
            if draft := drafts.get(Try.of(episode).plan):
                draft.scores[episode.task] = episode.score
        self.best = sorted(best_drafts(self.drafts), key=lambda draft: -fixed_words(draft.wording))

    def goal(self, task: str) -> Words | None:
        """Return a task's goal, once it has been played."""
        return self.verbs.read_goal(goal_of(self.by_task[task][0])) if self.by_task[task] else None

    def score(self, task: str) -> float:
        """Return a task's best score so far."""
        return max((episode.score for episode in self.by_task[task]), default=0)

    def draft_for(self, goal: Words) -> tuple[Draft, Values] | None:
        """Return the best draft whose wording the goal has, with the values of its slots."""
        filled = ((draft, fill(draft.wording, goal, draft.longest)) for draft in self.best)
        return next(((draft, values) for draft, values in filled if values is not None), None)

    def recall(self, task: str) -> Places:
        """Return the map of all that was seen in a task's episodes."""
        places = Places(self.verbs)
        for episode in self.by_task[task]:
            places.begin(episode.observations()[0])
            for _, action, after in transitions(episode):
                places.observe(action, after)
        return places

    def repertoire(self) -> Repertoire | None:
        """Return what a context keeps, if any workflow has earned its place."""
        workflows = make_workflows(self.drafts, self.verbs)
        return Repertoire(workflows=workflows, verbs=self.verbs, whereabouts=self.whereabouts) if workflows else None
