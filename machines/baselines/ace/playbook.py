"""ACE's context, and the merging that code does in place of a rewrite."""

from collections import Counter
from collections.abc import Callable, Sequence

from evogate.core.values import Frozen
from evogate.engine.context import Context, Embed, Guidance
from evogate.models.embedding import cosines

HEADING = "Your playbook:"


class Bullet(Frozen):
    id: str
    text: str
    helpful: int = 0
    harmful: int = 0


class Playbook(Context):
    """ACE's context: bullets that were tagged as helpful or harmful."""

    kind = "ace"

    bullets: tuple[Bullet, ...] = ()

    def guidance(self) -> Guidance:
        """List the bullets without ids and counts, so that the text only grows and stays in the KV cache."""
        return Guidance(text="\n- ".join([HEADING, *(bullet.text for bullet in self.bullets)]) if self.bullets else "")


def count_tags(bullets: Sequence[Bullet], helpful: Sequence[str], harmful: Sequence[str]) -> list[Bullet]:
    """Add one to each tagged bullet's count. One that is called both is neither, and an unknown id is ignored."""
    good, bad = Counter(set(helpful) - set(harmful)), Counter(set(harmful) - set(helpful))
    return [b.model_copy(update={"helpful": b.helpful + good[b.id], "harmful": b.harmful + bad[b.id]}) for b in bullets]


def distinct(bullets: Sequence[Bullet], embed: Embed, alike: float) -> list[Bullet]:
    """Drop each bullet that says the same as an older one."""
    vectors, kept = embed([bullet.text for bullet in bullets]), list[int]()
    for row in range(len(bullets)):
        if not (cosines(vectors[kept], vectors[row]).round(4) > alike).any():
            kept.append(row)
    return [bullets[row] for row in kept]


def within(bullets: Sequence[Bullet], limit: int, count: Callable[[str], int]) -> list[Bullet]:
    """Drop bullets until the rest fit: the most harmful first, and of equals the newest, so that it holds still."""
    kept, room = set(), limit - count(HEADING)
    for bullet in sorted(bullets, key=lambda bullet: bullet.harmful - bullet.helpful):
        if (tokens := count(bullet.text) + 2) <= room:
            kept.add(bullet.id)
            room -= tokens
    return [bullet for bullet in bullets if bullet.id in kept]
