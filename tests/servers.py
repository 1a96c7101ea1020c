"""A real llama-server, and a stand-in for the servers that cannot run here. Both listen on loopback only."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest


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


def completion(text, finish="stop", **message):
    return 200, {"choices": [{"message": {"content": text, **message}, "finish_reason": finish}]}


@contextmanager
def stand_in(answer, models=({"id": "m", "owned_by": "library"},)):
    """Yields a URL. ``answer`` gets a request's body and headers, and gives a status and a JSON value."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(*((200, {"data": models}) if self.path == "/v1/models" else (404, {})))

        def do_POST(self):
            self.send(*answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers))

        def send(self, status, value):
            with suppress(ConnectionError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(value).encode())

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
