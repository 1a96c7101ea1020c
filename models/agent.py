"""The user's whole agent as a backbone: one call is one run of it, so runs are journaled like any call."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue, ValidationError

from evogate.core import usercode
from evogate.core.callables import is_callable_spec
from evogate.core.calls import call_from, write_calls
from evogate.core.errors import Breakdown, InputError
from evogate.core.messages import ACT, Reply, Request
from evogate.core.options import ModelOptions
from evogate.core.paths import command_words
from evogate.core.redaction import REFERENCE, known_keys, redacted, without_keys
from evogate.core.specs import reveal
from evogate.core.text import MAX_FEEDBACK_CHARS, shortened
from evogate.core.values import Frozen, digest_of, storable
from evogate.core.worker import LocalWorker, Worker, Workers
from evogate.models.protocol import MAX_REPLY_CHARS, Backbone, LastingBreakdown, Queue, Replies
from evogate.models.python import DEFAULT_WINDOW

COMMAND = "cmd:"
MAX_TRACE_CHARS, MAX_RESULT_CHARS = 20_000, 400
SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh", ".ps1", ".rb", ".pl", ".jar", ".R")


class AgentConfig(Frozen):
    spec: str
    folder: str
    """Where the run was started, and where the agent runs."""


class AgentOutput(Frozen):
    """What one run of the agent returns."""

    output: str = ""
    trace: str = ""
    score: float | None = Field(None, ge=0, le=1)
    feedback: str = ""


class Runner:
    """Runs the agent, in a worker."""

    def __init__(self, spec: str) -> None:
        if usercode.is_function(spec):
            function = usercode.load_function(spec)
            self._call = function.call
            self.fingerprint: Callable[[], str] = lambda: function.fingerprint
        elif spec.startswith(COMMAND):
            # A new key makes no other agent, so the fingerprint covers only where the keys stand.
            words, keyless = _words(reveal(spec)), _words(REFERENCE.sub("{env}", spec))
            scripts = [Path(word) for word in words if os.path.isfile(word) and _is_code(Path(word))]
            self._call = partial(_command, words)
            self.fingerprint = lambda: digest_of(keyless, [hashlib.sha256(s.read_bytes()).hexdigest() for s in scripts])
        else:
            raise InputError(f"'{spec}' names no agent. Write it as py:FILE:FUNCTION or cmd:COMMAND.")

    def run(self, given: dict[str, JsonValue], fingerprint: str) -> AgentOutput:
        """Run the agent on one task, and check what it returns."""
        if self.fingerprint() != fingerprint:
            raise Breakdown("was edited while the run went on")
        returned = self._call(given)
        fields: Any = {"output": returned} if isinstance(returned, str) else returned
        if isinstance(fields, Mapping) and isinstance(fields.get("calls"), list | tuple):
            fields = _with_calls(fields)
        if not isinstance(fields, Mapping) or (fields.get("output") is None and fields.get("score") is None):
            shown = redacted(repr(returned))
            raise Breakdown(f"returned {shown:.80}, and must return a string, or an object with output or score")
        if not isinstance(fields.get("output"), str | None):
            fields = {**fields, "output": json.dumps(fields["output"], ensure_ascii=False, default=str)}
        limits = {"output": 2 * MAX_REPLY_CHARS, "trace": MAX_TRACE_CHARS, "feedback": MAX_FEEDBACK_CHARS}
        texts = {name: _text(fields.get(name), limit) for name, limit in limits.items()}
        try:
            return AgentOutput.model_validate({"score": fields.get("score"), **texts})
        except ValidationError as error:
            raise Breakdown(
                f"returned the score {redacted(repr(fields['score'])):.40}, which must be 0 to 1"
            ) from error

    def close(self) -> None:
        pass


def _with_calls(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Calls beside an output are the work that led to it. Without one, they are the answer."""
    calls = [call_from(own) for own in fields["calls"]]
    if fields.get("output") is None:
        return {**fields, "output": write_calls(calls)}
    results = [own.get("result") if isinstance(own, Mapping) else None for own in fields["calls"]]
    work = [f"{call} -> {_text([result], MAX_RESULT_CHARS)}" for call, result in zip(calls, results, strict=True)]
    return {**fields, "trace": [*work, *filter(None, [_text(fields.get("trace"), MAX_TRACE_CHARS)])]}


def _words(spec: str) -> list[str]:
    try:
        words = command_words(spec.removeprefix(COMMAND))
    except ValueError as error:
        raise InputError(f"Cannot read the command in '{spec}': {error}.") from error
    if not words or not shutil.which(words[0]):
        raise InputError(f"There is no program to run in '{spec}'. Name one on PATH, or an executable file.")
    return words


def _is_code(file: Path) -> bool:
    """Other files that a command names may be logs or caches, which change as it runs."""
    return bool(file.stat().st_mode & stat.S_IXUSR) or file.suffix in SCRIPTS


def _command(words: list[str], given: object) -> object:
    with tempfile.TemporaryFile() as stdout:  # a pipe would stay open for as long as a server that it leaves behind
        done = subprocess.run(words, input=json.dumps(given).encode() + b"\n", stdout=stdout, check=False)
        stdout.seek(0)
        printed = stdout.read().decode(errors="replace").strip()
    if done.returncode:
        raise Breakdown(f"ended with status {done.returncode}")
    for text in (printed, printed.rpartition("\n")[2]):  # a framework may log to stdout first
        try:
            return json.loads(text)
        except ValueError:
            continue
    raise Breakdown(f'printed {redacted(printed)[-80:]!r}, and must print JSON, such as {{"output": "..."}}')


def _text(value: object, limit: int) -> str:
    """A list is its items, a line each. Past the limit, the middle goes."""
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    text = "\n".join(
        item if isinstance(item, str) else json.dumps(item, ensure_ascii=False, default=str) for item in items
    )
    return storable(shortened(without_keys(text, known_keys()), lambda part: len(part) <= limit))


class AgentBackbone(Backbone):
    """A request's messages are the context's text, and the task as JSON. A reply is an `AgentOutput` as JSON."""

    reuse_key = None  # what stands behind the agent can change unseen

    def __init__(self, config: AgentConfig, options: ModelOptions, workers: int | None) -> None:
        self.spec = config.spec
        self.window = options.window or DEFAULT_WINDOW
        # Copies of an agent may share a file, a port or a GPU, so only the user can allow more than one.
        self.width = workers or 1
        self.description = f"{config.spec}, {self.width} at a time (see --workers)"
        name, make = f"the agent {config.spec}", partial(Runner, config.spec)
        start: Callable[[], Worker] = partial(Worker, name, make, folder=config.folder, timeout=options.timeout)
        if is_callable_spec(config.spec):
            start = partial(LocalWorker, name, make, threaded=self.width > 1)
        self._workers = Workers(start)
        self._running: dict[Future[AgentOutput], tuple[int, Request, Worker]] = {}
        self.fingerprint = self._workers.first_answer("fingerprint")

    def complete(self, queue: Queue) -> Replies:
        """After a failure the runs under way may finish, since each can be dear."""
        failure = None
        while self._running or (queue and not failure):
            while queue and not failure and len(self._running) < self.width:
                ticket, request = queue.popleft()
                if request.purpose != ACT:
                    raise LastingBreakdown(f"there is no model for '{request.purpose}' requests; name one with --role")
                worker = self._workers.take()
                context, task = request.messages
                choices = request.choices and list(request.choices)
                given = json.loads(task.content) | {
                    "context": context.content,
                    "choices": choices,
                    "seed": request.seed,
                }
                if request.schema:
                    given["schema"] = request.schema
                self._running[worker.call("run", given, self.fingerprint)] = (ticket, request, worker)
            replies = []
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                ticket, request, worker = self._running.pop(future)
                self._workers.give_back(worker)
                try:
                    replies.append((ticket, self._reply(request, future.result())))
                except (Breakdown, InputError) as error:
                    failure = failure or Breakdown(str(error).rstrip("."))
            if replies:
                yield replies
        if failure:
            raise failure

    def _reply(self, request: Request, outcome: AgentOutput) -> Reply:
        cut_off = len(outcome.output) > MAX_REPLY_CHARS
        return Reply(
            outcome.model_dump_json(), "", cut_off, self.count_prompt(request.messages), self.count(outcome.output)
        )

    def close(self) -> None:
        self._workers.close()
