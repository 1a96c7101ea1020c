"""Each contender of a run of auto against the leader that it met: python benchmarks/contenders.py LEDGER [RUN].

The tasks are those of the race. An interval does not allow for a contender's being dropped early.
"""

import sys

from evogate import api
from evogate.core.values import exact
from evogate.engine.gate.statistics import ALPHA, compare


def main(db: str, run: str = "r1") -> None:
    for race in (entry.evidence for entry in api.log(run, db=db) if entry.source == "RACE"):
        if leads := [[exact(own) - exact(race["best"][id])] for id, own in race["candidate"].items() if race["leader"]]:
            test = compare(leads, ALPHA, 0)
            lead = f"{100 * test.gain:+.1f} ({100 * test.low:+.1f} to {100 * test.high:+.1f})"
            print(f"{race['way']} against {race['leader']}, on {len(leads)} tasks: {lead}")


if __name__ == "__main__":
    main(*sys.argv[1:])
