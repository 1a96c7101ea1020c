"""How long work reports on itself."""


class Watcher:
    """Hears what happens, and by default says nothing. Override what you want to show."""

    def note(self, text: str) -> None:
        """Something worth a line of its own."""

    def confirm(self, question: str) -> bool:
        """Whether the user agrees. With nobody to ask, the answer is no."""
        return False

    def progress(self, doing: str, done: int, total: int, seconds_left: float | None = None) -> None:
        """How far the current piece of work is. ``seconds_left`` is for the whole run, where known."""

    def estimate(self, calls: int, tokens: int, seconds: float | None) -> None:
        """What a new run is expected to cost."""

    def started(self, run: str) -> None:
        """The run is in the ledger, and can be resumed from here on."""

    def transition(self, seq: int, trigger: str, summary: str) -> None:
        """A transition was committed."""
