"""From what `-f` names to documents: folders, standard input, and telling JSON from YAML."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from scheduler.documents.document import Document, ParseError, decode_text
from scheduler.documents.json_documents import parse_json
from scheduler.documents.yaml_documents import parse_yaml
from scheduler.inputs import limits
from scheduler.inputs.errors import InputError
from scheduler.inputs.reading.cluster_info import LOGS_START, without_logs

STDIN = "<stdin>"
_SUFFIXES = {".yaml", ".yml", ".json"}
_STARTS_AS_JSON = re.compile(r'[\s\[]*\{\s*"')
_MEANT_AS_JSON = re.compile(r"[\s\[]*\{[ \t]*(['\r\n]|\Z)")
# Broken JSON may be sound YAML, but on a large dump finding out would take minutes.
_LARGEST_SECOND_READING = 8 << 20
_CHUNK = 1 << 20
_MOST_BUFFERED = 32 << 20


def paths_at(argument: str) -> list[Path | None]:
    """The files that one `-f` argument names. None stands for standard input."""

    def fail(error: OSError) -> None:
        raise error

    if not argument:
        raise InputError("a file or folder was given an empty name")
    if argument == "-":
        return [None]
    if not Path(argument).is_dir():
        return [Path(argument)]
    found: list[Path | None] = []
    for folder, subfolders, names in os.walk(argument, onerror=fail):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        found += (path for path in paths if path.suffix.lower() in _SUFFIXES)
    return found


@contextmanager
def opened(path: Path | None) -> Iterator[IO[bytes]]:
    """Opens a file or standard input. A pipe is spooled, so an endless one takes no memory."""
    if path and path.is_file():
        require_within_limit(path.stat().st_size, str(path))
        with path.open("rb") as file:
            yield file
        return
    if path is None and sys.stdin is None:
        raise InputError("standard input is closed")
    name = str(path or STDIN)
    with (
        path.open("rb") if path else nullcontext(sys.stdin.buffer) as pipe,
        SpooledTemporaryFile(_MOST_BUFFERED) as spool,
    ):
        while chunk := pipe.read(_CHUNK):
            require_within_limit(spool.tell() + len(chunk), name)
            try:
                spool.write(chunk)
            except OSError as error:
                why = f"cannot keep {name} in a temporary file: {error.strerror}"
                raise InputError(f"{why}. Set TMPDIR, or name a file with -f") from None
        spool.seek(0)
        yield spool


def is_large(file: IO[bytes]) -> bool:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size > _LARGEST_SECOND_READING


def read_text(file: IO[bytes]) -> str:
    data = file.read()
    # What containers have logged need not be text.
    has_logs = LOGS_START.encode() in data
    text = decode_text(data, errors="replace" if has_logs else "strict")
    del data
    return without_logs(text)


def require_within_limit(size: int, name: str) -> None:
    if size > limits.MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {limits.MAX_BYTES >> 30} GiB")


def parse(text: str, path: Path | None) -> Iterable[Document]:
    """Parses JSON or YAML. Text that looks like JSON is tried as both, and fails as JSON."""
    named_json = path is not None and path.suffix.lower() == ".json"
    if not (named_json or _STARTS_AS_JSON.match(text) or _MEANT_AS_JSON.match(text)):
        return parse_yaml(text)
    try:
        return list(parse_json(text))
    except ParseError as json_error:
        if len(text) > _LARGEST_SECOND_READING and text.lstrip()[0] in "{[":
            raise
        try:
            documents = list(parse_yaml(text))
        except ParseError:
            raise json_error from None
        # To YAML, almost any line of words is a sound document.
        if any(isinstance(each.value, str) for each in documents):
            raise json_error from None
        return documents
