import contextlib
import http.client
import json
import socket
import subprocess
import time

import pytest
from conftest import PROGRAM


class Server:
    """`opdock serve`, on a free port of loopback."""

    def __init__(self, folder, words, program=PROGRAM):
        self.connections = []
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen([program, "serve", *words, "--port", "0"], stderr=log)
        self.port = int(self.logged("listening on http://127.0.0.1:").split(":")[-1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for connection in self.connections:
            connection.close()
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()

    def logged(self, text):
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            for line in self.log.read_text().splitlines(keepends=True):
                if text in line and line.endswith("\n"):
                    return line
            time.sleep(0.01)
        pytest.fail(f"{text} is not in the log:\n{self.log.read_text()}")

    def ask(self, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, data, headers or {})
            reply = connection.getresponse()
            text = reply.read().decode()
            return reply.status, json.loads(text) if reply.headers["Content-Type"] == "application/json" else text

    def connect(self, sent=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        self.connections.append(connection)
        connection.sendall(sent)
        return connection
