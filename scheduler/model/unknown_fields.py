"""The unknown fields of a pending pod.

A new key inside a placement structure would change its meaning, so the pod stays Pending. A new
field elsewhere seldom bears on placement, and must not stop a cluster that has been upgraded.
"""

from collections.abc import Iterator, Mapping

from scheduler.model.gangs.member import GroupSpec
from scheduler.model.known_fields import FieldTree, known_fields, unknown_keys, unread_fields
from scheduler.model.request import Container, ResourceRequirements
from scheduler.model.volumes import READ_SOURCES
from scheduler.model.wire import Json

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
    **{field: tree or {} for field, tree in known_fields(GroupSpec).items()},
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
