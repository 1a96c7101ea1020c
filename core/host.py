"""The process at the other end of a `Worker`."""

import os
import pickle
import sys
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from evogate.core.errors import Breakdown, InputError, describe
from evogate.core.worker import CLOSING_SECONDS, kill_group


def listen(pipe: IO[bytes], calls: SimpleQueue[Any], dismissed: threading.Event) -> None:
    """Queue the calls. This has a thread of its own, so that evogate's end is noticed in the middle of a call too."""
    try:
        while call := pickle.load(pipe):
            calls.put(call)
        dismissed.set()
    except (EOFError, pickle.UnpicklingError):
        pass  # evogate has ended
    except Exception:  # the call names code that cannot be imported here, so no answer would ever come
        traceback.print_exc()
    calls.put(None)
    time.sleep(CLOSING_SECONDS)
    kill_group(os.getpid())


def serve(calls: SimpleQueue[Any], pipe: IO[bytes]) -> None:
    """Answer each call with the hosted object, which is built at the first call and closed after the last."""
    hosted = None
    try:
        for make, method, arguments in iter(calls.get, None):
            try:
                hosted = hosted or make()
                answer = ("returned", getattr(hosted, method)(*arguments))
            except InputError as error:
                answer = ("refused", str(error))
            except Breakdown as error:
                answer = ("failed", str(error))
            except (Exception, SystemExit) as error:
                answer = ("failed", f"raised {describe(error)}")
            sys.stdout.flush()
            pickle.dump(answer, pipe)
            pipe.flush()
    finally:
        if hosted:
            with suppress(Exception):  # its fault has been reported, or no longer matters
                hosted.close()


def main() -> None:
    """Serve the calls that come on standard input, until evogate hangs up or ends."""
    # The pipes move out of the way: hosted code reads nothing from stdin, and what it prints goes to stderr.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: SimpleQueue[Any] = SimpleQueue()
    dismissed = threading.Event()
    threading.Thread(target=listen, args=(incoming, calls, dismissed), daemon=True).start()
    try:
        serve(calls, outgoing)
    finally:
        # A dismissed worker ends as any program does, with its files flushed, and evogate clears up after it.
        if not dismissed.is_set():
            kill_group(os.getpid())


if __name__ == "__main__":
    main()
