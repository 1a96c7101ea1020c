"""Which tools, and which parts of a policy, an agent is shown when all of them would not fit."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from evogate.core.calls import describe_tools, properties_of
from evogate.core.messages import Tool
from evogate.core.values import in_turn

STEM_CHARS = 5


def list_stems(text: str) -> set[str]:
    """Return the beginnings of a text's words, also of those within a name such as getUser or get_user."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    return {word.removesuffix("s")[:STEM_CHARS] for word in re.findall(r"[^\W\d_]{2,}", spaced)}


def score_relevance(texts: Sequence[str], asked: str) -> list[float]:
    """Return how much each text has of what was asked. A word counts for less the more of the texts have it."""
    stems, wanted = list(map(list_stems, texts)), list_stems(asked)
    uses = Counter(stem for own in stems for stem in own)
    return [
        round(math.fsum(math.log(len(texts) / uses[stem]) for stem in own & wanted) / (1 + len(own)) ** 0.25, 6)
        for own in stems
    ]


def score_tools(tools: Sequence[Tool], asked: str) -> list[float]:
    """Return the same for tools, by their names, descriptions and arguments."""
    return score_relevance([describe_tools([tool]) for tool in tools], asked)


def _rank(scores: Sequence[float]) -> list[int]:
    return sorted(range(len(scores)), key=lambda index: -scores[index])


def _rank_tools(tools: Sequence[Tool], asked: str) -> list[int]:
    """A request seldom names the tools that look things up, so those for the best one's arguments take turns."""
    direct = _rank(score_tools(tools, asked))
    named = score_relevance([tool.name for tool in tools], " ".join(properties_of(tools[direct[0]].parameters)))
    simplest = [score / (1 + len(properties_of(tool.parameters))) for score, tool in zip(named, tools, strict=True)]
    return list(dict.fromkeys(in_turn([direct, [index for index in _rank(simplest) if named[index]]])))


def _split_policy(policy: str) -> list[str]:
    sections = re.split(r"\n+(?=#+ )", policy)
    return [own for own in (sections if len(sections) > 1 else re.split(r"\n\s*\n", policy)) if own.strip()]


def choose_shown(
    tools: Sequence[Tool], policy: str, asked: str, fits: Callable[[tuple[Tool, ...], str], bool]
) -> tuple[tuple[Tool, ...], str]:
    """Return the most relevant tools and sections that fit, in their own order.

    There is always one tool. A policy's first section is taken to be about every request.
    """
    sections = _split_policy(policy)
    wanted = dict.fromkeys([0, *_rank(score_relevance(sections, asked))] if sections else [])
    first, *others = in_turn([[(True, own) for own in _rank_tools(tools, asked)], [(False, own) for own in wanted]])

    def assemble(chosen: Sequence[tuple[bool, int]]) -> tuple[tuple[Tool, ...], str]:
        shown = tuple(tools[index] for is_tool, index in sorted(chosen) if is_tool)
        return shown, "\n\n".join(sections[index] for is_tool, index in sorted(chosen) if not is_tool)

    chosen, misses = [first], 0
    for part in others:
        if fits(*assemble([*chosen, part])):
            chosen.append(part)
        elif (misses := misses + 1) > len(sections):
            break
    return assemble(chosen)
