"""What the test's tasks score with no language model, which puts a gain in its place."""

import random
from collections.abc import Collection, Sequence

from evogate.engine.config import RunConfig
from evogate.engine.context import Embed
from evogate.engine.examples.classifier import Classifier, cross_validate, no_embedder
from evogate.engine.examples.listing import list_examples
from evogate.engine.gate.splits import Splits
from evogate.envs.protocol import Split, Task

CLASSIFIER, NEAREST_LABEL, DOING_NOTHING = WITHOUT_MODEL = "classifier", "nearest label", "doing nothing"
MOST_TASKS = 3200
"""Of a larger test, a sample is scored, to within about a point."""


def score_without_model(
    config: RunConfig, splits: Splits, skipped: Collection[str], tasks: Sequence[Task], embed: Embed
) -> dict[str, dict[str, float]]:
    """Score a classifier that learns from all but the test, and the nearest case's label, on those test tasks.

    A run without an embedder has them compare words. They need labels, and a scorer that runs no code of the user's.
    Tasks that say what doing nothing scores give that instead.
    """
    if idle := {task.id: task.idle_score for task in tasks if task.idle_score is not None}:
        return {DOING_NOTHING: idle}
    if not config.names_alternatives or not config.labels or not (score := config.environment.rescorer()):
        return {}
    learned = ([task for task in splits[split] if task.id not in skipped] for split in (Split.EVOLVE, Split.VALIDATE))
    examples = [example for own in learned for example in list_examples(own, config.environment)]
    if not examples:
        return {}
    cases, features = (
        [one.case for one in examples],
        cross_validate(examples, embed if config.embedder else None).fit.features,
    )
    classifier = Classifier(cases, features, embed if config.embedder else no_embedder)
    sample = random.Random(0).sample(tasks, MOST_TASKS) if len(tasks) > MOST_TASKS else tasks
    opinions = [(task, classifier.judge(classifier.index.place(task.input))) for task in sample]
    return {
        CLASSIFIER: {task.id: score(task, own.label) for task, own in opinions},
        NEAREST_LABEL: {
            task.id: score(task, cases[own.rows[0]].reply if own.rows else own.label) for task, own in opinions
        },
    }
