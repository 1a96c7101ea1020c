"""Saying what a finished run found, and what that is worth."""

from collections.abc import Sequence

from evogate.db.records import TransitionRecord
from evogate.engine.config import RunConfig
from evogate.engine.ending import BUDGET_SPENT, PHRASE_WORDS, Nomination, Trial
from evogate.engine.statistics import ALPHA, detectable_gain


def verdict(transitions: Sequence[TransitionRecord], config: RunConfig, test_units: int) -> list[str]:
    """In sentences. The last two transitions are the nomination and the test."""
    nominated, tested = transitions[-2:]
    nomination, trial = Nomination.model_validate_json(nominated.evidence), Trial.model_validate_json(tested.evidence)
    return [
        *_decision(tested.target.lower(), trial, test_units, config.at(tested.seq)),
        nomination.report,
        *_overlaps(nomination),
        *([trial.verifier.summary()] if trial.verifier else []),
        *(record.summary for record in transitions if record.trigger == BUDGET_SPENT),
    ]


def _decision(outcome: str, trial: Trial, test_units: int, config: RunConfig) -> list[str]:
    test, start, seat = trial.comparison, config.start, config.study
    kept = f"The context of {start.name} stays" if start else "No context is handed out"
    against = [f"The starting agent has the context of {start.name}."] if start and outcome != "empty" else []
    if test is None:
        return [f"{kept}: no candidate beat the starting agent.", trial.summary()]
    sentences = {
        "confirmed": f"Confirmed: the {'new' if start else 'evolved'} context beats the starting agent on tasks that "
        "played no part in choosing it.",
        "unconfirmed": f"Unconfirmed: --gate {trial.gate} hands out the nominee whatever the test says.",
        "empty": f"{kept}: the nominee was not proved better than the starting agent.",
    }
    said = [sentences[outcome], *against, trial.summary()]
    if start and start.head and not start.confirmed:
        said.append("That context was itself unconfirmed, so this shows no gain over having none: eval tests that.")
    if len(trial.units) < test_units:
        said.append(
            f"Some test tasks gave the very same episodes and count once, which leaves {len(trial.units)} "
            f"independent of {test_units}."
        )
    if (tried := trial.nominees_tried) > 1:
        met = f"have now met {tried} different nominees in this ledger"
        met = f"meet up to {tried} nominees in study {seat.study} and before it" if seat else met
        said.append(f"These test tasks {met}, so p has to reach {ALPHA} / {tried} = {test.alpha:.2g}.")
    if outcome == "empty" and test.gain > 0:
        said.append(
            f"Chance could explain that gain (p is above {test.alpha:.2g}). This test detects gains of about "
            f"{detectable_gain(len(trial.units)) * 100:.0f} points; a smaller one needs more test tasks."
        )
    return said


def _overlaps(nomination: Nomination) -> list[str]:
    tasks = {id for ids in nomination.overlaps.values() for id in ids}
    sentence = f"The instructions of {len(tasks)} test tasks share {PHRASE_WORDS} words in a row with"
    return [f"{sentence} {', '.join(nomination.overlaps)}."] if tasks else []
