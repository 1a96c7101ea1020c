"""Checking that a step's evidence follows from its episodes, and its edge from its evidence."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from string import digits
from typing import Any

from evogate.core.calls import write_calls
from evogate.core.messages import ACT
from evogate.core.options import Gate
from evogate.core.values import canonical, total
from evogate.db.migrations import gate as old_gate
from evogate.db.records import EpisodeRecord, WholeCall
from evogate.engine.audit.stored import RecordedStep, StoredRun, require, rivals
from evogate.engine.context import EMPTY, Context, Opening
from evogate.engine.ending import BudgetSpent, Ending, Nomination
from evogate.engine.episode import CUT_OFF, Episode
from evogate.engine.gate.alternatives import WITHOUT_MODEL, score_without_model
from evogate.engine.gate.judging import KNOWN_RIGHT, KNOWN_WRONG, JudgeCheck
from evogate.engine.gate.sequential import run_test
from evogate.engine.gate.trial import RULES, Trial, score_test
from evogate.engine.machine import Edge
from evogate.engine.runtime.budget import Cost
from evogate.engine.runtime.journal import to_reply
from evogate.engine.runtime.profile import Profile
from evogate.engine.runtime.step import EXPLORED, LOOKED_AT, RECORDED, SHORTENED
from evogate.engine.selection import Validation
from evogate.envs.games.environment import match_action
from evogate.envs.protocol import Split, Task
from evogate.envs.scorers.judge import is_pass
from evogate.models.agent import AgentOutput

Episodes = Sequence[tuple[EpisodeRecord, Episode]]
Arms = list[tuple[Context, list[Episode]]]
"""A step's episodes, by the context that they were played under."""


class Scoring:
    def __init__(self, stored: StoredRun) -> None:
        self._stored, config = stored, stored.config
        self._tasks = {task.id: task for tasks in stored.splits.values() for task in tasks}
        events = stored.history.events()
        self._skipped = {event.detail for event in events if event.kind == "skipped"}
        self._disturbed = any(event.kind in ("skipped", "changed") for event in events)
        """A step that began afresh also holds episodes that its evidence leaves out."""
        self._copied = any(event.kind == "copied" for event in events)
        self.reworded = 0
        """Summaries that differ from this release's, in a run that another began."""
        self._context = lru_cache(4)(stored.context)
        self._scorer = config.environment.rescorer()

    def check_edge(self, step: RecordedStep) -> Edge:
        """Check that the guards give the stored edge, and return it."""
        record, chart = step.record, self._stored.chart
        state = chart.states[record.source]
        taken = (record.trigger, record.target)
        edges = chart.offered(state, step.evidence)
        require(
            taken in [(edge.trigger, edge.target.name) for edge in edges],
            f"The machine has no edge {record.trigger} from {record.source} to {record.target}.",
        )
        edge = chart.follow(state, step.evidence)
        require(
            edge.trigger == record.trigger, f"The guards give {edge.trigger}, and the ledger says {record.trigger}."
        )
        return edge

    def check_episodes(self, seq: int, calls: Sequence[WholeCall], episodes: Episodes) -> None:
        """Check that the model gave each action, to its own question, and that a built-in scorer agrees."""
        attempts, verdicts = defaultdict(list), defaultdict(list)
        asked_by_agent = cache(lambda parameters: json.loads(parameters)["purpose"] == ACT)
        for call in calls:
            if asked_by_agent(call.parameters):
                attempts[call.record.key.rpartition("/")[0]].append(call)
            else:
                verdicts[call.record.key.rpartition("/")[0]].append(call.record.answer.reply)
        openers = cache(lambda text: (self._context(text) or EMPTY).opener(self._stored.embed(seq)))
        for record, episode in episodes:
            require(record.score == episode.score, f"Episode {record.key} has two different scores.")
            if record.context == RECORDED:
                trace, last = self._tasks[record.task].trace, episode.steps[-1]
                logged = trace and (trace.reply, trace.score) == (last.action, episode.score)
                require(logged, f"Episode {record.key} is not what its trace says.")
            if record.context in (SHORTENED, LOOKED_AT, EXPLORED, RECORDED):  # no agent played it
                continue
            own = attempts[f"{record.key}/{record.attempt}"]
            if self._stored.config.environment.is_judged and episode.score:
                key = f"{record.key}/{record.attempt}"
                require(any(map(is_pass, verdicts[key])), f"Episode {record.key} has a score that no judge gave.")
            if record.context in (KNOWN_RIGHT, KNOWN_WRONG):
                continue
            said, own_score = [call.record.answer.reply for call in own], None
            if own and not self._stored.config.environment.interactive:
                asked, task = self._stored.history.last_message(own[0].prompt), self._tasks[record.task]
                wanted = canonical(task.input) if self._stored.config.agent else task.input.strip()
                is_own = wanted in asked or any(part and part in asked for part in task.parts.values())
                require(is_own, f"Episode {record.key} was asked another question than its task's.")
            if self._stored.config.agent and said:
                outcome = AgentOutput.model_validate_json(said[0])
                said, own_score = [outcome.output], outcome.score
            if any(step.piloted for step in episode.steps) and self._stored.config.environment.interactive:
                self._check_piloted(record, episode)
            elif episode.steps[-1].piloted and self._stored.is_of_this_version:
                opening = Opening(record.task, self._tasks[record.task].input.strip(), episode.type, 0, len)
                is_settled = openers(record.context)(opening).guidance(None).choices == (episode.steps[-1].action,)
                require(is_settled, f"Episode {record.key} has a label that its classifier does not give.")
            for step in (step for step in episode.steps if not step.piloted):
                given = step.action in said or any(match_action(reply, [step.action]) for reply in said)
                given = given or (
                    not self._stored.config.agent and any(step.action in _actions_in(call) for call in own)
                )
                require(given, f"Episode {record.key} has an action that the model did not give.")
            if own_score is None and self._scorer:
                cut_off = episode.feedback == CUT_OFF and not episode.score
                own_score = 0 if cut_off else self._scorer(self._tasks[record.task], episode.steps[-1].action)
            require(
                own_score in (None, episode.score),
                f"Episode {record.key} has the score {episode.score:g}, and its reply earns {own_score or 0:g}.",
            )

    def _check_piloted(self, record: EpisodeRecord, episode: Episode) -> None:
        """The context's pilot is run again on what the episode saw. That of another version may have gone otherwise."""
        context, seen = self._context(record.context), episode.observations()
        require(context and context.pilots, f"Episode {record.key} has piloted steps, and its context has no pilot.")
        if not context or not self._stored.is_of_this_version:
            return
        pilot = context.pilot(seen[0])
        for step, after in zip(episode.steps, seen[1:], strict=True):
            options = pilot and pilot.options()
            due = step.piloted and step.action in map(str, options.actions.values()) if options else not step.piloted
            require(due, f"Episode {record.key} has an action that its workflow does not give.")
            if pilot:
                pilot.observe(step.action, after)

    def check_evidence(self, step: RecordedStep, edge: Edge, episodes: Episodes) -> None:
        """Check that the step's evidence and summary follow from its episodes."""
        evidence = step.evidence
        if self._disturbed and (basis := self._stored.history.basis(step.record.seq)):
            change = Profile.model_validate_json(basis.profile).change  # which ends the number of each batch
            episodes = [pair for pair in episodes if pair[0].key.partition("/")[0].lstrip(digits) == change]
        by_text = defaultdict(list)
        for record, episode in episodes:
            by_text[record.context].append(episode)
        played = [(context, own) for text, own in by_text.items() if (context := self._stored.context(text))]
        if (reported := evidence.reported()) is not None:
            told = [*(episode for _, own in played for episode in own), *by_text[EXPLORED], *by_text[RECORDED]]
            said, found = Counter(reported), Counter(map(evidence.of, told))
            require(
                said <= found if self._disturbed else said == found, "The evidence does not follow from the episodes."
            )
        if isinstance(evidence, Validation):
            self._check_validation(step, evidence, played)
        elif isinstance(evidence, Nomination | Trial):
            self._check_ending(step, played, JudgeCheck.of(by_text[KNOWN_RIGHT], by_text[KNOWN_WRONG]))
        elif isinstance(evidence, BudgetSpent):
            self._check_budget(step.record.seq, evidence)
        self._check_rivals(step, edge, played)
        if step.record.summary != evidence.summary():
            require(not self._stored.is_of_this_version, "The summary does not say what the evidence does.")
            self.reworded += 1

    def _check_validation(self, step: RecordedStep, evidence: Validation, played: Arms) -> None:
        ids = {task.id for task in self._stored.splits[evidence.split]}
        require(
            ids - self._skipped <= evidence.working.keys() == evidence.best.keys() <= ids
            and evidence.candidate.keys() <= evidence.working.keys(),
            f"The comparison is not on the {evidence.split} tasks.",
        )
        gate = self._stored.config.at(step.record.seq).gate
        require(evidence.gated == (gate is not Gate.NONE), f"The evidence does not follow --gate {gate}.")
        require({context.id() for context, _ in played} == {evidence.context}, "Another candidate was played.")
        unplayed = len(evidence.working) - len(evidence.candidate)
        hopeless = total(evidence.candidate.values()) + unplayed < total(evidence.working.values())
        require(not unplayed or hopeless, "The candidate was stopped while it could still tie.")
        held = rivals(step.before)
        for name, scores in {"best": evidence.best, "working": evidence.working}.items():
            earned = held.get(name, held["best"]).scores or evidence.candidate  # the first has no rival but itself
            require(scores.items() <= earned.items(), f"The {name} context's scores are not those that it earned.")

    def _check_rivals(self, step: RecordedStep, edge: Edge, played: Arms) -> None:
        """A context becomes best or working only by its edge's effect, and with the scores that it has just earned."""
        before, after = rivals(step.before), rivals(step.after)
        if isinstance(step.evidence, Validation):
            due = rivals(edge.effect(step.before, step.evidence)) if edge.effect else before
        else:
            due = {
                name: old if old.scores else old.model_copy(update={"scores": after[name].scores})
                for name, old in before.items()
            }
        for name, scored in after.items():
            require(scored == due[name], f"The {name} context is not the one that {edge.trigger} leaves.")
            if scored != before[name]:
                earned = {(episode.task, episode.score) for episode in _under(scored.context or EMPTY, played)}
                require(scored.scores.items() <= earned, f"The {name} context did not earn its scores.")

    def _check_ending(self, step: RecordedStep, played: Arms, judge: JudgeCheck | None) -> None:
        stored, evidence, seq = self._stored, step.evidence, step.record.seq
        require(step.after == step.before, "The method's memory changed within the ending.")
        nominee = stored.nominee(step.before, seq)
        if isinstance(evidence, Nomination):
            require(evidence.nominee == (nominee and nominee.guidance()), "The nominee is not the method's choice.")
            return
        assert isinstance(evidence, Trial)
        contexts = [stored.start, nominee] if step.record.source == Ending.TEST.name else [stored.start]
        arms = [{own.task: own for own in _under(context, played) if not own.epoch} for context in contexts]
        scored = evidence.empty.keys() - set(evidence.skipped)

        def play(tasks: Sequence[Task]) -> list[dict[str, Episode]]:
            ids = [task.id for task in tasks if task.id in scored]
            require(
                {task.id for task in tasks} - scored <= self._skipped, "Test tasks were left out that nobody skipped."
            )
            require(
                all(arm.keys() >= set(ids) for arm in arms),
                "A test task was not played with the right context, in both arms.",
            )
            return [{id: arm[id] for id in ids} for arm in arms]

        due = old_gate.rules_of(stored.config.version, RULES)
        require(evidence.rules in due, "The test was judged by other rules than those of the run's version.")
        config, tasks = stored.config.at(seq), stored.splits[Split.TEST]
        if len(arms) > 1:
            again = run_test(config, tasks, self._tried(seq), play, evidence.rules)
        else:
            again = score_test(config, tasks, 1, *play(tasks), rules=evidence.rules)
        others = stored.method.alternatives_under(step.before, config)
        count, due_count = (
            sum(len(own) for _, own in played),
            len(arms) + sum(own != nominee for own in others.values()),
        )
        require(self._disturbed or count == due_count * len(scored), "Test tasks were played more than once.")
        alternatives = {name: own for name, own in evidence.alternatives.items() if name in WITHOUT_MODEL}
        if stored.is_of_this_version:  # another's classifier may differ
            tasks = evidence.played(tasks)
            alternatives = score_without_model(config, stored.splits, self._skipped_by(seq), tasks, stored.embed(seq))
        alternatives |= {
            name: {own.task: own.score for own in _under(context, played)} for name, context in others.items()
        }
        due_fields, told = (
            again.model_copy(update={"judge": judge, "alternatives": alternatives}).model_dump(),
            evidence.model_dump(),
        )
        for field in due_fields | told:
            require(_close(due_fields.get(field), told.get(field)), f"The test's '{field}' does not recompute.")

    def _skipped_by(self, seq: int) -> tuple[str, ...]:
        basis = self._stored.history.basis(seq)
        return Profile.model_validate_json(basis.profile).skipped if basis else ()

    def _tried(self, seq: int) -> int:
        history, lineage = self._stored.history, self._stored.config.lineage
        require(history.trial(), "The test was not counted as a try on its tasks.")
        tried = history.tried()
        if membership := self._stored.config.at(seq).study:
            return max(len(tried), membership.tries)
        if not self._copied and not (lineage and seq <= lineage[-1].seq):
            require(history.prior_nominees_here() <= tried, "An earlier nominee on these test tasks was not counted.")
        return len(tried)

    def _check_budget(self, seq: int, evidence: BudgetSpent) -> None:
        limits = self._stored.config.at(seq).budget.limits().values()
        require(evidence.limit in limits, f"The run has no budget of {evidence.limit}.")
        spent = Cost.of(self._stored.history.usage(before=seq + 1))
        require(
            evidence.calls <= spent.calls and evidence.tokens <= spent.tokens, "Less was spent than the evidence says."
        )


def _actions_in(call: WholeCall) -> list[str]:
    """Return what a reply to a request with tools may stand for."""
    if not json.loads(call.parameters).get("tools"):
        return []
    reply = to_reply(call.record.answer, with_tools=True)
    return [reply.text, write_calls(reply.tool_calls), *map(str, reply.tool_calls)]


def _under(wanted: Context | None, played: Arms) -> list[Episode]:
    return [episode for context, own in played if context == wanted for episode in own]


def _close(one: Any, other: Any) -> bool:
    """The last digits of a p-value or a bound may differ between machines. The guard was checked on the stored ones."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_close(value, other[key]) for key, value in one.items())
    if isinstance(one, tuple) and isinstance(other, tuple) and one != other:
        return len(one) == len(other) and all(map(_close, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-12)
    return bool(one == other)
