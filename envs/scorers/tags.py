"""The scorer ``set``, for answers that are tags in any order."""

import json
import re
from collections import Counter
from collections.abc import Sequence

from evogate.core.values import Frozen
from evogate.envs.protocol import Task
from evogate.envs.scorers.grade import NOTHING_READ, Grade, grade_in_part
from evogate.envs.scorers.numbers import number_in
from evogate.envs.scorers.spelling import label_key
from evogate.envs.scorers.text import read_json
from evogate.envs.scorers.values import json_in
from evogate.envs.scorers.wrappers import find_fenced, peel

SEPARATORS = (";", "|", ",")
NO_TAGS = ("", "none", "[]", "-", "n/a")
MAX_TAGS = 200
"""More are not offered to the agent."""
MAX_TAG_CHARS = 60
_LEAD_IN = re.compile(r"\A(?:the )?(?:tags?|labels?|items?|categories|answer) (?:is|are) ", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+|\s*(?:and|&) ")


class Tags(Frozen):
    """How a file's answers list their tags."""

    separator: str = ""
    """There is none between the items of a JSON list."""
    offered: tuple[str, ...] = ()
    """All tags, if a new task would hardly have another."""

    def split(self, answer: str) -> list[str]:
        """Return the tags of an answer."""
        items = _read_list(json_in(answer))
        items = re.split(f"[;|{self.separator or ','}]", answer) if items is None else items
        return [item.strip() for item in items if label_key(item) not in NO_TAGS]

    @property
    def briefing(self) -> str:
        """Return what the agent is told of the form."""
        form = f"separated by '{self.separator}'" if self.separator else "as a JSON list"
        gap = f"{self.separator or ','} "
        among = f" Choose from: {gap.join(self.offered)}" if self.offered else ""
        return f"Reply with every item that applies, {form}.{among}"


def describe_tags(answers: Sequence[str]) -> Tags:
    """Find the answers' separator, and their tags if those are a closed set."""
    separator = ""
    if not all(_read_list(json_in(answer)) is not None for answer in answers):
        separator = max(reversed(SEPARATORS), key=lambda mark: sum(mark in answer for answer in answers))
    tags = Tags(separator=separator)
    spellings = Counter(tag for answer in answers for tag in tags.split(answer))
    uses, offered = Counter[str](), dict[str, str]()
    for tag, count in spellings.most_common():
        uses[label_key(tag)] += count
        offered.setdefault(label_key(tag), tag)
    is_closed = len(uses) <= MAX_TAGS and 20 * sum(count == 1 for count in uses.values()) <= uses.total()
    return Tags(separator=separator, offered=tuple(offered[key] for key in sorted(offered)) if is_closed else ())


def look_like_tags(answers: Sequence[str]) -> bool:
    """Say whether the answers are lists of varied length, from a few words that combine freely and never repeat."""
    if not any(answer.startswith("[") or any(mark in answer for mark in SEPARATORS) for answer in answers):
        return False
    tags = describe_tags(answers)
    lists = [list(map(label_key, tags.split(answer))) for answer in dict.fromkeys(answers)]
    company = Counter(tag for combination in set(map(frozenset, lists)) for tag in combination)
    return (
        len(tags.offered) > 1
        and all(len(tag) <= MAX_TAG_CHARS and number_in(tag) is None and "{" not in tag for tag in tags.offered)
        and all(len(own) == len(set(own)) for own in lists)
        and len(set(map(len, lists))) > 1
        and (not tags.separator or len(set(map(frozenset, lists))) > len(company) + 1)  # or they are labels with commas
        and 2 * sum(count > 1 for count in company.values()) > len(company)
    )


def score_tags(task: Task, reply: str, tags: Tags) -> Grade:
    """Return the F1 of the reply's tags against the answer's."""
    if not reply.strip():
        return NOTHING_READ
    wanted = {label_key(tag): tag for tag in tags.split(task.answer_text)}
    given = {label_key(tag): tag for tag in _read_reply(reply, tags, wanted)}
    if reply.strip() == task.answer_text:
        given = wanted
    faults = {"Missing": wanted.keys() - given.keys(), "Not wanted": given.keys() - wanted.keys()}
    names = given | wanted
    feedback = " ".join(
        f"{what}: {', '.join(names[key] for key in sorted(keys))}." for what, keys in faults.items() if keys
    )
    score = 2 * len(wanted.keys() & given.keys()) / (len(wanted) + len(given)) if names else 1.0
    return grade_in_part(score, feedback, ", ".join(sorted(given)))


def _read_reply(reply: str, tags: Tags, wanted: dict[str, str]) -> list[str]:
    if (items := _read_list(read_json(reply, "["))) is None:
        text = reply.rpartition("</think>")[2].strip()
        text = next(iter(find_fenced(text)), text)
        known = [*wanted.values(), *tags.offered]
        lead, colon, rest = text.partition(":")
        if colon and rest.strip() and not any(":" in tag or label_key(tag) in label_key(lead) for tag in known):
            text = rest
        text = _LEAD_IN.sub("", text.strip().partition("\n\n")[0])
        text = (peel(text)[-1] if _is_wrapped_whole(text) else text).removeprefix("[").removesuffix("]")
        marks = [re.escape(mark) for mark in (*SEPARATORS, "\n", " and ") if not any(mark in tag for tag in known)]
        items = re.split("|".join(marks), text) if marks else [text]
        items = [item.strip() if label_key(item) in wanted else _strip_item(item) for item in items]
    return [item for item in items if label_key(item) not in NO_TAGS]


def _is_wrapped_whole(text: str) -> bool:
    """Tell "a, b" from "a", "b", where each item has its own marks."""
    mark = text[:1]
    return mark == "<" or (not mark.isalnum() and mark not in text.rstrip(".").strip(mark))


def _strip_item(item: str) -> str:
    bullet = _BULLET.match(item)
    return peel(item[bullet.end() if bullet else 0 :].strip())[-1]


def _read_list(canonical: str | None) -> list[str] | None:
    value = json.loads(canonical, parse_int=str, parse_float=str) if canonical else None
    if not isinstance(value, list):
        return None
    return [item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in value]
