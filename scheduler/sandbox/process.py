"""Child processes that log to a file, and ports for them to listen on."""

import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3

from scheduler.sandbox.errors import SandboxError

LOOPBACK = "127.0.0.1"
START_TIMEOUT = 180.0


class Process:
    """A running program. It stays in our process group, so it also gets the terminal's signals."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log_path: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.name = name
        self.command = command
        self.log_path = log_path
        with log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, cwd=cwd
            )

    @property
    def pid(self) -> int:
        return self.popen.pid

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def check_alive(self) -> None:
        if self.popen.poll() is not None:
            raise self._failure(f"exited with status {self.popen.returncode}")

    def wait_for(self, ready: Callable[[], object], timeout: float = START_TIMEOUT) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            self.check_alive()
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready within {timeout:.0f} s")
            time.sleep(0.1)

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def _failure(self, what: str) -> SandboxError:
        last_lines = "\n".join(self.log.splitlines()[-10:])
        return SandboxError(f"{self.name} {what}. Its log ends:\n{last_lines}")


def free_port() -> int:
    """Picks below the ephemeral range, so that no outgoing connection takes the port meanwhile."""
    while True:
        port = random.SystemRandom().randrange(15000, 30000)
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port


def answers(url: str) -> bool:
    try:
        return urllib3.request("GET", url, retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """Turns SIGINT, SIGTERM and SIGHUP into one KeyboardInterrupt, so that clean-up runs whole."""
    names = {"SIGINT", "SIGTERM", "SIGHUP"}
    signals = [number for number in signal.Signals if number.name in names]

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
