"""What RSEA's steps find, and the guards that decide on it."""

from pydantic import Field

from evogate.engine.context import Guidance
from evogate.engine.machine import Evidence, guard
from evogate.engine.selection import Played
from evogate.engine.writer import Fault
from evogate.machines.common.lessons import describe_faults
from evogate.machines.rsea.screening import Screened


class Baseline(Played):
    explores: bool = Field(default=False, exclude_if=lambda explores: not explores)


class Written(Evidence):
    context: str
    candidate: Guidance
    tokens: int
    asked: int
    unusable: dict[Fault, int]
    """The writer's replies that were left out."""
    fault: Fault | None
    cut: bool = False
    """Whether entries were left out for the budget's sake."""
    drafts: int = Field(default=0, exclude_if=lambda drafts: not drafts)
    """Those that wait to be tried on the candidate."""
    screened: tuple[Screened, ...] = Field(default=(), exclude_if=lambda screened: not screened)

    def details(self) -> list[str]:
        return [draft.sentence() for draft in self.screened]

    def dropped(self) -> Guidance | None:
        return self.candidate if self.fault else None

    def summary(self) -> str:
        unusable = f" Of {self.asked} lessons, {describe_faults(self.unusable)}." if self.unusable else ""
        if self.drafts:
            return f"Drafts to try: {self.drafts}.{unusable}"
        if self.screened:
            unusable += f" Drafts that helped: {sum(draft.kept for draft in self.screened)} of {len(self.screened)}."
        if self.fault:
            return f"The candidate is {self.fault}, and costs no validation.{unusable}"
        cut = ", cut to what the budget can test" if self.cut else ""
        return f"A candidate of {self.tokens} tokens was written{cut}.{unusable}"


class Progress(Evidence):
    generation: int
    generations: int
    perfect: bool = Field(default=False, exclude_if=lambda perfect: not perfect)

    def summary(self) -> str:
        perfect = " The best context has full marks, so none could replace it." if self.perfect else ""
        return f"Generation {self.generation} of {self.generations} is done.{perfect}"


@guard(lambda e: "the tasks and settings allow exploring")
def may_explore(evidence: Baseline) -> bool:
    return evidence.explores


@guard(lambda e: f"{e.drafts} drafts > 0")
def has_drafts(evidence: Written) -> bool:
    return evidence.drafts > 0


@guard(lambda e: f"the candidate has no fault (it has {e.tokens} tokens{f', and is {e.fault}' if e.fault else ''})")
def is_usable(evidence: Written) -> bool:
    return evidence.fault is None


@guard(lambda e: "the best can be beaten" if e.perfect else f"{e.generation} generations done < {e.generations}")
def generations_left(evidence: Progress) -> bool:
    return evidence.generation < evidence.generations and not evidence.perfect
