"""Saying what a finished run found, and what that is worth."""

from evogate.engine.config import RunConfig
from evogate.engine.ending import PHRASE_WORDS, Nomination
from evogate.engine.gate.alternatives import CLASSIFIER, DOING_NOTHING, NEAREST_LABEL
from evogate.engine.gate.statistics import detectable_gain
from evogate.engine.gate.trial import Trial
from evogate.engine.selection import mean
from evogate.machines.common.prompt import NEW_MODEL
from evogate.machines.registry import DEFAULT_METHOD

LABELS_NAMED = 3


def explain_verdict(
    outcome: str,
    nomination: Nomination,
    trial: Trial,
    test_units: int,
    config: RunConfig,
    needs_model: bool,
    learned: int,
) -> list[str]:
    """Return the sentences that say what a run decided, and why. ``learned`` counts its tasks that are not test."""
    return [
        *_decision(outcome, trial, test_units, config),
        *filter(None, [config.environment.caveat]),
        *_tokens(nomination),
        *_alternatives(outcome, trial, config, needs_model, learned),
        *_labels(trial),
        *_measures(trial),
        *([trial.judge.summary()] if trial.judge else []),
        *_form(trial),
        nomination.report,
        *_overlaps(nomination),
        *([trial.verifier.summary()] if trial.verifier else []),
    ]


def _decision(outcome: str, trial: Trial, test_units: int, config: RunConfig) -> list[str]:
    test, start, membership = trial.comparison, config.start, config.study
    kept = f"The context of {start.name} stays" if start else "No context is handed out"
    kept = "Your prompt stays as it is" if config.prompt and not start else kept
    against = [f"The starting agent has the context of {start.name}."] if start and outcome != "empty" else []
    if test is None:
        missed = "no shorter candidate held the score" if config.margin else "no candidate beat the starting agent"
        return [f"{kept}: {missed}.", trial.summary()]
    sentences = {
        "confirmed": f"Confirmed: the {'new' if start else 'evolved'} context beats the starting agent on tasks that "
        "played no part in choosing it.",
        "unconfirmed": f"Unconfirmed: --gate {trial.gate} hands out the nominee whatever the test says.",
        "empty": f"{kept}: the nominee was not proved better than the starting agent.",
    }
    nominee = "the new context" if start or config.margin else "the evolved context"
    if NEW_MODEL in config.roles:
        nominee, sentences["confirmed"] = "the new model", "Confirmed: the new model beats the old one."
        kept, against = (
            "The old model stays",
            [f"The starting agent is {config.model}, and the nominee {config.roles[NEW_MODEL]}."],
        )
        sentences["empty"] = f"{kept}: the new one was not proved better."
    if test.margin:
        within = f"no worse than the starting agent by more than {test.margin * 100:g} points"
        sentences["confirmed"] = f"Confirmed: {nominee} is {within}, on tasks that played no part in choosing it."
        sentences["empty"] = f"{kept}: the nominee was not proved {within}."
    if outcome == "empty" and test.p <= test.alpha:
        sentences["empty"] = (
            f"{kept}: the nominee's {'score' if test.margin else 'gain'} was bought with some of the labels."
        )
    lines = [sentences[outcome], *against, trial.summary()]
    if trial.unplayed and trial.proves_gain:
        lines.append(
            "The test stopped early, for a clear gain. The interval allows for that, but the gain itself may be on the "
            "high side: --full-test plays every task."
        )
    elif trial.unplayed:
        lines.append(
            "The test stopped early, as the remaining tasks were unlikely to confirm the nominee: --full-test plays "
            "every task."
        )
    if start and start.head and not start.confirmed:
        lines.append("That context was itself unconfirmed, so this shows no gain over having none: eval tests that.")
    if len(trial.units) < test_units:
        lines.append(
            f"Some test tasks gave the very same episodes and count once, which leaves {len(trial.units)} "
            f"independent of {test_units}."
        )
    if (tried := trial.nominees_tried) > 1:
        met = f"have now met {tried} different nominees in this ledger"
        met = f"meet up to {tried} nominees in study {membership.study} and before it" if membership else met
        lines.append(f"These test tasks {met}, so p has to reach {test.alpha:.2g}.")
    if outcome == "empty" and test.margin and test.gain > -test.margin and test.p > test.alpha:
        lines.append("The interval reaches past the margin. More test tasks would narrow it.")
    elif outcome == "empty" and test.gain > 0 and test.p > test.alpha and not trial.unplayed:
        lines.append(
            f"Chance could explain that gain (p is above {test.alpha:.2g}). This test detects gains of about "
            f"{detectable_gain(len(trial.units)) * 100:.0f} points; a smaller one needs more test tasks."
        )
    return lines


def _alternatives(outcome: str, trial: Trial, config: RunConfig, needs_model: bool, learned: int) -> list[str]:
    lines = []
    if not needs_model and outcome != "empty":
        lines.append("No language model is needed: what is handed out is a classifier.")
    if not trial.alternatives:
        return lines
    by = f", from {learned:,} rows{'' if config.embedder else ' and by words alone'},"
    names = {CLASSIFIER: f"a classifier with no language model{by}", NEAREST_LABEL: "the nearest example's label"}
    scores = {name: mean(own) for name, own in trial.alternatives.items()}
    listed = "; ".join(f"{names.get(name, name)} {score:.0%}" for name, score in scores.items())
    sampled = min(map(len, trial.alternatives.values()))
    some = f"{sampled:,} of " if sampled < len(trial.empty) - len(trial.skipped) else ""
    lines.append(f"The cheap alternatives on {some}the same tasks: {listed}.")
    if outcome != "empty" and trial.nominee and scores.get(DOING_NOTHING, -1) >= mean(trial.nominee):
        lines.append("So the nominee is no better than giving up at once.")
    if scores.get(CLASSIFIER, 0) > mean(trial.nominee or trial.empty) and (
        config.agent or config.method != DEFAULT_METHOD
    ):
        lines.append("To have that classifier raced and handed out, run evolve with no method and no --agent.")
    return lines


def _tokens(nomination: Nomination) -> list[str]:
    if (tokens := nomination.tokens) is None:
        return []
    change = f"saves {tokens.saved:,} tokens" if tokens.saved >= 0 else f"takes {-tokens.saved:,} more tokens"
    return [f"The nominee {change} for each call: {tokens.nominee:,} besides the task, against {tokens.empty:,}."]


def _measures(trial: Trial) -> list[str]:
    means = {
        name: [f"{value:.3g}" for _, value in measure if value is not None] for name, measure in trial.measures.items()
    }
    listed = "; ".join(f"{name} {' to '.join(values)}" for name, values in means.items())
    return [f"Further measures: {listed}."] if listed else []


def _labels(trial: Trial) -> list[str]:
    labels = trial.labels
    if labels is None or labels.holds:
        return []
    lines = []
    if labels.nominee + labels.margin < labels.empty:
        lines.append(
            f"With every label weighed alike, the score falls from {labels.empty:.1%} to {labels.nominee:.1%}."
        )
    if labels.abandoned:
        lines.append(f"The nominee is never right about {', '.join(map(repr, labels.abandoned[:LABELS_NAMED]))}.")
    drops = (f"{row.label!r} ({row.empty:g} to {row.nominee:g} of {row.tasks})" for row in labels.worse[:LABELS_NAMED])
    return [*lines, f"It loses most on {', '.join(drops)}."]


def _form(trial: Trial) -> list[str]:
    lines = []
    if form := trial.form:
        arms = {"the starting agent": form.empty, "the nominee": form.nominee}
        counts = (
            f"{faults.cut_off} cut off and {faults.unreadable} unreadable for {arm}"
            for arm, faults in arms.items()
            if faults
        )
        lines.append(f"Replies that failed for their form: {'; '.join(counts)}.")
        if test := trial.comparison:
            lines.append(
                f"The tasks with such a reply make up {form.gain * 100:+.1f} of the {test.gain * 100:+.1f} points, and "
                f"the others {(test.gain - form.gain) * 100:+.1f}."
            )
        if any(faults.cut_off for faults in arms.values() if faults):
            lines.append("--reply-tokens gives replies more room.")
    if wordy := trial.wordy:
        lines.append(
            f"Replies that held the right answer among other words, and so scored 0: {wordy.empty} for the starting "
            f"agent and {wordy.nominee} for the nominee. "
            f"Their tasks make up {wordy.gain * 100:+.1f} points of the gain."
        )
    if usual := trial.usual_answer:
        lines.append(
            f"The starting agent gave one answer, {usual.answer!r}, to {usual.tasks} of {len(trial.empty)} test tasks."
        )
    return lines


def _overlaps(nomination: Nomination) -> list[str]:
    tasks = {id for ids in nomination.overlaps.values() for id in ids}
    sentence = f"The instructions of {len(tasks)} test tasks share {PHRASE_WORDS} words in a row with"
    return [f"{sentence} {', '.join(nomination.overlaps)}."] if tasks else []
