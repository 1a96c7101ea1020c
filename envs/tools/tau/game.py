"""A domain's tasks, their simulated user and their reward."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evogate.core.errors import InputError, describe
from evogate.core.jobs import Job
from evogate.core.messages import Action, Message, Reply, Request, ToolCall
from evogate.core.paths import user_path
from evogate.core.prompts import Prompts
from evogate.core.text import shortened
from evogate.core.values import digest_of
from evogate.envs.games.game import Counts, Game, Rules, file_hash, split_settings
from evogate.envs.protocol import SPLIT_NAMES, Observation, Split, Task
from evogate.envs.tools.functions import Toolbox, methods_of
from evogate.envs.tools.tau.airline import Airline
from evogate.envs.tools.tau.domain import TRANSFER, Domain
from evogate.envs.tools.tau.retail import Retail

PROMPTS = Prompts(__file__)
ROLE, STOP, GREETING = "user", "###STOP###", "Hi! How can I help you today?"
USER_TOKENS, USER_TEMPERATURE = 160, 1.0
HEARD_CHARS, HEARD_MESSAGES = 1000, 15
"""Of the agent's messages, the user is shown no more than fits a small window."""
MAX_TRIALS = 32
INSTRUCTION = "You serve a customer by the policy below. Either call a tool or write to the customer."
TICKET = (
    "You settle a customer's ticket by the policy below. The customer has confirmed all that it asks for, and cannot "
    "be asked anything. Use the tools until it is done. Your first message to the customer closes the ticket."
)
NO_BENCHMARK = "This is not tau-bench as published: there was no user, and the agent read each task as a ticket."
NO_SPLIT = "This domain has only test tasks, which were split, so the score is of a part of the benchmark."


class TauBench(Game):
    """Plays ``tau:DIR[,user=none][,trials=K]``."""

    def __init__(self, argument: str) -> None:
        argument, settings = split_settings(argument, ROLE, "trials")
        user, trials = settings.get(ROLE, "model").lower(), settings.get("trials", "1")
        if user not in ("model", "none") or not trials.isdecimal() or not 1 <= int(trials) <= MAX_TRIALS:
            raise InputError(
                f"Write user=model or user=none, and trials=1 to {MAX_TRIALS}. --role user=MODEL names one."
            )
        self._has_user, self._trials, self._folder = user == "model", int(trials), user_path(argument)
        self._kind = _find_domain(self._folder)
        files = [self._folder / f"{name}.json" for name in self._kind.tables]
        self._stored = {file.stem: _read_json(file) for file in files}
        self._toolbox = Toolbox(methods_of(self._kind(self._stored)), strict=True)
        self._files = {name: file for name in SPLIT_NAMES if (file := self._folder / f"tasks_{name}.json").is_file()}
        policy = self._folder / "wiki.md"
        self.rules = Rules(
            fingerprint=digest_of(list(map(file_hash, [*files, policy])), PROMPTS.fingerprint),
            max_steps=30,
            replayable=True,
            workers=4,
            briefing=policy.read_text(encoding="utf-8").strip(),
            reply_tokens=384,
            model_calls={ROLE: 1} if self._has_user else {},
            tools=self._toolbox.tools,
            instruction=INSTRUCTION if self._has_user else TICKET,
            caveat=NO_BENCHMARK if not self._has_user else "" if "train" in self._files else NO_SPLIT,
        )

    def tasks(self, counts: Counts) -> list[Task]:
        """Tickets are the training tasks, since the others have turns that depend on what the agent says."""
        names = ["train"] if "train" in self._files and not self._has_user else list(self._files)
        tasks = [task for name in names for task in self._read_tasks(name, SPLIT_NAMES[name] if names[1:] else None)]
        if not tasks:
            raise InputError(f"{self._folder} has no tasks_test.json. Write the domain's tasks there as JSON.")
        last = {task.group: task.split for split in Split for task in tasks if task.split is split}
        tasks = [task for task in tasks if task.split is last.get(task.group)]  # no user is in two splits
        return [trial for task in tasks for trial in self._list_trials(task)]

    def _read_tasks(self, name: str, split: Split | None) -> list[Task]:
        try:
            return [self._task(f"{name}{n}", own, split) for n, own in enumerate(_read_json(self._files[name]))]
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{self._files[name]} is no list of tau-bench's tasks ({describe(error)}).") from error

    def _task(self, id: str, given: dict[str, Any], split: Split | None) -> Task:
        calls: Any = [{"name": own["name"], "arguments": own["kwargs"]} for own in given["actions"]]
        task = Task(
            id=id,
            input=given["instruction"].strip(),
            answer=calls,
            group=given["user_id"],
            split=split,
            data={"outputs": given["outputs"]},
        )
        return task.model_copy(update={"idle_score": self._reward(task, self._kind(self._stored), [])})

    def _list_trials(self, task: Task) -> list[Task]:
        if self._trials == 1 or task.split not in (None, Split.TEST):
            return [task]
        data: Any = task.data
        return [
            task.model_copy(update={"id": f"{task.id}-{trial}", "trial_of": task.id, "data": data | {"trial": trial}})
            for trial in range(1, self._trials + 1)
        ]

    def reset(self, task: Task, seed: int) -> Observation | Job[Observation]:
        self._played, self._domain, self._said = task, self._kind(self._stored), list[str]()
        self._chat = list[Message]()
        return self._open() if self._has_user else Observation(task.input)

    def _open(self) -> Job[Observation]:
        return Observation((yield from self._hear(GREETING)).replace(STOP, "").strip() or "...")

    def act(self, action: Action) -> Observation | Job[Observation]:
        if isinstance(action, str):
            return self.step(action)
        result = self._run(self._domain, action)
        return self._end(result) if action.name == TRANSFER and not result.failed else result

    def step(self, action: str) -> Observation | Job[Observation]:
        self._said.append(action)
        return self._answer(action) if self._has_user else self._end(Observation())

    def _answer(self, message: str) -> Job[Observation]:
        seen = Observation((yield from self._hear(message)))
        return self._end(seen) if STOP in seen.text else seen

    def _hear(self, message: str) -> Job[str]:
        """The user's model is the assistant of its own chat, in which the agent is the user."""
        self._chat.append(Message("user", shortened(message, lambda part: len(part) <= HEARD_CHARS) or "..."))
        part = Message("system", PROMPTS.render("user", instruction=self._played.input, stop=STOP))
        messages = (part, *self._chat[-HEARD_MESSAGES:])
        reply: Reply = yield Request(messages, ROLE, USER_TOKENS, temperature=USER_TEMPERATURE)
        self._chat.append(Message("assistant", reply.text or "..."))
        return self._chat[-1].content

    def _run(self, domain: Domain, call: ToolCall) -> Observation:
        return self._toolbox.run(call, lambda name: getattr(domain, name))

    def _end(self, last: Observation) -> Observation:
        return dataclasses.replace(last, score=self._reward(self._played, self._domain, self._said), done=True)

    def _reward(self, task: Task, domain: Domain, said: Sequence[str]) -> float:
        gold, calls, data = self._kind(self._stored), task.answer or [], task.data
        assert isinstance(calls, list)
        assert isinstance(data, dict)
        for call in calls:
            self._run(gold, ToolCall.model_validate(call))
        outputs: Any = data["outputs"]
        told = all(any(output.lower() in text.lower().replace(",", "") for text in said) for output in outputs)
        return float(told and domain.changes == gold.changes)


def _find_domain(folder: Path) -> type[Domain]:
    for kind in (Retail, Airline):
        if all((folder / name).is_file() for name in ("wiki.md", *(f"{table}.json" for table in kind.tables))):
            return kind
    raise InputError(
        f"{folder.absolute()} is no domain of tau-bench. Name the folder of retail or airline, with its wiki.md, "
        "its three tables and its tasks as JSON."
    )


def _read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is not JSON ({error}). Get it again.") from error
