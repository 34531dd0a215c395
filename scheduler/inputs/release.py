"""Which release of Kubernetes a command answers for."""

from scheduler.inputs.cluster.connection import Reader
from scheduler.inputs.manifest import dig
from scheduler.inputs.reading.files import Files
from scheduler.kube.errors import ApiError
from scheduler.model.features import ASSUMED, Features, Release
from scheduler.model.overrides import Overrides


def release_of_nodes(files: Files) -> Release | None:
    nodes = (each.body for each in files.manifests if each.kind == "Node")
    return Release.of_kubelets(dig(node, "status", "nodeInfo", "kubeletVersion") for node in nodes)


def features_of_files(files: Files, overrides: Overrides) -> Features:
    """The features of the release that the files imply. Warnings go to the files' notes."""
    overrides = files.snapshot.under(overrides) if files.snapshot else overrides
    found = release_of_nodes(files)
    files.notes += overrides.warnings(found)
    return overrides.features(found)


def features_of_cluster(reader: Reader, overrides: Overrides, notes: list[str]) -> Features:
    try:
        found = overrides.release or Release.of_server(reader.version())
    except ApiError:
        found = None
    if found is None:
        notes.append(
            f"The API server does not tell its release, so the answers are those of {ASSUMED}. "
            "Name another with --kubernetes-version."
        )
    notes += overrides.warnings(found)
    return overrides.features(found)
