"""Choosing how a task file is scored, from what its answers look like."""

import heapq
import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from statistics import fmean

from evogate.core import usercode
from evogate.core.errors import Breakdown, InputError
from evogate.core.jobs import ModelCalls
from evogate.core.options import DEFAULT_TIMEOUT
from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import Form, Grade
from evogate.envs.scorers.hosted import PythonScorer
from evogate.envs.scorers.numbers import number_in
from evogate.envs.scorers.schemas import Schema, infer_schema, make_check
from evogate.envs.scorers.spans import look_like_spans
from evogate.envs.scorers.spelling import find_cased, label_key
from evogate.envs.scorers.tags import Tags, describe_tags, look_like_tags
from evogate.envs.scorers.values import json_in
from evogate.envs.scorers.wrappers import find_result
from evogate.envs.taskfiles.environment import JUDGE, NUMERIC, REVISION, SCORERS, WORKING_TOKENS, QuestionsConfig

MAX_LABELS = 500
MAX_LABEL_CHARS = 80
MAX_NUMERIC_LABELS = 12
TRIED_ANSWERS = 5
NEARLY_ALL = 0.9
COMMON = 5
"""An answer that stands this often looks like a label."""
WRAPPER_TOKENS = 128
"""Room for what a model puts around an answer: a fence, a lead-in, or a few sentences of reason."""
MEASURED_VALUES = 50
ONE_VALUE = (
    "The answers are lists, and a reply must give the whole list in its order. If the order is free, add --scorer set. "
    "If any one item is right, name the column 'answers' and add --answer-column answers."
)
_DECIMAL_COMMA = re.compile(r"\d[.\s']\d{3},\d+\Z|\d,\d\d?\s?[%€]\Z|€\s?\d+,\d\d?\Z")


def configure(
    tasks: Sequence[Task],
    places: Sequence[str],
    form: Form,
    known: Sequence[str],
    *,
    semicolons: bool,
    timeout: float = DEFAULT_TIMEOUT,
) -> QuestionsConfig:
    """Choose the scorer, unless the user did, and check that every answer suits it.

    ``known`` are the labels of the run that these tasks follow. They stay on offer, unless most labels are new.
    """
    answers, scorer = [task.answer_text for task in tasks], form.scorer
    keys = set(map(label_key, answers if known else ()))
    if 2 * len(keys & set(map(label_key, known))) < len(keys):
        known = ()
    hidden = False
    model_calls: ModelCalls = {JUDGE: 1} if scorer == JUDGE else {}
    if form.schema:
        _check_schema(form.schema, answers, places)
    if scorer and not usercode.is_function(scorer):
        offers_labels = scorer == "label"
    else:
        default = "json" if form.schema else "label" if known else _default_scorer(tasks, semicolons)
        scorer, hidden, model_calls = _try_out(scorer, tasks, timeout) if scorer else (default, False, {})
        offers_labels = default == "label" and not hidden
    if form.scorer and not usercode.is_function(scorer):
        _check(scorer, answers, places)
    tags = describe_tags(answers) if scorer == "set" else None
    cased = tuple(sorted({*find_cased(answers), *find_cased(known)}))
    room = WORKING_TOKENS
    if offers_labels:  # a server that cannot hold a model to them adds room for its wrappers
        room = max(len(answer.encode()) for answer in [*answers, *known]) + 16
    elif scorer in ("exact", "json", "set", "f1"):
        room = _measure_room(answers)
    return QuestionsConfig(
        scorer=scorer,
        choices=_list_labels(answers, known, cased) if offers_labels else None,
        reply_tokens=room,
        hides_answers=hidden,
        revision=REVISION,
        cased=cased,
        model_calls=model_calls,
        reply_schema=form.schema or (infer_schema(answers) if scorer == "json" else _schema_of(tags)),
        schema_is_given=bool(form.schema),
        tags=tags,
        rubric=form.rubric,
    )


def _schema_of(tags: Tags | None) -> Schema | None:
    if not tags or tags.separator or not tags.offered:
        return None
    return {"type": "array", "items": {"enum": list(tags.offered)}, "maxItems": len(tags.offered)}


def _check_schema(schema: Schema, answers: Sequence[str], places: Sequence[str]) -> None:
    check = make_check(schema)
    for answer, place in zip(answers, places, strict=True):
        if answer and (fault := check(answer)):
            raise InputError(f"{place}: the answer does not follow the schema ({fault}). Mend one of them.")


def _try_out(spec: str, tasks: Sequence[Task], timeout: float) -> tuple[str, bool, ModelCalls]:
    """Return the scorer's full spec, whether it fails the answers themselves, and its model calls.

    One that breaks on them is left to pause the run, and one that asks a model is not tried.
    """
    tried = [task for task in tasks[:: len(tasks) // TRIED_ANSWERS + 1] if task.answer_text]
    with closing(PythonScorer(spec, timeout)) as score:
        spec, _, model_calls = score.identity
        try:
            scores = [grade.score for task in tried if isinstance(grade := score(task, task.answer_text), Grade)]
        except Breakdown:
            scores = []
    return spec, bool(scores) and fmean(scores) < 0.5, model_calls


def _measure_room(answers: Sequence[str]) -> int:
    """Return enough tokens for any of the answers in its wrappers, also where JSON is indented."""
    longest = max(len(answer.encode()) for answer in answers)  # no tokenizer needs more than a token for a byte
    rooms = [min(longest, WORKING_TOKENS + longest // 3)]
    candidates = (answer for answer in set(answers) if answer.startswith(("{", "[")))
    for value in filter(None, map(json_in, heapq.nlargest(MEASURED_VALUES, sorted(candidates), key=len))):
        indented = json.dumps(json.loads(value, parse_int=str), indent=1)
        rooms.append(len(re.findall(r" ?[a-zA-Z]{1,3}| +|.|\n", indented)))
    return max(rooms) + WRAPPER_TOKENS


def _default_scorer(tasks: Sequence[Task], semicolons: bool) -> str:
    answers = [task.answer_text for task in tasks]
    numeric = _numeric_scorer(answers, semicolons)
    if not numeric and look_like_tags(answers):
        return "set"
    many_numbers = numeric and len(set(answers)) > MAX_NUMERIC_LABELS and not _are_versions(answers)
    if _is_closed_set(answers) and not many_numbers:
        return "label"
    if any(map(_has_fields, answers)) and all(_has_fields(answer) or answer == "[]" for answer in answers):
        return "json"
    return numeric or ("f1" if look_like_spans(tasks) else "exact")


def _has_fields(answer: str) -> bool:
    return (json_in(answer) or "").startswith(("{", "[{"))


def _numeric_scorer(answers: Sequence[str], semicolons: bool) -> str | None:
    """A spreadsheet separates cells by semicolons just where its comma marks decimals, so 1,250 is 1.25 there."""
    answers = list(dict.fromkeys(answers))
    if any(re.match(r"0\d", answer) for answer in answers):  # a code, such as 007, is not the number 7
        return None
    if (semicolons or any(map(_shows_decimal_comma, answers))) and _have_decimal_commas(answers):
        return "decimal-comma"
    points = all(number_in(answer) is not None and not re.match(r"\D?0,", answer) for answer in answers)
    return "numeric" if points else None


def _have_decimal_commas(answers: Sequence[str]) -> bool:
    results = list(map(find_result, answers))
    if not any("," in result for result in results) or any(re.search(r",\d+[.,]\d", result) for result in results):
        return False
    return all(number_in(result, comma=True) for result in results)


def _shows_decimal_comma(answer: str) -> bool:
    """Tell whether a comma can only mark decimals, as in 1.234,5 and 12,50 €."""
    return "," in answer and len(answer) <= MAX_LABEL_CHARS and bool(_DECIMAL_COMMA.search(answer))


def _are_versions(answers: Sequence[str]) -> bool:
    """Return whether 1.10 follows 1.9, and so is not 1.1."""
    known = set(answers)
    tens = filter(None, (re.fullmatch(r"(\d+)\.([1-9]0)", answer) for answer in known))
    return any({f"{ten[1]}.{int(ten[2]) - 1}", ten[0][:-1]} <= known for ten in tens)


def _is_closed_set(answers: Sequence[str]) -> bool:
    """Return whether a new task's answer would nearly always be one of these.

    The share of answers seen only once estimates the chance that it would not (Good and Turing).
    """
    counts = _count_labels(answers)
    singles = sum(count == 1 for count in counts.values())
    return (
        2 <= len(counts) <= min(MAX_LABELS, len(answers) / 2.5)
        and singles <= max(1, len(answers) / 20)
        and all(0 < len(answer) <= MAX_LABEL_CHARS for answer in counts)
    )


def _count_labels(answers: Sequence[str]) -> Counter[str]:
    cased = find_cased(answers)
    return Counter(label_key(answer, cased) for answer in answers)


def find_doubts(scorer: str, answers: Sequence[str], places: Sequence[str]) -> list[str]:
    """Return warnings about a scorer that was chosen by default, where another was nearly chosen."""
    if scorer == "decimal-comma":
        return ["A comma in an answer is read as a decimal mark. If it is none, add --scorer numeric or exact."]
    if scorer == "set":
        return ["The answers are read as tags in any order. If the order counts, add --scorer exact or label."]
    if scorer != "exact":
        return []
    broken = [place for answer, place in zip(answers, places, strict=True) if not _has_fields(answer)]
    if len(broken) <= (1 - NEARLY_ALL) * len(answers) and broken:
        return [
            f"The answers are compared whole, since that of {broken[0]} is no JSON object. Mend it to score fields."
        ]
    if all(answer.startswith("[") and json_in(answer) for answer in answers):
        return [ONE_VALUE]
    most = (1 - NEARLY_ALL) * len(answers)
    texts = (place for answer, place in zip(answers, places, strict=True) if number_in(answer) is None)
    odd = list(islice(texts, int(most) + 1))
    if odd and len(odd) <= most:
        return [f"The answers are compared as text, since that of {odd[0]} is no number. Mend it to compare numbers."]
    if _have_decimal_commas(answers):
        return ["The answers are compared as text. If their commas mark decimals, add --scorer decimal-comma."]
    counts = _count_labels(answers)
    singles = sum(count == 1 for count in counts.values())
    if singles > 1 and 2 * sum(count for count in counts.values() if count >= COMMON) >= len(answers):
        return [f"The answers are free text, since {singles} stand only once. If they are labels, add --scorer label."]
    return []


def _check(scorer: str, answers: Sequence[str], places: Sequence[str]) -> None:
    if scorer not in SCORERS:
        raise InputError(f"There is no scorer '{scorer}'. Use {', '.join(SCORERS)} or py:FILE:FUNCTION.")
    for answer, place in zip(answers, places, strict=True):
        if scorer in NUMERIC and number_in(answer, comma=scorer == "decimal-comma") is None:
            like = "1234.5" if scorer == "numeric" else "1234,5"
            raise InputError(
                f"{place}: the answer {answer!r:.60} is not a number like {like}. Mend it, or change --scorer."
            )
        if scorer == "json" and json_in(answer) is None:
            raise InputError(
                f"{place}: the answer {answer!r:.60} is no JSON object or array. Mend it, or change --scorer."
            )
        if scorer == "regex":
            try:
                re.compile(answer)
            except re.error as error:
                raise InputError(f"{place}: the answer is not a regular expression ({error}). Mend it.") from error


def _list_labels(answers: Sequence[str], known: Sequence[str], cased: tuple[str, ...]) -> tuple[str, ...]:
    """Return each label once, in its known or else its commonest spelling."""
    spellings: dict[str, str] = {}
    for answer in [*known, *(answer for answer, _ in Counter(answers).most_common())]:
        spellings.setdefault(json_in(answer) or label_key(answer, cased), answer)
    if not 2 <= len(spellings) <= MAX_LABELS:
        raise InputError(
            f"The label scorer needs 2 to {MAX_LABELS} different answers, and the tasks have "
            f"{len(spellings)}. Use --scorer exact."
        )
    return tuple(spellings[key] for key in sorted(spellings))
