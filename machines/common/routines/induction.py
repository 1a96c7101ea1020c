"""From wins to routines: which words ask for which calls, and where each argument comes from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from evogate.core.messages import ToolCall
from evogate.engine.actors.relevance import list_stems
from evogate.machines.common.routines.arguments import Need, fit_call, run_on
from evogate.machines.common.routines.cues import find_openers, learn_cues, split_sentences
from evogate.machines.common.routines.familiarity import Familiarity
from evogate.machines.common.routines.routine import (
    DONE,
    NOTHING,
    REPLY,
    TEXT,
    Routine,
    Routines,
    carry_out,
    list_idle_words,
    prepare,
)
from evogate.machines.common.routines.rows import is_same, list_leaves
from evogate.machines.common.routines.sources import Scope
from evogate.machines.common.routines.spans import locate

NAME_WEIGHT = 0.6
"""Of a word of a tool's name in a sentence, against one of its arguments there."""


class Win(NamedTuple):
    """How one task is won."""

    task: str
    request: str
    needed: tuple[ToolCall, ...]
    """The calls that it cannot do without, when their arguments are given."""
    closing: str
    seen: tuple[tuple[ToolCall, str], ...]
    """All calls that worked, in order, with their results."""


class _Deed(NamedTuple):
    kind: str
    """Deeds of one kind share their arguments' sources. That is a tool, or the field that an answer gives."""
    call: ToolCall
    anchors: Sequence[JsonValue]
    before: tuple[tuple[ToolCall, str], ...]


def _list_deeds(win: Win) -> Iterator[_Deed]:
    calls = [call for call, _ in win.seen]
    for call in win.needed:
        place = len(calls) - 1 - calls[::-1].index(call) if call in calls else len(calls)
        yield _Deed(call.name, call, list(call.arguments.values()), win.seen[:place])
    if win.closing != DONE:
        for call, result in reversed(win.seen):
            leaves = sorted(list_leaves(result), key=lambda leaf: not is_same(leaf.value, win.closing))
            if leaf := next(
                (own for own in leaves if is_same(own.value, win.closing) or locate(win.closing, str(own.value))), None
            ):
                answer = ToolCall(name=REPLY, arguments={TEXT: win.closing})
                yield _Deed(" ".join([call.name, *leaf.path, "?"]), answer, list(call.arguments.values()), win.seen)
                return


def _assign(deeds: Sequence[_Deed], parts: Sequence[str]) -> list[int]:
    """Return each deed's sentence: that with most of its arguments, and among equals the next in order."""
    places: list[int] = []
    for deed in deeds:
        scores = [
            (
                sum(str(anchor) in part for anchor in deed.anchors)
                + NAME_WEIGHT * len(list_stems(deed.kind) & list_stems(part)),
                place > max(places, default=-1),
            )
            for place, part in enumerate(parts)
        ]
        places.append(scores.index(max(scores)))
    return places


def _induce(wins: Sequence[Win], unsolved: Sequence[str], openers: tuple[str, ...] | None) -> Routines:
    needs: dict[str, list[tuple[ToolCall, Need]]] = defaultdict(list)
    examples: list[tuple[str, tuple[str, ...], Win]] = []
    for win in wins:
        parts = [win.request] if openers is None else split_sentences(win.request, openers) or [win.request]
        deeds = list(_list_deeds(win))
        assigned = list(zip(_assign(deeds, parts), deeds, strict=True))
        for place, deed in assigned:
            needs[deed.kind].append((deed.call, Need(Scope(parts[place], win.request), deed.before)))
        for place, part in enumerate(parts):
            examples.append((part, tuple(deed.kind for own, deed in assigned if own == place), win))
    calls = {kind: fit_call(own) for kind, own in needs.items()}
    labels = Counter(kinds for _, kinds, _ in examples if kinds)
    ids = {kinds: f"w{number}" for number, (kinds, _) in enumerate(labels.most_common(), 1)}
    names = {id: " ".join(kinds).replace("_", " ").casefold() for kinds, id in ids.items()}
    labelled = [(part, ids.get(kinds, NOTHING)) for part, kinds, _ in examples]
    cues = learn_cues(labelled, unsolved if openers is None else (), names)
    routines = []
    for kinds, id in ids.items():
        made, own_cues = tuple(filter(None, map(calls.get, kinds))), tuple(cue for cue, label in cues if label == id)
        if own_cues and len(made) == len(kinds):
            asked = [(part, win) for part, own, win in examples if own == kinds]
            prepared = [run_on(prepare(made[0], Scope(part, win.request), {}), win.seen, []) for part, win in asked]
            familiar = Familiarity.fit([leftovers for call, leftovers in prepared if call])
            sources = tuple(dict.fromkeys(win.task for _, win in asked))
            routines.append(Routine(id=id, cues=own_cues, calls=made, sources=sources, familiar=familiar))
    idle = Familiarity.fit([list_idle_words(part) for part, kinds, _ in examples if not kinds])
    return Routines(workflows=tuple(routines), cues=cues, openers=openers, idle=idle)


def _reproduces(routines: Routines, win: Win) -> bool:
    made: list[ToolCall] = []
    closing = run_on(carry_out(routines.plan(win.request)), win.seen, made)
    return closing == win.closing and Counter(map(str, win.needed)) <= Counter(map(str, made))


def induce(wins: Sequence[Win], unsolved: Sequence[str]) -> Routines | None:
    """Return the routines that reproduce most of the wins, reading requests as wholes or sentence by sentence."""
    # That nothing was to be done says nothing of why, so such a request is one to keep away from.
    unsolved = [*unsolved, *(win.request for win in wins if not any(_list_deeds(win)))]
    wins = [win for win in wins if any(_list_deeds(win))]
    openers = find_openers([*(win.request for win in wins), *unsolved])
    found = [_induce(wins, unsolved, own) for own in (None, openers)]
    best = max(found, key=lambda own: sum(_reproduces(own, win) for win in wins) - len(own.cues) / 2)
    return best if best.workflows else None
