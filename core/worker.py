"""An object in a process of its own, so that its crashes, hangs, prints and globals touch nothing else."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, cast

from evogate.core.errors import Breakdown, InputError, describe
from evogate.core.redaction import given_keys

CLOSING_SECONDS = 3
"""How long a worker may take to clean up, before it is killed with all that it started."""


def kill_group(leader: int) -> None:
    """Kill a process with all that it started."""
    if sys.platform == "win32":
        import psutil

        with suppress(psutil.Error):
            for process in [*psutil.Process(leader).children(recursive=True), psutil.Process(leader)]:
                with suppress(psutil.Error):
                    process.kill()
    else:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


class Worker:
    """Runs an object in a process of its own, which ends when this one does, however that happens.

    Calls return at once, and run in their order. After any failure the process is gone, since it is suspect.
    """

    def __init__(self, name: str, make: Callable[[], object], *, folder: str, timeout: float) -> None:
        """``make`` is pickled, and builds the object over there. ``name`` begins each message."""
        self._name, self._make, self._timeout = name, make, timeout
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "evogate.core.host"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder if os.path.isdir(folder) else None,
            # Every worker orders a set alike, and knows which keys to hide.
            env={"PYTHONHASHSEED": "0", **os.environ, **given_keys},
            start_new_session=True,  # Ctrl-C is for evogate alone; the flag does the same on Windows
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._stdin, self._stdout = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="worker")
        self._last: Future[Any] | None = None
        self._timed_out = self._killed = False

    @property
    def is_ready(self) -> bool:
        """Whether it is alive and idle."""
        return self._process.poll() is None and (self._last is None or self._last.done())

    def call(self, method: str, *arguments: object) -> Future[Any]:
        """Call a method. The future raises the object's `InputError` as it is, and anything else as a `Breakdown`."""
        self._last = self._thread.submit(self._exchange, method, arguments)
        return self._last

    def _exchange(self, method: str, arguments: tuple[object, ...]) -> object:
        timer = threading.Timer(self._timeout, self._time_out)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump((self._make, method, arguments), self._stdin)
            self._stdin.flush()
            outcome, value = pickle.load(self._stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            status = self._kill()
            slow = f"gave no answer in {self._timeout:g} seconds (see --timeout)"
            outcome, value = "failed", slow if self._timed_out else f"crashed with status {status}"
        finally:
            timer.cancel()
        if outcome == "returned":
            return value
        self._end()
        raise InputError(value) if outcome == "refused" else Breakdown(f"{self._name} {value}")

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill()

    def _kill(self) -> int:
        if self._process.returncode is None or not self._killed:  # once it is gone, its number may be another's
            kill_group(self._process.pid)
        self._killed = True
        return self._process.wait()

    def hang_up(self) -> None:
        """Let the process begin to end, so that many can do so side by side."""
        if self._last and not self._last.done():
            self._kill()
        self._dismiss()

    def _dismiss(self) -> None:
        with suppress(OSError, ValueError), self._stdin:
            pickle.dump(None, self._stdin)

    def _end(self) -> None:
        self._dismiss()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(CLOSING_SECONDS)
        self._kill()

    def close(self) -> None:
        """End the process, and wait until it is gone."""
        self.hang_up()
        self._thread.shutdown(cancel_futures=True)
        self._end()
        self._stdout.close()


class LocalWorker(Worker):
    """Holds its object in this process, for a callable that no other could load. No timeout can stop that."""

    def __init__(self, name: str, make: Callable[[], object], *, threaded: bool = False) -> None:
        """Unless ``threaded``, each call runs at once in the caller's thread, as the callable's author expects."""
        self._name, self._hosted = name, make()
        self._threads = ThreadPoolExecutor(1, thread_name_prefix="worker") if threaded else None
        self._last = None

    @property
    def is_ready(self) -> bool:
        return self._last is None or self._last.done()

    def call(self, method: str, *arguments: object) -> Future[Any]:
        if self._threads:
            self._last = self._threads.submit(self._exchange, method, arguments)
            return self._last
        done = Future[Any]()
        try:
            done.set_result(self._exchange(method, arguments))
        except (Breakdown, InputError) as error:
            done.set_exception(error)
        return done

    def _exchange(self, method: str, arguments: tuple[object, ...]) -> object:
        try:
            return getattr(self._hosted, method)(*arguments)
        except InputError:
            raise
        except Breakdown as error:
            raise Breakdown(f"{self._name} {error}") from error
        except (Exception, SystemExit) as error:
            raise Breakdown(f"{self._name} raised {describe(error)}") from error

    def hang_up(self) -> None:
        pass

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)


class Workers:
    """A pool of workers of one kind. They start when they are first needed, and are used again."""

    def __init__(self, start: Callable[[], Worker]) -> None:
        self._start = start
        self._idle: list[Worker] = []
        self._all: list[Worker] = []

    def first_answer(self, method: str) -> Any:
        """Ask the first worker about itself. If it cannot answer, no process is left."""
        worker = self.take()
        try:
            answer = worker.call(method).result()
        except BaseException:
            self.close()
            raise
        self.give_back(worker)
        return answer

    def take(self) -> Worker:
        """Return an idle worker, or else a new one."""
        while self._idle and not self._idle[-1].is_ready:
            self.give_back(self._idle.pop())
        if self._idle:
            return self._idle.pop()
        self._all.append(self._start())
        return self._all[-1]

    def give_back(self, worker: Worker) -> None:
        """Keep a worker for the next `take`, or close it if it is dead or still busy."""
        if worker.is_ready:
            self._idle.append(worker)
        elif worker in self._all:
            self._all.remove(worker)
            worker.close()

    def close(self) -> None:
        """End all the workers, side by side."""
        for worker in self._all:
            worker.hang_up()
        for worker in self._all:
            worker.close()
        self._all, self._idle = [], []
