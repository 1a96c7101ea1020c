"""Starting a study, and taking it to its end."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any

from joblib import cpu_count

from evogate.api.handed import callable_keywords
from evogate.api.inspection.log import show
from evogate.api.options import DEFAULT_LEDGER, validate
from evogate.api.result import is_finished
from evogate.api.studies import cluster as dask
from evogate.api.studies.members import Member, details, members_of
from evogate.api.studies.plan import plan_study, store_study
from evogate.api.studies.pools import Handover, Pool, Processes
from evogate.api.studies.rows import Wanted
from evogate.api.studies.table import Study, show_study
from evogate.api.trust import Provenance, parts_of, require_consent
from evogate.core.declarations import Trait
from evogate.core.errors import EvogateError, InputError
from evogate.core.options import OPTIONS, StudyOptions, options_with
from evogate.core.redaction import given_keys
from evogate.core.specs import Model
from evogate.core.watch import Watcher
from evogate.db.ledger import Ledger
from evogate.engine.runtime.estimate import Estimate
from evogate.envs.taskfiles.columns import TaskSource

POLL_SECONDS = 1


def compare(
    methods: Sequence[Wanted],
    tasks: TaskSource,
    model: Model,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> Study:
    """Run each method under ``seeds`` seeds, beside the static agent, and return the study's table.

    A method is its name, ``NAME:KEY=VALUE``, or a dict with ``method`` and any of ``name``, ``settings`` and ``gate``.
    ``jobs`` drives that many runs at a time, and ``cluster`` is a Dask scheduler's address. The other keywords and
    the errors are those of `evolve`.

    >>> study_table(compare(["rsea", "uce"], "tasks.csv", "model.gguf", seeds=2))
    """
    watcher, spread = watcher or Watcher(), _pop_study_options(options, "compare")
    with _connect(spread) as client:
        new = plan_study(methods, tasks, model, spread.seeds, Path(db), watcher, options)
        if (client or spread.jobs > 1) and any(callable_keywords(config) for _, config in new.rows):
            raise InputError("A callable cannot leave this process. Leave jobs and cluster out, or name it as py:.")
        with Ledger(Path(db), "create") as ledger:
            name = store_study(new, ledger, watcher)
        watcher.estimate(new.cost.calls, new.cost.tokens, new.cost.seconds)
        keywords = {key: options[key] for key in options_with(Trait.LOCAL) if key in options}
        return _drive_study(name, Path(db), watcher, spread, client, keywords, bool(options.get("trust")))


def estimate_study(
    methods: Sequence[Wanted],
    tasks: TaskSource,
    model: Model,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> Estimate:
    """Return what `compare` would cost at most, one run after another. It makes the same checks, and stores nothing."""
    spread = _pop_study_options(options, "compare")
    return plan_study(methods, tasks, model, spread.seeds, Path(db), watcher or Watcher(), options).cost


def resume_study(
    study: str,
    *,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    skip: Sequence[str] = (),
    accept_change: bool = False,
    trust: bool = False,
    **options: Any,
) -> Study:
    """Take the study's runs to their ends, and return its table.

    ``jobs`` and ``cluster`` are as in `compare`. The other keywords and the errors are those of `resume`.
    """
    spread = _pop_study_options(options, "resume")
    with _connect(spread) as client:
        keywords = {"skip": skip, "accept_change": accept_change, **options}
        return _drive_study(study, Path(db), watcher or Watcher(), spread, client, keywords, trust)


def _pop_study_options(options: dict[str, Any], command: str) -> StudyOptions:
    names = [name for name in StudyOptions.model_fields if name in options and command in OPTIONS[name].commands]
    spread = validate(StudyOptions, {name: options.pop(name) for name in names})
    if spread.cluster and spread.jobs > 1:
        raise InputError("--jobs is for this machine, and a cluster's workers set their own number. Leave one out.")
    return spread


def _connect(spread: StudyOptions) -> AbstractContextManager[Any]:
    return closing(dask.connect(spread.cluster)) if spread.cluster else nullcontext()


def _drive_study(
    study: str, db: Path, watcher: Watcher, spread: StudyOptions, client: Any, keywords: dict[str, Any], trust: bool
) -> Study:
    with Ledger(db) as ledger:
        members = members_of(ledger, study)
        waves = _waves(members)
        keywords = keywords | {"skip": [*details(members, "skipped"), *keywords.get("skip", ())]}
        sources = [Provenance.of(member.history) for member in members]
    if trust:
        for source in sources:
            source.trust()
    unfinished = [source for source in sources if any(source.run in wave for wave in waves)]
    require_consent(f"Study {study}", [(source, parts_of(source.config, keywords)) for source in unfinished], watcher)
    if unfinished:
        watcher.started(study)
        pool = Pool(db, keywords, watcher)
        handover = Handover([fact for source in sources for fact in source.facts()], dict(given_keys))
        keywords = keywords | {"handover": handover}
        if client:
            pool = dask.Cluster(client, db, keywords, watcher)
        elif spread.jobs > 1:
            share = max(1, cpu_count(only_physical_cores=True) // spread.jobs)
            threads = keywords.get("threads") or members[0].config.model_options.threads or share
            concurrency = keywords.get("concurrency") or members[0].config.model_options.concurrency
            shares = {"threads": threads, "concurrency": max(1, concurrency // spread.jobs)}
            pool = Processes(db, keywords | shares, spread.jobs)
        with closing(pool):
            done = len(members) - sum(map(len, waves))
            for wave in waves:
                _drive_wave(pool, wave, db, watcher, done, len(members))
                done += len(wave)
    return show_study(study, db=db)


def _waves(members: Sequence[Member]) -> list[dict[str, str | None]]:
    """The unfinished runs, each with the one that it shares answers with. One baseline may answer for all seeds."""
    first = members[0].membership.baseline
    waves: list[dict[str, str | None]] = [{}, {}, {}]
    for history, _, membership in members:
        name = history.run.name
        if is_finished(history):
            continue
        if name == first:
            waves[0][name] = None
        elif name == membership.baseline:
            waves[1][name] = first
        else:
            waves[2][name] = membership.baseline
    return waves


def _drive_wave(pool: Pool, wave: dict[str, str | None], db: Path, watcher: Watcher, done: int, total: int) -> None:
    """After a run has stopped, those under way may finish, and no other begins."""
    waiting, running, stops = list(wave), dict[Future[Any], str](), list[EvogateError]()
    while running or (waiting and not stops):
        while waiting and not stops and len(running) < pool.slots():
            run = waiting.pop(0)
            running[pool.start(run, wave[run])] = run
        for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
            run = running.pop(future)
            if stop := pool.finish(run, future):
                stops.append(stop)
                continue
            done, result = done + 1, show(run, db=db)
            scores = [f"{score:.0%}" for score in (result.test.empty, result.test.evolved) if score is not None]
            watcher.note(f"{done:>3} of {total}  {run}: {' to '.join(scores)}, {result.outcome}")
        if running:
            watcher.progress(", ".join(running.values()), done, total)
    if stops:
        raise stops[0]
