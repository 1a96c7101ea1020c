"""A context of worked cases, of which each task is shown its nearest. With labels, a classifier may go first."""

from collections.abc import Sequence
from functools import partial

from pydantic import Field

from evogate.core.values import Frozen, digest
from evogate.engine.context import Case, Context, Embed, Guidance, Opener, Opening, Session
from evogate.engine.examples.classifier import NEIGHBOURS, RIDGE, SHARPNESS, Classifier, Opinion, list_texts
from evogate.engine.examples.index import LEAST_VARIANCE, Features, Index

SHORTLIST = 3
CASES_PER_LABEL = 2
SENDING = (
    "From the nearest on, skip any case that would take their inputs and replies past `recipe.value.chars` characters. "
    "Send the system message `recipe.system`, with an empty line and the rules after it if there are any. Then send "
    "each case as a user's `input` and an assistant's `reply`, the nearest last, and then the input."
)


class Contrast(Frozen):
    """A rule that tells two labels apart."""

    labels: tuple[str, str]
    text: str


class Sorting(Frozen):
    """How a classifier and the model share the work."""

    gap: float = 0
    """The model chooses among the labels that trail the classifier's first by less. With 0 it is never asked."""
    contrasts: tuple[Contrast, ...] = ()


class Nearest(Context):
    """Worked cases, from which each task is given its own."""

    kind = "nearest"

    cases: tuple[Case, ...]
    shown: int
    chars: int
    """The most characters of cases that a task is given. An export has no tokenizer, and must show the same ones."""
    features: Features = Features.MEANING
    text: str = ""
    """Rules for every task."""
    sorting: Sorting | None = None
    withheld: dict[str, tuple[int, ...]] = Field(default={}, exclude_if=lambda withheld: not withheld)
    """For play on evolve tasks: the rows that each must not see, which are its own and its near-duplicates'."""

    @property
    def varies(self) -> bool:
        return True

    @property
    def retrieves(self) -> bool:
        return self.features is not Features.WORDS

    @property
    def narrows(self) -> bool:
        return self.sorting is not None

    @property
    def needs_model(self) -> bool:
        return self.sorting is None or self.sorting.gap > 0

    def guidance(self) -> Guidance:
        rules = [contrast.text for contrast in self.sorting.contrasts] if self.sorting else []
        return Guidance(text="\n".join(filter(None, [self.text, *rules])), cases=self.cases)

    def largest(self) -> Guidance:
        count = SHORTLIST * CASES_PER_LABEL if self.sorting else self.shown
        longest = sorted(self.cases, key=lambda case: -len(case.asked) - len(case.reply))[:count]
        return Guidance(text=self.guidance().text, cases=tuple(longest)) if self.needs_model else Guidance()

    def procedures(self) -> list[str]:
        if self.sorting is None:
            return []
        asked = "No model is asked."
        if self.needs_model:
            asked = f"The model chooses among the labels within {self.sorting.gap:g} of its first."
        return [f"A classifier compares each input with these cases, by their {self.features.noun}. {asked}"]

    def id(self) -> str:
        return digest(self.model_dump_json())[:16]

    def indexed(self) -> list[str]:
        return list_texts(self.cases) if self.sorting else [case.input for case in self.cases]

    def manual(self) -> list[str]:
        if self.features is not Features.MEANING:
            return ["Its vectors hash the texts' words in evogate's own way, so use `serve` or `api.load`."]
        names = (
            ", and each distinct `reply` (with spaces for _ and -) as one more case of itself" if self.sorting else ""
        )
        steps = [
            f"Embed the `input` of each of `recipe.value.cases` with `recipe.embedder`{names}. Models joined by + each "
            "give a part of the vector, of length 1. Standardise each dimension by those vectors' mean and variance "
            f"(plus {LEAST_VARIANCE:g} of the mean variance), in the new input's vector too, and scale all to length 1."
        ]
        if self.sorting is None:
            return [
                *steps,
                f"Take the {self.shown} cases with the highest cosine. The rules are `recipe.value.text`.",
                SENDING,
            ]
        steps.append(
            f"Take the {NEIGHBOURS} nearest. With k(a, b) = exp({SHARPNESS:g} (cosine - 1)), solve "
            f"(K + {RIDGE:g} I) w = k(input). A label scores the sum of its cases' w."
        )
        if not self.needs_model:
            return [*steps, "The reply is the label with the highest score."]
        return [
            *steps,
            f"The choices are the best {SHORTLIST} labels that trail the first by less than "
            "`recipe.value.sorting.gap`. "
            f"If that is one, it is the reply. Else take the {CASES_PER_LABEL} nearest cases of each. The rules are "
            "'Choose between: ' with the choices in alphabetical order, and a line for each of `contrasts` whose "
            f"`labels` are both choices. {SENDING}",
        ]

    def opener(self, embed: Embed) -> Opener:
        if self.sorting:
            return partial(self._sort, Classifier(self.cases, self.features, embed), self.sorting)
        return partial(self._retrieve, Index([case.input for case in self.cases], self.features, embed))

    def _retrieve(self, index: Index, opening: Opening) -> Session:
        rows = index.nearest(index.place(opening.input), self.shown, self.withheld.get(opening.task, ()))
        return _Shown(Guidance(text=self.text), [self.cases[row] for row in rows], self.chars, opening)

    def _sort(self, classifier: Classifier, sorting: Sorting, opening: Opening) -> Session:
        opinion = classifier.judge(classifier.index.place(opening.input), self.withheld.get(opening.task, ()))
        labels = _shortlist(opinion, sorting.gap)
        if len(labels) == 1:
            return Session(Guidance(choices=labels), opening)
        of_label = ([row for row in opinion.rows if self.cases[row].reply == label] for label in labels)
        rows = sorted((row for own in of_label for row in own[:CASES_PER_LABEL]), key=opinion.rows.index)
        rules = [contrast.text for contrast in sorting.contrasts if set(contrast.labels) <= set(labels)]
        guidance = Guidance(text="\n".join([f"Choose between: {', '.join(labels)}", *rules]), choices=labels)
        return _Shown(guidance, [self.cases[row] for row in rows], self.chars, opening)


def _shortlist(opinion: Opinion, gap: float) -> tuple[str, ...]:
    (first, best), *others = opinion.scores.items()
    return tuple(sorted([first, *(label for label, score in others if round(best - score, 4) < gap)][:SHORTLIST]))


class _Shown(Session):
    """Shows as many of the cases as fit, with the nearest last, where a small model heeds it most."""

    def __init__(self, rules: Guidance, cases: Sequence[Case], chars: int, opening: Opening) -> None:
        shown: list[Case] = []
        for case in cases:
            if (size := len(case.asked) + len(case.reply)) <= chars:
                shown, chars = [case, *shown], chars - size
        super().__init__(rules.model_copy(update={"cases": tuple(shown)}), opening)

    def guidance(self, budget: int | None) -> Guidance:
        """Only beside an input that takes much of the window do further cases go, the farthest first."""
        shown = self._guidance
        while budget is not None and shown.cases and shown.tokens(self._count) > budget:
            shown = shown.model_copy(update={"cases": shown.cases[1:]})
        return shown
