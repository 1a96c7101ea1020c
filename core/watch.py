"""How long work reports on itself."""


class Watcher:
    """Hears what happens during a run, and by default says nothing. Override what you want to show."""

    def note(self, text: str) -> None:
        """Show something that is worth a line of its own."""

    def confirm(self, question: str) -> bool:
        """Return whether the user agrees. With nobody to ask, the answer is no."""
        return False

    def progress(self, doing: str, done: int, total: int, seconds_left: float | None = None) -> None:
        """Show how far the current piece of work is. ``seconds_left`` is for the whole run, where known."""

    def estimate(self, calls: int, tokens: int, seconds: float | None) -> None:
        """Show what a new run is expected to cost. ``seconds`` is None where the model's speed is unknown."""

    def started(self, run: str) -> None:
        """Hear that the run with this id is in the ledger, and can be resumed from here on."""

    def transition(self, seq: int, trigger: str, summary: str) -> None:
        """Hear that the run's transition number ``seq`` was committed."""
