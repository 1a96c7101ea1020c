"""Near-duplicates: rows with one answer whose inputs differ only in what does not decide it.

Each row gets a few keys, from its whole wording down to its main clause. Rows that share a key are joined if their
answers agree. If they do not, the rest of the input matters, as the numbers of a sum do, and the rows stay apart.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from evogate.core.graphs import connect
from evogate.engine.gate.duplicates.similar import group_similar
from evogate.engine.gate.duplicates.wording import Wording, mask_names, read_wording, strip_courtesies

_K = TypeVar("_K", bound=Hashable)

STOCK_TEXTS = 4
"""A clause that stands in this many different messages, whatever their answers, is a greeting or a signature."""
NAMELESS_WORDS = 6
"""Messages that differ only in names are joined if this many words are left without those."""
MAIN_WORDS = 4
"""A shorter clause is an aside, such as a name."""


class NearDuplicates(NamedTuple):
    groups: list[list[int]]
    """The indices of each group with more than one row."""
    templates: int
    """How many templates make up most of the file. Their rows are the tasks themselves, and were not joined."""


def find_near_duplicates(inputs: Sequence[str], answers: Sequence[str]) -> NearDuplicates:
    """Group the rows whose inputs nearly repeat one another, and whose answers are the same."""
    rows = _Rows([read_wording(input) for input in inputs], answers)
    wholes = [" ".join(wording.clauses) for wording in rows.wordings]
    plain = [strip_courtesies(whole) for whole in wholes]
    stock = rows.find_stock_clauses(wholes)
    own = [[clause for clause in wording.clauses if clause not in stock] for wording in rows.wordings]
    cores = [strip_courtesies(" ".join(clauses)) for clauses in own]
    texts = sorted(set(filter(None, cores)))
    similar = {texts[index]: number for number, group in enumerate(group_similar(texts)) for index in group}
    keys: list[set[Hashable]] = [
        {text, core, similar.get(core, ""), *_main_parts(clauses)}
        for text, core, clauses in zip(plain, cores, own, strict=True)
    ]
    for index, input in enumerate(inputs):
        if (masked := mask_names(input)) != input:
            nameless = strip_courtesies(" ".join(part for part in read_wording(masked).clauses if part not in stock))
            if nameless.count(" ") + 1 >= NAMELESS_WORDS:
                keys[index].add(("nameless", nameless))
    groups = connect(len(inputs), rows.pair(keys))

    templates = [group for group in groups if _is_template(len(group), len(inputs))]
    if 2 * sum(map(len, templates)) <= len(inputs):
        return NearDuplicates([group for group in groups if len(group) > 1], 0)
    for index in (index for group in templates for index in group):
        keys[index] = {(plain[index], rows.wordings[index].identifiers)}
    groups = connect(len(inputs), rows.pair(keys))
    return NearDuplicates([group for group in groups if len(group) > 1], len(templates))


def _is_template(size: int, rows: int) -> bool:
    """Whether a group is so large that a file of such groups would leave too few for a test."""
    return size > rows / 10 or (size >= 10 and size > rows / 20)


def _main_parts(clauses: Sequence[str]) -> Iterator[str]:
    """The message without its short asides, and its longest clause, where either is most of it."""
    sizes = [clause.count(" ") + 1 for clause in clauses]
    if len(clauses) > 1 and max(sizes) >= MAIN_WORDS:
        for least, share in ((MAIN_WORDS, 1 / 2), (max(sizes), 2 / 3)):
            if sum(size for size in sizes if size >= least) >= share * sum(sizes):
                kept = (clause for clause, size in zip(clauses, sizes, strict=True) if size >= least)
                yield strip_courtesies(" ".join(kept))


class _Rows(NamedTuple):
    wordings: Sequence[Wording]
    answers: Sequence[str]

    def find_stock_clauses(self, wholes: Sequence[str]) -> set[str]:
        """Where many rows consist of such clauses alone, those are the facts of a form, and none is stock."""
        holders = _collect((clause, index) for index, own in enumerate(self.wordings) for clause in set(own.clauses))
        common = {
            clause
            for clause, rows in holders.items()
            if len(rows) >= STOCK_TEXTS and len({wholes[row] for row in rows}) >= STOCK_TEXTS and not self._agree(rows)
        }
        filled_in = sum(bool(own.clauses) and common.issuperset(own.clauses) for own in self.wordings)
        return set() if 3 * filled_in > len(self.wordings) else common

    def pair(self, keys: Sequence[Iterable[Hashable]]) -> Iterator[tuple[int, int]]:
        """The rows to join. Where those of one key disagree, only those with the same identifiers may be."""
        for rows in _collect((key, index) for index, own in enumerate(keys) for key in own if key != "").values():
            if len(rows) == 1:
                continue
            parts: Iterable[list[int]] = [rows]
            if not self._agree(rows):
                alike = _collect((self.wordings[row].identifiers, row) for row in rows)
                parts = filter(self._agree, alike.values())
            for part in parts:
                first: dict[str, int] = {}
                yield from ((first.setdefault(self.answers[row], row), row) for row in part)

    def _agree(self, rows: Sequence[int]) -> bool:
        """Whether the rows have one answer, but for as few as may be slips in labelling."""
        others = len(rows) - max(Counter(self.answers[row] for row in rows).values())
        return others <= min(len(rows) / 3, max(2, len(rows) / 50))


def _collect(pairs: Iterable[tuple[_K, int]]) -> dict[_K, list[int]]:
    rows = defaultdict(list)
    for key, row in pairs:
        rows[key].append(row)
    return rows
