"""Keeps a large dump's pods out of memory between reading it and writing its snapshot."""

from collections.abc import Collection, Iterator
from typing import IO

from scheduler.inputs.manifest import Manifest, is_stored
from scheduler.inputs.snapshot import stored
from scheduler.inputs.snapshot.fields import trimmed
from scheduler.inputs.snapshot.withheld import Withholder
from scheduler.inputs.validation.objects import validate


class PodSpool:
    def __init__(
        self, file: IO[bytes], annotations: Collection[str], withholder: Withholder
    ) -> None:
        self._file, self._annotations, self._withholder = file, annotations, withholder

    def take(self, manifest: Manifest) -> bool:
        """Spools a valid dumped pod. Any other valid dumped object is trimmed, and not taken."""
        if not is_stored(manifest.body) or validate(manifest):
            return False
        manifest.body = body = trimmed(manifest.kind, manifest.body, self._annotations)
        manifest.document = None
        if manifest.kind != "Pod" or not {"name", "namespace"} <= body["metadata"].keys():
            return False
        self._withholder.edit(manifest.kind, body)
        item = {"apiVersion": "v1"} | body | {stored.FROM_FILE: stored.DUMPED}
        self._file.write(stored.encode(item) + b"\n")
        return True

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        return (line.rstrip() for line in self._file)
