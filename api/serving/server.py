"""Serving a run's agent until the process is stopped."""

import os
import socket
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from evogate.api.exports.artifact import read_artifact
from evogate.api.exports.ask import choose_task, open_desk
from evogate.api.exports.export import UNCONFIRMED
from evogate.api.options import DEFAULT_LEDGER
from evogate.api.serving.protocol import Asked, Takes
from evogate.core.errors import InputError
from evogate.core.watch import Watcher
from evogate.engine.runtime.alone import Listener, Played
from evogate.envs.games.game import import_extra

KEY_VARIABLE = "EVOGATE_SERVE_KEY"
MAX_WAITING = 1024
POLL_SECONDS = 0.1


def serve(
    run: str,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    key: str | None = None,
    max_bytes: int = 2**20,
    db: str | Path = DEFAULT_LEDGER,
    watcher: Watcher | None = None,
    nominee: bool = False,
    trust: bool = False,
    stop: threading.Event | None = None,
    **overrides: Any,
) -> None:
    """Answer OpenAI chat requests as `ask` would, until Ctrl-C or until ``stop`` is set. Nothing is stored.

    A ``host`` that other machines can reach needs a ``key``, by default that in EVOGATE_SERVE_KEY. With ``port`` 0, any
    free one is taken. The other keywords and the errors are those of `ask`.
    """
    uvicorn, _ = (import_extra(module, "starlette uvicorn", "serve") for module in ("uvicorn", "starlette"))
    from starlette.exceptions import HTTPException

    from evogate.api.serving.app import LOCAL_HOSTS, Endpoint

    watcher, stop, key = (
        watcher or Watcher(),
        stop or threading.Event(),
        (key or os.environ.get(KEY_VARIABLE, "")).strip(),
    )
    if host not in LOCAL_HOSTS and not key:
        raise InputError(f"Other machines can reach {host}, so the server needs a key. Put one in {KEY_VARIABLE}.")
    artifact = read_artifact(run, db, nominee)
    source = artifact.result.config.environment
    if source.interactive and not source.calling:
        raise InputError(
            f"Run {run} plays an interactive environment without tools, which no client could. See export."
        )
    if artifact.outcome != "confirmed":
        watcher.note(UNCONFIRMED if artifact.context else f"Run {run} has no context: the starting agent answers.")
    with (
        _listen(host, port) as listener,
        open_desk(artifact, Path(db), watcher, trust, overrides, unscored=True) as desk,
    ):
        arrived, prompts = threading.Event(), artifact.prompts

        def submit(asked: Asked, hear: Listener) -> Future[Played]:
            if desk.waiting >= MAX_WAITING:
                raise HTTPException(429, "Too many requests are waiting.", {"Retry-After": "1"})
            lacking = {tool.name for tool in desk.tools} - {tool.name for tool in asked.tools}
            if asked.tools and lacking:
                raise InputError(f"The agent was tested with the tool {min(lacking)}, which 'tools' lacks.")
            tools = () if source.interactive else asked.tools
            future = desk.submit(choose_task(artifact, prompts, asked.text, "", None, tools), hear, asked.earlier)
            arrived.set()
            return future

        takes = Takes(source.inputs.with_system, bool(source.calling), results=source.interactive)
        app = Endpoint(artifact.result.run, submit, key or None, max_bytes, takes).app()
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        address = f"[{host}]" if ":" in host else host
        watcher.note(f"Serving run {artifact.result.run} at http://{address}:{listener.getsockname()[1]}/v1")
        try:  # the models stay in this thread, which hears Ctrl-C
            while thread.is_alive() and not stop.is_set():
                arrived.wait(POLL_SECONDS)
                arrived.clear()
                desk.work()
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    """The port is taken before a model is loaded, so that one in use is told at once."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=MAX_WAITING
        )
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Choose another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an acknowledgement
    return listener
