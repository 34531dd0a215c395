"""The unknown fields of a pending pod.

A new key inside a placement structure would change its meaning, so the pod stays Pending. A new
field elsewhere seldom bears on placement, and must not stop a cluster that has been upgraded.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import msgspec

from scheduler.model.gangs import GangSpec
from scheduler.model.request import Container, ResourceRequirements
from scheduler.model.volumes import READ_SOURCES
from scheduler.model.wire import Json, Wire

FieldTree: TypeAlias = Mapping[str, "FieldTree | None"]
"""Fields by JSON name. None marks a value that is taken whole."""

# Both tables are keyed by the name of upstream's type.
_ONLY_THE_KUBELET_OR_A_CONTROLLER_READS = {
    "PodSpec": """
        activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
        ephemeralContainers evictionResponders hostAliases hostIPC hostPID hostname
        hostnameOverride imagePullSecrets os readinessGates restartPolicy securityContext
        serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
        terminationGracePeriodSeconds""",
    "Container": """
        args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe
        resizePolicy securityContext startupProbe stdin stdinOnce terminationMessagePath
        terminationMessagePolicy tty volumeDevices workingDir""",
    "ContainerPort": "name",
    "Toleration": "tolerationSeconds",
    "Volume": """
        azureFile cephfs configMap csi downwardAPI emptyDir fc flexVolume flocker gitRepo glusterfs
        hostPath nfs photonPersistentDisk projected quobyte scaleIO secret storageos
        vsphereVolume""",
    "PersistentVolumeClaimVolumeSource": "readOnly",
}
_FOLDED_INTO_WHAT_WE_READ = {
    # Admission turns these into priority, overhead, nodeSelector and tolerations.
    "PodSpec": "priorityClassName runtimeClassName",
    "ContainerPort": "containerPort",
    # Limits become requests, and a container's claims name the pod's resourceClaims.
    "ResourceRequirements": "limits claims",
    # The API server merges these into labelSelector.
    "PodAffinityTerm": "matchLabelKeys mismatchLabelKeys",
    # A controller makes a PersistentVolumeClaim of this.
    "EphemeralVolumeSource": "volumeClaimTemplate",
}


def unread_fields(type_name: str) -> FieldTree:
    lists = _ONLY_THE_KUBELET_OR_A_CONTROLLER_READS, _FOLDED_INTO_WHAT_WE_READ
    return {field: None for each in lists for field in each.get(type_name, "").split()}


def known_fields(shape: type[Wire]) -> FieldTree:
    """The fields of a struct and its nested structs. Each must be named as upstream's type."""

    def inside(info: msgspec.inspect.Type) -> FieldTree | None:
        if isinstance(info, msgspec.inspect.StructType):
            read = {field.encode_name: inside(field.type) for field in info.fields}
            return {**unread_fields(info.cls.__name__), **read}
        if isinstance(info, msgspec.inspect.UnionType):
            return next(filter(None, map(inside, info.types)), None)
        return inside(info.item_type) if isinstance(info, msgspec.inspect.CollectionType) else None

    return inside(msgspec.inspect.type_info(shape)) or {}


def unknown_keys(value: Any, known: FieldTree, path: str) -> Iterator[str]:
    """The paths of the keys, at any depth, that `known` lacks."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from unknown_keys(item, known, f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in known:
                yield f"{path}.{key}"
            elif inner := known[key]:
                yield from unknown_keys(item, inner, f"{path}.{key}")


_CONTAINER: FieldTree = {
    **known_fields(Container),
    "restartPolicyRules": None,
    "volumeMounts": None,
}
_VOLUME: FieldTree = {
    **dict.fromkeys(("name", *READ_SOURCES)),
    **unread_fields("Volume"),
    "persistentVolumeClaim": {
        "claimName": None,
        **unread_fields("PersistentVolumeClaimVolumeSource"),
    },
    "ephemeral": unread_fields("EphemeralVolumeSource"),
}
_LISTS = {"containers": _CONTAINER, "initContainers": _CONTAINER, "volumes": _VOLUME}
_STRUCTURES: Mapping[str, FieldTree] = {
    "resources": known_fields(ResourceRequirements),
    "schedulingGates": {"name": None},
    **{field: tree or {} for field, tree in known_fields(GangSpec).items()},
}


def find_unknown_fields(spec: Json, known: frozenset[str]) -> tuple[str | None, tuple[str, ...]]:
    """Why the pod must stay Pending, if it must, and the fields that we pass over.

    `known` are the PodSpec's own fields. The keys inside its rules are checked with the rules.
    """
    obstacles: list[str] = []
    passed_over = {f"spec.{field}" for field in spec.keys() - known}
    for field, tree in _STRUCTURES.items():
        if field in spec:
            obstacles += map(describe_unknown, unknown_keys(spec[field], tree, f"spec.{field}"))
    for field, tree in _LISTS.items():
        for index, item in _items(spec.get(field)):
            for key, value in item.items():
                if key not in tree:
                    passed_over.add(f"spec.{field}[].{key}")
                elif inner := tree[key]:
                    path = f"spec.{field}[{index}].{key}"
                    obstacles += map(describe_unknown, unknown_keys(value, inner, path))
    return next(iter(obstacles), None), tuple(sorted(passed_over))


def describe_unknown(path: str) -> str:
    return f"{path} is unknown, and may bear on placement"


def _items(value: object) -> Iterator[tuple[int, Json]]:
    if isinstance(value, list):
        yield from ((index, item) for index, item in enumerate(value) if isinstance(item, dict))
