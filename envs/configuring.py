"""Choosing how a task file is scored, from what its answers look like."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from evogate.core import usercode
from evogate.core.errors import Breakdown, InputError
from evogate.envs import scorers
from evogate.envs.protocol import Task
from evogate.envs.questions import BUILT_IN, NUMERIC, WORKING_TOKENS, QuestionsConfig
from evogate.envs.scorers import label_key, number_in, with_points

MAX_LABELS = 500
MAX_LABEL_CHARS = 80
MAX_NUMERIC_LABELS = 12
TRIED_ANSWERS = 5
NEARLY_ALL = 0.9
COMMON = 5
"""An answer that stands this often looks like a label."""


def configure(
    tasks: Sequence[Task], places: Sequence[str], scorer: str | None, known: Sequence[str], *, semicolons: bool
) -> QuestionsConfig:
    """Choose the scorer, unless the user did, and check that every answer suits it.

    ``known`` are the labels of the run that these tasks follow. They stay on offer, unless most labels are new.
    """
    answers = [task.answer for task in tasks]
    keys = set(map(label_key, answers))
    known = known if 2 * len(keys & set(map(label_key, known))) >= len(keys) else ()
    default = "label" if known else _default_scorer(answers, semicolons)
    scorer = scorer or default
    custom = usercode.load_function(scorer) if scorer.startswith(usercode.PREFIX) else None
    if not custom and scorer not in ("label", *BUILT_IN):
        raise InputError(f"There is no scorer '{scorer}'. Use label, {', '.join(BUILT_IN)} or py:FILE:FUNCTION.")
    for answer, place in zip(answers, places, strict=True):
        _check(scorer, answer, place)
    hidden = custom is not None and _are_refused(scorers.python(custom), tasks)
    scorer = custom.spec if custom else scorer

    # No tokenizer needs more than a token for each byte.
    longest = max(len(answer.encode()) for answer in [*answers, *known]) + 16
    if scorer == "label" or (custom and default == "label" and not hidden):
        return QuestionsConfig(scorer=scorer, choices=_labels(answers, known), reply_tokens=longest)
    room = min(longest, WORKING_TOKENS + longest // 3) if scorer == "exact" else WORKING_TOKENS
    return QuestionsConfig(
        scorer=scorer, choices=None, reply_tokens=room, hides_answers=hidden, exact_text=scorer == "exact"
    )


def _are_refused(score: scorers.Scorer, tasks: Sequence[Task]) -> bool:
    """Whether the user's scorer fails the answers themselves. One that breaks is left to pause the run."""
    tried = [task for task in tasks[:: len(tasks) // TRIED_ANSWERS + 1] if task.answer]
    try:
        return bool(tried) and fmean(score(task, task.answer).score for task in tried) < 0.5
    except Breakdown:
        return False


def _default_scorer(answers: Sequence[str], semicolons: bool) -> str:
    numeric = _numeric_scorer(answers, semicolons)
    many_numbers = numeric and len(set(answers)) > MAX_NUMERIC_LABELS and not _are_versions(answers)
    return "label" if _is_closed_set(answers) and not many_numbers else numeric or "exact"


def _numeric_scorer(answers: Sequence[str], semicolons: bool) -> str | None:
    """A spreadsheet separates cells by semicolons just where its comma marks decimals, so 1,250 is 1.25 there."""
    if any(re.match(r"0\d", answer) for answer in answers):  # a code, such as 007, is not the number 7
        return None
    if semicolons and _have_decimal_commas(answers):
        return "decimal-comma"
    points = all(number_in(answer) is not None and not re.match(r"\D?0,", answer) for answer in answers)
    return "numeric" if points else None


def _have_decimal_commas(answers: Sequence[str]) -> bool:
    return any("," in answer for answer in answers) and None not in map(number_in, map(with_points, answers))


def _are_versions(answers: Sequence[str]) -> bool:
    """Whether 1.10 follows 1.9, and so is not 1.1."""
    known = set(answers)
    tens = filter(None, (re.fullmatch(r"(\d+)\.([1-9]0)", answer) for answer in known))
    return any({f"{ten[1]}.{int(ten[2]) - 1}", ten[0][:-1]} <= known for ten in tens)


def _is_closed_set(answers: Sequence[str]) -> bool:
    """Whether a new task's answer would nearly always be one of these.

    The share of answers seen only once estimates the chance that it would not (Good and Turing).
    """
    counts = Counter(map(label_key, answers))
    singles = sum(count == 1 for count in counts.values())
    return (
        2 <= len(counts) <= min(MAX_LABELS, len(answers) / 2.5)
        and singles <= max(1, len(answers) / 20)
        and all(0 < len(answer) <= MAX_LABEL_CHARS for answer in counts)
    )


def doubts(scorer: str, answers: Sequence[str], places: Sequence[str]) -> list[str]:
    """About a scorer that was chosen by default, where another was nearly chosen."""
    if scorer == "decimal-comma":
        return ["A comma in an answer is read as a decimal mark. If it is none, add --scorer numeric or exact."]
    if scorer != "exact":
        return []
    odd = [place for answer, place in zip(answers, places, strict=True) if number_in(answer) is None]
    if odd and len(odd) <= (1 - NEARLY_ALL) * len(answers):
        return [f"The answers are compared as text, since that of {odd[0]} is no number. Mend it to compare numbers."]
    if _have_decimal_commas(answers):
        return ["The answers are compared as text. If their commas mark decimals, add --scorer decimal-comma."]
    counts = Counter(map(label_key, answers))
    singles = sum(count == 1 for count in counts.values())
    if singles > 1 and 2 * sum(count for count in counts.values() if count >= COMMON) >= len(answers):
        return [f"The answers are free text, since {singles} stand only once. If they are labels, add --scorer label."]
    return []


def _check(scorer: str, answer: str, place: str) -> None:
    if scorer in NUMERIC and number_in(answer if scorer == "numeric" else with_points(answer)) is None:
        like = "1234.5" if scorer == "numeric" else "1234,5"
        raise InputError(
            f"{place}: the answer {answer!r:.60} is not a number like {like}. Mend it, or change --scorer."
        )
    if scorer == "regex":
        try:
            re.compile(answer)
        except re.error as error:
            raise InputError(f"{place}: the answer is not a regular expression ({error}). Mend it.") from error


def _labels(answers: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """Each label once, in its known or else its commonest spelling."""
    spellings: dict[str, str] = {}
    for answer in [*known, *(answer for answer, _ in Counter(answers).most_common())]:
        spellings.setdefault(label_key(answer), answer)
    if not 2 <= len(spellings) <= MAX_LABELS:
        raise InputError(
            f"The label scorer needs 2 to {MAX_LABELS} different answers, and the tasks have "
            f"{len(spellings)}. Use --scorer exact."
        )
    return tuple(spellings[key] for key in sorted(spellings))
