"""One row of a study against its peers: python benchmarks/duels.py LEDGER PEER_LEDGER ROW [ROW...].

The first row is tested against each other one and the gepa package, task by task, with the seeds summed. With labels,
it also meets the label of the nearest evolve task, for which no language model is asked.
"""

import sys
from pathlib import Path
from statistics import fmean

import peer  # noqa: F401  (its runs are read here)

from evogate import api
from evogate.core.options import ModelOptions
from evogate.core.values import exact
from evogate.core.watch import Watcher
from evogate.db.ledger import Ledger
from evogate.engine.audit.stored import stored_splits
from evogate.engine.gate.statistics import ALPHA, compare
from evogate.envs.protocol import Split
from evogate.models.embedding import DEFAULT_EMBEDDER
from evogate.models.registry import open_embedder

Seeds = list[dict[str, float]]
"""Each seed's test scores."""


def row_of(db: str, name: str) -> tuple[Seeds, float]:
    (row,) = [row for row in api.show_study("s1", db=db).rows if row.name == name]
    trials = [api.log(run.run, db=db)[-1].evidence for run in row.runs]
    return [trial["nominee"] or trial["empty"] for trial in trials], row.search_tokens or 0


def nearest_label(db: str) -> dict[str, float]:
    with Ledger(Path(db)) as ledger:
        splits = stored_splits(ledger.runs()[0])
    known, asked = splits[Split.EVOLVE], splits[Split.TEST]
    embedder = open_embedder(DEFAULT_EMBEDDER, ModelOptions(threads=1), Watcher())
    cosines = embedder.embed([task.input for task in asked]) @ embedder.embed([task.input for task in known]).T
    return {task.id: float(known[row.argmax()].answer == task.answer) for task, row in zip(asked, cosines, strict=True)}


def main(db: str, peers: str, first: str, *others: str) -> None:
    ours, tokens = row_of(db, first)
    rivals = {first: (ours, tokens), **{name: row_of(db, name) for name in others}}
    rivals["gepa package"] = row_of(peers, "gepa-package")
    if getattr(api.runs(db=db)[0].config.environment, "choices", None):
        rivals["nearest label alone"] = [nearest_label(db)] * len(ours), 0
    print(f"| Rival | Score | Lead of {first} (90% interval) | p | Search tokens |\n|---|---|---|---|---|")
    for name, (theirs, tokens) in rivals.items():
        pairs = list(zip(ours, theirs, strict=True))
        test = compare([[exact(own[id]) - exact(other[id]) for own, other in pairs] for id in ours[0]], ALPHA, 0)
        lead = f"{100 * test.gain:+.1f} ({100 * test.low:+.1f} to {100 * test.high:+.1f}) | {test.p:.2g}"
        print(f"| {name} | {fmean(fmean(seed.values()) for seed in theirs):.1%} | {lead} | {tokens:,.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
