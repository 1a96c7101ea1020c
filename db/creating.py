"""Adding a run to a ledger."""

import itertools
from collections.abc import Callable, Mapping, Sequence

from evogate.db import copying, tables
from evogate.db.copying import Inheritance
from evogate.db.history import History
from evogate.db.ledger import Ledger
from evogate.db.ownership import remember_as_own
from evogate.db.records import RunRecord, TaskRecord, genesis_hash
from evogate.db.rows import Rows, next_id, now


def create_run(
    ledger: Ledger,
    name: str | None,
    config: str,
    tasks: Sequence[TaskRecord],
    inherited: Inheritance | None = None,
    *,
    own: bool = True,
) -> History:
    """Store a run with its tasks. Without a name, it gets the next of r1, r2 and so on.

    It is remembered as the user's ``own`` before it is committed, so that no kill can part the two.
    """
    with ledger.database.writing():
        history = _add_run(ledger, name, config, tasks, inherited)
        if own:
            remember_as_own(history.run.mark)
        return history


def create_runs(ledger: Ledger, configs: Callable[[], Mapping[str, str]], tasks: Sequence[TaskRecord]) -> None:
    """Store all runs or none. ``configs`` gives each by name, and may read the ledger, which holds still."""
    with ledger.database.writing():
        for name, config in configs().items():
            remember_as_own(_add_run(ledger, name, config, tasks, None).run.mark)


def _add_run(
    ledger: Ledger, name: str | None, config: str, tasks: Sequence[TaskRecord], inherited: Inheritance | None
) -> History:
    connection, (id, name) = ledger.database.connection, _place(ledger, name)
    # The exact time keeps a stranger's run from having the mark of an equal run of the user's.
    run = RunRecord(id, name, now("microseconds"), config, genesis_hash(config, tasks))
    rows = Rows()
    rows.add(tables.Run, **run._asdict() | {"config": rows.text(config)})
    for position, task in enumerate(tasks):
        rows.add(tables.Task, run=id, position=position, **task._asdict() | {"body": rows.text(task.body)})
    if inherited:
        copying.inherit(inherited, run, rows, connection)
    rows.insert(connection)
    return History(ledger.database, run)


def copy_run(ledger: Ledger, source: History, name: str | None, *, tested: bool) -> History:
    """Take in a run of another ledger, whole or not at all."""
    with ledger.database.writing() as connection:
        id, name = _place(ledger, name or source.run.name)
        run = source.run._replace(id=id, name=name)
        copying.copy_whole(source, run, tested, ledger.database).insert(connection)
    return History(ledger.database, run)


def _place(ledger: Ledger, name: str | None) -> tuple[int, str]:
    id, taken = next_id(ledger.database.connection, tables.Run), ledger.check_free(name)
    return id, name or next(f"r{number}" for number in itertools.count(id) if f"r{number}" not in taken)
