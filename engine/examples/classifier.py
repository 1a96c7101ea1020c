"""A classifier with no language model: kernel ridge regression on each input's nearest cases.

Fitting to the neighbours alone (Bottou and Vapnik's local learning) scores as a fit to all cases does. It needs no
training step however many there are, and leaving a case out for cross-validation costs nothing.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from evogate.core.values import Frozen
from evogate.engine.context import Case, Embed
from evogate.engine.examples.index import Features, Index
from evogate.models.embedding import Vectors

NEIGHBOURS = 160
SHARPNESS, RIDGE = 2.0, 0.1
WHOLE_KERNEL = 1200
"""Up to this many cases, their kernel is worked out once."""
CHECKED_CASES = 300
"""Cross-validation leaves out this many cases at most, one at a time."""


class Example(NamedTuple):
    """A task as a worked case."""

    task: str
    case: Case
    unit: str
    """Shared by the tasks that are not independent."""


class Opinion(NamedTuple):
    scores: dict[str, float]
    """Of each label among the neighbours, the highest first."""
    rows: list[int]
    """The nearest cases, the nearest first."""

    @property
    def label(self) -> str:
        return next(iter(self.scores))

    @property
    def gap(self) -> float:
        """By how much the first label leads."""
        first, second, *_ = (*self.scores.values(), 0)
        return round(first - second, 4)


class Classifier:
    """Each label's own name counts as one more case of it."""

    def __init__(self, cases: Sequence[Case], features: Features, embed: Embed) -> None:
        self._labels, self._cases = sorted({case.reply for case in cases}), len(cases)
        numbers = {label: number for number, label in enumerate(self._labels)}
        self._targets = np.array([*(numbers[case.reply] for case in cases), *numbers.values()])
        self.index = Index(list_texts(cases), features, embed)

    @cached_property
    def _kernel(self) -> NDArray[np.float64] | None:
        vectors = self.index.vectors
        return _kernel_of(vectors.astype(np.float64)) if len(vectors) <= WHOLE_KERNEL else None

    def judge(self, vector: Vectors, withheld: Collection[int] = ()) -> Opinion:
        """Score the labels for a vector of the index, without the cases in those rows."""
        rows = self.index.nearest(vector, NEIGHBOURS, withheld)
        near = self.index.vectors[rows].astype(np.float64)
        with _blas().limit(limits=1):  # its threads would spin beside llama.cpp's, on matrices too small to share
            kernel = _kernel_of(near) if self._kernel is None else self._kernel[np.ix_(rows, rows)]
            weights = np.linalg.solve(kernel, np.exp(SHARPNESS * (near @ vector - 1)))
        sums = np.bincount(self._targets[rows], weights).round(4)
        ranked = sorted(set(self._targets[rows]), key=lambda label: (-sums[label], label))
        return Opinion({self._labels[label]: float(sums[label]) for label in ranked}, rows[rows < self._cases].tolist())


def _kernel_of(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    kernel: NDArray[np.float64] = np.exp(SHARPNESS * (vectors @ vectors.T - 1)) + RIDGE * np.eye(len(vectors))
    return kernel


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def list_texts(cases: Sequence[Case]) -> list[str]:
    """Return the texts that a classifier of those cases indexes."""
    return [
        *(case.input for case in cases),
        *(re.sub("[_-]", " ", label) for label in sorted({case.reply for case in cases})),
    ]


class Fit(Frozen):
    """What cross-validation found."""

    features: Features
    accuracies: dict[Features, float]
    checked: int


class CrossValidation(NamedTuple):
    fit: Fit
    opinions: dict[int, Opinion]
    """Under the chosen features, by the row that was left out."""


def rows_by_unit(examples: Sequence[Example]) -> dict[str, list[int]]:
    """Return the rows of each unit."""
    rows = defaultdict(list)
    for row, example in enumerate(examples):
        rows[example.unit].append(row)
    return rows


def cross_validate(examples: Sequence[Example], embed: Embed | None) -> CrossValidation:
    """Choose the features. Meaning stays unless others are right more often by a standard error."""
    cases, together = [example.case for example in examples], rows_by_unit(examples)
    rows = range(0, len(cases), math.ceil(len(cases) / CHECKED_CASES))
    opinions: dict[Features, dict[int, Opinion]] = {}
    for features in Features if embed else [Features.WORDS]:
        classifier = Classifier(cases, features, embed or no_embedder)
        vectors = classifier.index.vectors
        opinions[features] = {row: classifier.judge(vectors[row], together[examples[row].unit]) for row in rows}
    right = {
        features: {row for row in rows if own[row].label == cases[row].reply} for features, own in opinions.items()
    }
    first, best = next(iter(right)), max(right, key=lambda features: len(right[features]))
    is_clear = len(right[best]) - len(right[first]) > math.sqrt(len(right[best] ^ right[first]))
    accuracies = {features: len(own) / len(rows) for features, own in right.items()}
    fit = Fit(features=best if is_clear else first, accuracies=accuracies, checked=len(rows))
    return CrossValidation(fit, opinions[fit.features])


def no_embedder(texts: Sequence[str]) -> Vectors:
    """Stand in for an embedder where only words are compared."""
    raise ValueError("these features need an embedder")
