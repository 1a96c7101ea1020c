"""Putting a log's traces in the place of the evolve tasks, without any that gives a held-out task away."""

from collections.abc import Sequence

from evogate.core.errors import InputError
from evogate.core.options import Options
from evogate.core.paths import user_path
from evogate.core.values import derive_seed
from evogate.core.watch import Watcher
from evogate.engine.gate.duplicates.joining import find_copies
from evogate.engine.gate.duplicates.quoting import find_quoting, unwrap
from evogate.engine.gate.splits import Splits, evolve_cap, identity, leak_keys
from evogate.engine.writer import harmless
from evogate.envs.protocol import EnvironmentConfig, Split, Task
from evogate.envs.scorers.labels import Labels
from evogate.envs.taskfiles.traces import Logged, read_traces


def with_traces(
    splits: Splits,
    tasks: Sequence[Task],
    environment: EnvironmentConfig,
    options: Options,
    prompt: str,
    watcher: Watcher,
) -> Splits:
    """Return the splits with the traces as evolve. ``tasks`` are all the rows of the task file."""
    assert options.traces is not None
    logged = read_traces(user_path(options.traces), environment.inputs, prompt, watcher.note)
    leaking = _find_leaks(logged, tasks, [*splits[Split.VALIDATE], *splits[Split.TEST]])
    kept = [one for place, one in enumerate(logged) if place not in leaking]
    if not kept:
        raise InputError(
            f"Every trace in {options.traces} repeats a held-out task. Log other tasks, or change --split."
        )
    traces, trusted = _complete(kept, tasks, environment)
    traces.sort(key=lambda task: derive_seed(options.split_seed, identity(task), task.id))
    most = options.split[0] if options.split and options.split[0] > 1 else evolve_cap(len(environment.choices or ()))
    note = f"Traces: {len(traces):,} take the place of the evolve tasks."
    if leaking:
        note += f" {len(leaking):,} more are left out, since they repeat a held-out task, or nearly do."
    if trusted:
        note += f" {trusted:,} have no score, and are taken to be right."
    watcher.note(note)
    return {
        **splits,
        Split.EVOLVE: [*traces[:most], *(task.model_copy(update={"spare": True}) for task in traces[most:])],
    }


def _find_leaks(logged: Sequence[Logged], tasks: Sequence[Task], held: Sequence[Task]) -> set[int]:
    """A row that is tied to a held-out one counts too. A trace's reply may be wrong, so no answer is compared."""
    keys = {key for task in held for key in leak_keys(task)}
    tied = [task for task in tasks if not keys.isdisjoint(leak_keys(task))]
    bare = unwrap([one.task.input for one in logged])
    said = [(place, text) for place, one in enumerate(logged) for text in {one.task.input, bare[place], *one.asked}]
    found = {said[index][0] for index in find_copies([text for _, text in said], [task.input for task in tied])}
    found |= {place for place, one in enumerate(logged) if not keys.isdisjoint(leak_keys(one.task))}
    others = [task for task in tasks if keys.isdisjoint(leak_keys(task))]
    return found | find_quoting([one.shown for one in logged], tied, others)


def _complete(
    logged: Sequence[Logged], tasks: Sequence[Task], environment: EnvironmentConfig
) -> tuple[list[Task], int]:
    """Give each trace its right answer and its score, as far as they are known. Also count those taken on trust."""
    known, rescore = {identity(task): task.answer_text for task in tasks}, environment.rescorer()
    labels = Labels(environment.choices) if environment.choices else None
    traces, trusted = [], 0
    for one in logged:
        task, trace = one.task, one.task.trace
        assert trace is not None
        answer = task.answer_text or known.get(identity(task), "")
        if not one.is_scored and answer:
            gold = task.model_copy(update={"answer": answer})
            is_scorable = rescore and identity(task) in known
            score = rescore(gold, trace.reply) if rescore and is_scorable else float(trace.reply.strip() == answer)
            trace = trace.model_copy(update={"score": score})
        elif not one.is_scored:
            trusted += 1
        if not answer and trace.score == 1 and harmless(trace.reply):
            answer = trace.reply
        if labels:  # feedback such as "it should be billing" names the right label
            corrected = labels.read(trace.feedback) if trace.score < 1 else None
            answer = labels.read(answer) or (corrected if corrected != labels.read(trace.reply) else None) or ""
        traces.append(task.model_copy(update={"answer": answer, "trace": trace}))
    return traces, trusted
