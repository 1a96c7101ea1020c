"""A real llama-server, a stand-in for the servers that cannot run here, and evogate's own. All are on loopback."""

import json
import os
import queue
import re
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import openai
import pytest
from support import LABELS, rows

from evogate import api


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def llama_server(gguf, port, *arguments):
    program = os.environ.get("EVOGATE_LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        pytest.skip("no llama-server: put one on PATH, or name it in EVOGATE_LLAMA_SERVER")
    options = ["-m", gguf, "--host", "127.0.0.1", "--port", port, "-np", 4, "-c", 8192, "-t", 1, *arguments]
    with subprocess.Popen(
        [program, *map(str, options)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None
                with suppress(httpx.HTTPError):
                    if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield server
        finally:
            server.kill()


def completion(text, finish="stop", usage=None, **message):
    return 200, {"choices": [{"message": {"content": text, **message}, "finish_reason": finish}], "usage": usage}


def right_label(body):
    """Returns the answer to one of `support.rows`."""
    return LABELS[int(body["messages"][-1]["content"].split()[-1]) % 4]


def gate(url, **options):
    """Compares two prompts on 20 of `support.rows`."""
    Path("old.txt").write_text("Route it.")
    Path("new.txt").write_text("Route it well.")
    return api.gate("old.txt", "new.txt", rows(20), url, **options)


@contextmanager
def stand_in(answer, models=({"id": "m", "owned_by": "library"},), pages=None):
    """Yields a URL. ``answer`` gets a request's body and headers, and gives a status, a value and perhaps headers.

    A value is sent as JSON, unless it is an iterator of bytes. ``pages`` has the values of other paths.
    """
    pages = {"/v1/models": {"data": models}} | (pages or {})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(*((200, pages[self.path]) if self.path in pages else (404, {})))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send(*((200, pages[self.path]) if self.path in pages else answer(body, self.headers)))

        def send(self, status, value, headers=None):
            with suppress(ConnectionError):
                self.send_response(status)
                for name, text in (headers or {}).items():
                    self.send_header(name, text)
                self.end_headers()
                self.wfile.writelines(value if isinstance(value, Iterator) else [json.dumps(value).encode()])

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Address(api.Watcher):
    def __init__(self):
        self.found = queue.Queue()

    def note(self, text):
        if url := re.search(r"http://\S+", text):
            self.found.put(url[0])


@contextmanager
def serving(run="r1", api_key="none", **options):
    stop, address = threading.Event(), Address()
    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(api.serve, run, port=0, stop=stop, watcher=address, **options)
        served.add_done_callback(lambda _: address.found.put(None))
        try:
            url = address.found.get(timeout=120) or served.result()
            with openai.OpenAI(base_url=url, api_key=api_key, max_retries=0) as client:
                yield client
        finally:
            stop.set()
