"""Starting a study, and taking it to its end."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Unpack

from joblib import cpu_count
from pydantic import Field

from evogate.api.inspection.log import show
from evogate.api.options import DEFAULT_LEDGER, checked
from evogate.api.result import is_finished
from evogate.api.run.resume import RuntimeOverrides
from evogate.api.studies import cluster as dask
from evogate.api.studies.members import Member, details, members_of
from evogate.api.studies.plan import plan, stored
from evogate.api.studies.pools import Handover, Here, Pool, Processes
from evogate.api.studies.rows import Wanted
from evogate.api.studies.table import Study, show_study
from evogate.api.trust import Provenance, parts_of, require_consent
from evogate.core.errors import EvogateError, InputError
from evogate.core.redaction import given_keys
from evogate.core.values import Frozen
from evogate.core.watch import Watcher
from evogate.db.ledger import Ledger
from evogate.engine.runtime.estimate import Estimate
from evogate.envs.taskfiles.tasks import TaskSource

SEEDS = 3
POLL_SECONDS = 1
LOCAL = ("threads", "gpu_layers", "timeout", "concurrency", "workers")


class Spread(Frozen):
    seeds: int = Field(SEEDS, ge=1, le=100)
    jobs: int = Field(1, ge=1, le=256)
    cluster: str | None = None


def compare(
    methods: Sequence[Wanted],
    tasks: TaskSource,
    model: str | Path,
    *,
    seeds: int = SEEDS,
    jobs: int = 1,
    cluster: str | None = None,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> Study:
    """Run each method under ``seeds`` seeds, beside the static agent. The other keywords are those of `evolve`.

    A method is its name, ``NAME:KEY=VALUE``, or a dict with ``method`` and any of ``name``, ``settings`` and ``gate``.
    """
    watcher, spread = watcher or Watcher(), _spread(seeds=seeds, jobs=jobs, cluster=cluster)
    with _client(spread) as client:
        new = plan(methods, tasks, model, spread.seeds, Path(db), watcher, options)
        with Ledger(Path(db), "create") as ledger:
            name = stored(new, ledger, watcher)
        watcher.estimate(new.cost.calls, new.cost.tokens, new.cost.seconds)
        keywords = {key: options[key] for key in LOCAL if key in options}
        return _driven(name, Path(db), watcher, spread, client, keywords, bool(options.get("trust")))


def estimate_study(
    methods: Sequence[Wanted],
    tasks: TaskSource,
    model: str | Path,
    *,
    seeds: int = SEEDS,
    jobs: int = 1,
    cluster: str | None = None,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    **options: Any,
) -> Estimate:
    """What `compare` would cost at most, one run after another. It makes the same checks, and stores nothing."""
    spread = _spread(seeds=seeds, jobs=jobs, cluster=cluster)
    return plan(methods, tasks, model, spread.seeds, Path(db), watcher or Watcher(), options).cost


def resume_study(
    study: str,
    *,
    jobs: int = 1,
    cluster: str | None = None,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    skip: Sequence[str] = (),
    accept_change: bool = False,
    trust: bool = False,
    **overrides: Unpack[RuntimeOverrides],
) -> Study:
    """As `resume`, for each of its unfinished runs."""
    spread = _spread(jobs=jobs, cluster=cluster)
    with _client(spread) as client:
        keywords = {"skip": skip, "accept_change": accept_change, **overrides}
        return _driven(study, Path(db), watcher or Watcher(), spread, client, keywords, trust)


def _spread(**given: object) -> Spread:
    spread = checked(Spread, given, "option")
    if spread.cluster and spread.jobs > 1:
        raise InputError("--jobs is for this machine, and a cluster's workers set their own number. Leave one out.")
    return spread


@contextmanager
def _client(spread: Spread) -> Iterator[Any]:
    with closing(dask.connected(spread.cluster)) if spread.cluster else nullcontext() as client:
        yield client


def _driven(
    study: str, db: Path, watcher: Watcher, spread: Spread, client: Any, keywords: dict[str, Any], trust: bool
) -> Study:
    with Ledger(db) as ledger:
        members = members_of(ledger, study)
        waves = _waves(members)
        keywords = keywords | {"skip": [*details(members, "skipped"), *keywords.get("skip", ())]}
        sources = [Provenance.of(member.history) for member in members]
    for source in sources if trust else ():
        source.trust()
    unfinished = [source for source in sources if any(source.run in wave for wave in waves)]
    require_consent(f"Study {study}", [(source, parts_of(source.config, keywords)) for source in unfinished], watcher)
    if unfinished:
        watcher.started(study)
        pool: Pool = Here(db, keywords, watcher)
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
        if not is_finished(history):
            wave, needs = (
                (0, None) if name == first else (1, first) if name == membership.baseline else (2, membership.baseline)
            )
            waves[wave][name] = needs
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
            scores = " to ".join(
                f"{score:.0%}" for score in (result.test.empty, result.test.evolved) if score is not None
            )
            watcher.note(f"{done:>3} of {total}  {run}: {scores}, {result.outcome}")
        if running:
            watcher.progress(", ".join(running.values()), done, total)
    if stops:
        raise stops[0]
