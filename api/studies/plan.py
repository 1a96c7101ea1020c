"""Checking every run of a new study, and storing them all before any starts."""

import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evogate.api.exports.artifact import read_artifact
from evogate.api.options import refuse, validate
from evogate.api.run.evolve import plan_run
from evogate.api.run.setup import task_records
from evogate.api.studies.members import members_by_study
from evogate.api.studies.rows import Row, Wanted, parse_rows
from evogate.core.declarations import Trait
from evogate.core.errors import InputError
from evogate.core.options import Options, options_with
from evogate.core.specs import Model
from evogate.core.values import digest_of
from evogate.core.watch import Watcher
from evogate.db.creating import create_runs
from evogate.db.ledger import Ledger
from evogate.db.records import TaskRecord
from evogate.engine.config import RunConfig, StudyMembership
from evogate.engine.runtime.estimate import Estimate
from evogate.envs.protocol import Split
from evogate.envs.taskfiles.columns import TaskSource
from evogate.envs.taskfiles.frames import list_rows
from evogate.machines.registry import METHODS, method_named


class StudyPlan(NamedTuple):
    """A new study, every run of which has passed its checks."""

    name: str | None
    rows: list[tuple[Row, RunConfig]]
    """The baseline first."""
    seeds: range
    tasks: list[TaskRecord]
    cost: Estimate

    @property
    def hash(self) -> str:
        """The hash by which the same study is known again, on any machine and any day."""
        unhashed = dict.fromkeys(options_with(Trait.LOCAL | Trait.UNHASHED), True)
        left_out: Any = unhashed | {"actor": unhashed, "model_options": unhashed}
        configs = [(row.name, config.model_dump(mode="json", exclude=left_out)) for row, config in self.rows]
        return digest_of(configs, list(self.seeds), self.tasks)


class _Once(Watcher):
    """Every row would say the same of the tasks and the model."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._said = watcher, set[str]()

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._watcher.note(text)

    def confirm(self, question: str) -> bool:
        return self._watcher.confirm(question)

    def progress(self, doing: str, done: int, total: int, seconds_left: float | None = None) -> None:
        self._watcher.progress(doing, done, total, seconds_left)


def plan_study(
    methods: Sequence[Wanted],
    tasks: TaskSource,
    model: Model,
    seeds: int,
    db: Path,
    watcher: Watcher,
    options: Mapping[str, Any],
) -> StudyPlan:
    """Check each row as a new run, and add up their costs."""
    given = validate(Options, options)
    refuse(given, ["margin"], "is for evolve, eval and gate, and a study compares gains")
    rows = parse_rows([methods] if isinstance(methods, str) else methods, given.settings)
    # One method's need of a verifier gives it to all, or their scores would not be of the same agent.
    acting = {key: value for row in rows for key, value in method_named(row.method).actor.items()}
    common = {key: value for key, value in (acting | dict(options)).items() if key != "name"}
    common["full_test"] = True  # rows are compared task by task
    tasks = tasks if isinstance(tasks, str | os.PathLike) else list_rows(tasks)
    once, configs, costs, records = _Once(watcher), [], [], list[TaskRecord]()
    date: dict[str, Any] = {}
    models: list[str] = []
    spares = any(method_named(row.method).learns_from_all for row in rows)
    for row, keywords in zip(rows, _options_by_row(rows, common, given, db), strict=True):
        with plan_run(row.method, tasks, model, db, once, keywords | date, row.name, models, spares) as (
            _,
            setup,
            _,
            cost,
        ):
            models += setup.config.models  # one format for all rows, whatever memory is free
            date = setup.config.model_options.model_dump(include={"date"})  # one for all rows, even at midnight
            if records and records != task_records(setup.splits):
                raise InputError("The tasks differ from one reading to the next. List the same ones each time.")
            records = task_records(setup.splits)
            configs.append((row, setup.config))
            costs.append(cost)
    times = [cost.seconds or 0 for cost in costs]
    total = Estimate(
        calls=seeds * sum(cost.calls for cost in costs),
        tokens=seeds * sum(cost.tokens for cost in costs),
        seconds=seeds * sum(times) or None,
        search_afforded=min(cost.search_afforded for cost in costs[1:] or costs),
    )
    return StudyPlan(given.name, configs, range(given.seed, given.seed + seeds), records, total)


def _options_by_row(rows: Sequence[Row], common: Mapping[str, Any], given: Options, db: Path) -> list[dict[str, Any]]:
    """An embedder or a role goes to the rows that can use it."""
    start = read_artifact(given.start, db).context if given.start else None
    of_methods = {role for method in METHODS.values() for role in method.roles}
    options = []
    for row in rows:
        method = method_named(row.method)
        of_others = of_methods.difference(method.roles)
        keywords = {**common, "settings": row.settings, **({"gate": row.gate} if row.gate else {})}
        keywords["roles"] = {role: spec for role, spec in given.roles.items() if role not in of_others}
        settings = validate(method.settings, row.settings, f"{method.name} setting")
        if not method.embeds(settings) and not (start and start.retrieves):
            keywords.pop("embedder", None)
        options.append(keywords)
    if given.embedder and not any("embedder" in keywords for keywords in options):
        raise InputError("--embedder has no effect on these methods, which retrieve nothing. Leave it out.")
    if unknown := set(given.roles).difference(*(keywords["roles"] for keywords in options)):
        raise InputError(f"No method of this study has a role '{min(unknown)}'. Leave that --role out.")
    return options


def store_study(plan: StudyPlan, ledger: Ledger, watcher: Watcher) -> str:
    """Store all the study's runs, and return its name. The same study is never made twice, unless under a new name."""
    hash, name = plan.hash, ""

    def configs() -> dict[str, str]:
        nonlocal name
        for name, members in members_by_study(ledger).items():
            is_same = plan.name in (None, name) and members[0].membership.plan == hash
            if is_same and all(member.history.lends_answers for member in members):
                watcher.note(f"This is study {name} again, so nothing is run twice. For a new one, give a --name.")
                return {}
        taken = ledger.check_free(plan.name)
        name = plan.name or next(f"s{number}" for number in itertools.count(1) if f"s{number}" not in taken)
        membership = {
            "study": name,
            "plan": hash,
            "runs": len(plan.rows) * len(plan.seeds),
            "earlier": len(ledger.prior_nominees([task.identity for task in plan.tasks if task.split == Split.TEST])),
            "rivals": len(plan.rows) - 1,
        }
        runs = {}
        for seed, (row, config) in itertools.product(plan.seeds, plan.rows):
            baseline = f"{name}.{plan.rows[0][0].slug}.{seed}"
            place = StudyMembership.model_validate(membership | {"row": row.name, "baseline": baseline})
            runs[f"{name}.{row.slug}.{seed}"] = config.model_copy(
                update={"seed": seed, "study": place}
            ).model_dump_json()
        return runs

    create_runs(ledger, configs, plan.tasks)
    return name
