"""Starts a widelane binary on loopback and calls it as any client would."""

from __future__ import annotations

import os
import socket
import subprocess
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import requests

from formats import Body


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until_up(url: str, process: subprocess.Popen[bytes], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if requests.get(url, timeout=2).ok:
                return
        except requests.RequestException:
            pass
        time.sleep(0.002)
    process.kill()
    raise RuntimeError(f"{process.args!r} never answered at {url}")


class Service:
    """One server process with default settings and a data folder of its own."""

    def __init__(self, binary: str, *flags: str) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._command = [os.path.abspath(binary), "serve", "--data-dir", self._folder.name, *flags]
        self.http = requests.Session()

    def __enter__(self) -> Service:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._folder.cleanup()

    def start(self) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.process = subprocess.Popen(
            [*self._command, "--listen", address],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until_up(f"{self.url}/ready", self.process)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def send(self, path: str, body: bytes, media_type: str, **query: Any) -> requests.Response:
        """POST a file; lists and booleans are spelled as a query string wants them."""
        params = {name: _spell(value) for name, value in query.items()}
        return self.http.post(
            self.url + path, data=body, params=params, headers={"content-type": media_type}
        )

    def connection(self) -> HTTPConnection:
        return HTTPConnection(self.url.removeprefix("http://"))

    def train(self, model: str, body: Body, **options: Any) -> requests.Response:
        query = {"id": model, **body.options, **options}
        return succeeded(self.send("/models", body.content, body.media_type, **query))

    def metric(self, name: str) -> float:
        page = succeeded(self.http.get(f"{self.url}/metrics")).text
        return float(page.split(f"\nwidelane_{name} ")[1].split()[0])

    def peak_memory_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def succeeded(reply: requests.Response) -> requests.Response:
    if not reply.ok:
        raise RuntimeError(f"{reply.status_code}: {reply.text[:300]}")
    return reply


def _spell(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
