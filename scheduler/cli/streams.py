"""Standard streams that may be closed, full, or piped to a reader that has left.

A result that cannot be written ends the command. A note or a log line is dropped, so that a full
disk stops no scheduling and changes no exit status.
"""

import errno
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any, NoReturn, TextIO

STDIN, STDOUT, STDERR = range(3)


def guard_standard_streams(*, prints_results: bool) -> None:
    # A socket would otherwise get a closed stream's number, and with it that stream's text.
    # The stand-in is opened in the wrong direction, so that using it still fails.
    for descriptor, mode in (STDIN, os.O_WRONLY), (STDOUT, os.O_RDONLY), (STDERR, os.O_RDONLY):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BufferedReader(_ClosedInput(STDIN, closefd=False)))
    output = _ResultStream if prints_results else _NoteStream
    sys.stdout = _in_place_of(sys.stdout, output(STDOUT, "w", closefd=False))
    sys.stderr = _in_place_of(sys.stderr, _NoteStream(STDERR, "w", closefd=False))


def _in_place_of(original: TextIO | None, file: io.FileIO) -> TextIO:
    encoding, errors = (original.encoding, original.errors) if original else ("utf-8", "replace")
    return io.TextIOWrapper(io.BufferedWriter(file), encoding, errors, line_buffering=True)


class _ClosedInput(io.FileIO):
    def readinto(self, _buffer: Any = None) -> NoReturn:
        raise OSError(errno.EBADF, "it is closed", "standard input")

    readall = readinto


class _NoteStream(io.FileIO):
    def write(self, data: Any) -> int:
        with suppress(OSError):
            return os.write(self.fileno(), data)
        return len(data)


class _ResultStream(io.FileIO):
    _failed = False

    def write(self, data: Any) -> int:
        # What is left in the buffer is flushed once more as Python exits.
        if self._failed:
            return len(data)
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            self._failed = True
            if isinstance(error, BrokenPipeError):
                sys.exit(128 + signal.SIGPIPE)
            print(f"Error: Cannot write to standard output: {error.strerror}.", file=sys.stderr)
            sys.exit(2)
