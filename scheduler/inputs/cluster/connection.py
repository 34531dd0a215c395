"""Where the cluster under the files comes from: an API server, a snapshot of one, or nowhere."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from scheduler.inputs.api_server.creation import identified, invented_uid
from scheduler.inputs.errors import InputError
from scheduler.inputs.manifest import Manifest
from scheduler.inputs.reading.files import Files, Taker, collector_paused, read_files
from scheduler.inputs.reading.invalid_objects import usable
from scheduler.kube.errors import LoginError
from scheduler.kube.resources import AnyKind, Object


class Reader(Protocol):
    """Read access to an API server or a snapshot. Every method may raise `ClusterError`."""

    namespace: str

    def list(
        self, kind: AnyKind, namespace: str | None = None, field_selector: str = ""
    ) -> Iterator[Object]: ...

    def get(self, kind: AnyKind, name: str, namespace: str | None = None) -> Object | None: ...

    def find_kind(self, api_version: str, kind: str) -> AnyKind | None: ...

    def version(self) -> Object: ...


def read_valid_files(
    filenames: Sequence[str], namespace: str | None, take: Taker | None = None
) -> Files:
    return validated(read_files(filenames, namespace, take=take))


def validated(files: Files) -> Files:
    if files.unrendered:
        raise InputError(files.unrendered[0])
    with collector_paused():
        files.manifests = usable(files.manifests, files.notes)
    return files


@contextmanager
def open_reader(
    files: Files, namespace: str | None, kubeconfig: Path | None, context: str | None
) -> Iterator[Reader | None]:
    """The cluster under the files, or None if they hold Nodes. Sets their default namespace."""
    if snapshot := files.cluster_snapshot:
        with collector_paused():
            snapshot.add(_as_served(usable(files.snapshotted, files.notes)))
        files.snapshotted = []
        files.set_default_namespace(namespace or snapshot.namespace)
        yield snapshot
        return
    if any(manifest.kind == "Node" for manifest in files.manifests):
        yield None
        return

    from scheduler.kube.reader import ClusterReader

    try:
        reader = ClusterReader(kubeconfig, context)
    except LoginError as error:
        if not len(files):
            raise
        raise InputError("the files hold no Nodes, so a cluster is needed:", str(error)) from None
    with reader:
        files.set_default_namespace(namespace or reader.namespace)
        yield reader


def _as_served(manifests: list[Manifest]) -> Iterator[Object]:
    """Completes each object's identity: an edited snapshot may lack namespaces or repeat UIDs."""
    uids = set()
    for each in manifests:
        body = identified(each.kind, each.namespace, each.name, each.body)
        body["apiVersion"] = each.body.get("apiVersion", body["apiVersion"])
        if body["metadata"]["uid"] in uids:
            body["metadata"]["uid"] = invented_uid(each.kind, each.namespace, each.name)
        uids.add(body["metadata"]["uid"])
        yield body
