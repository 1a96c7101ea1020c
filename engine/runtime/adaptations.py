"""What a run's backbones learn about how to put their requests. It is kept as events, which a resume starts from."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from evogate.core.values import Frozen
from evogate.core.watch import Watcher
from evogate.db.records import EventRecord
from evogate.engine.runtime.setup import Setup
from evogate.models.protocol import Adaptation, Backbone

if TYPE_CHECKING:  # a reader needs the machines, and no way to write
    from evogate.db.recorder import Recorder


class AdaptedEvent(Frozen):
    role: str
    fingerprint: str
    adaptation: Adaptation


def record_adaptations(setup: Setup, recorder: "Recorder", watcher: Watcher) -> None:
    """Give each backbone what the run has learned of it, and record what it learns from now on."""

    def record(role: str, fingerprint: str, adaptation: Adaptation) -> None:
        event = AdaptedEvent(role=role, fingerprint=fingerprint, adaptation=adaptation)
        recorder.event("adapted", event.model_dump_json())
        watcher.note(adaptation.summary)

    stored = _latest(recorder.history.events())
    roles: dict[Backbone, str] = {}
    for role, backbone in {"model": setup.model, "writer": setup.writer, **setup.roles}.items():
        roles.setdefault(backbone, role)
    for backbone, role in roles.items():
        known = [
            event.adaptation for event in stored if (event.role, event.fingerprint) == (role, backbone.fingerprint)
        ]
        backbone.keep_adapting(known, partial(record, role, backbone.fingerprint))


def summarise_adaptations(events: Sequence[EventRecord]) -> list[str]:
    """Return a sentence for each adaptation that is in force."""
    return list(dict.fromkeys(event.adaptation.summary for event in _latest(events)))


def _latest(events: Sequence[EventRecord]) -> list[AdaptedEvent]:
    adapted = (AdaptedEvent.model_validate_json(event.detail) for event in events if event.kind == "adapted")
    return list({(event.role, event.fingerprint, event.adaptation.change): event for event in adapted}.values())
