"""Which kinds a question needs, and whether the user may list them across the cluster."""

from scheduler.inputs.cluster.objects import World
from scheduler.inputs.errors import InputError
from scheduler.inputs.manifest import READ_KINDS
from scheduler.kube.resources import Object
from scheduler.model.kinds import KINDS
from scheduler.model.volumes import SOURCES

READER_ROLE = "py-scheduler-reader"
ADVISED_KINDS = tuple(kind for kind in READ_KINDS if kind != "CronJob")
STORAGE_KINDS = (
    "PersistentVolume",
    "PersistentVolumeClaim",
    "StorageClass",
    "CSINode",
    "CSIDriver",
    "CSIStorageCapacity",
    "VolumeAttachment",
)


def uses_volumes(pod: Object) -> bool:
    return any(not SOURCES.isdisjoint(volume) for volume in pod["spec"].get("volumes", ()))


def missing_permissions(world: World, with_volumes: bool) -> list[str]:
    """The resources that a decision depends on and that we may not list, by their RBAC names.

    The engine reports the other optional kinds, for the pods that need them.
    """
    needed = {"PodDisruptionBudget", *(STORAGE_KINDS if with_volumes else ())}
    return [
        kind.resource
        for key, kind in KINDS.items()
        if not world.is_whole(key) and (key in needed or not kind.optional)
    ]


def require_whole_view(world: World, with_volumes: bool) -> None:
    if missing := missing_permissions(world, with_volumes):
        raise InputError(
            f"a part of the cluster would give a wrong answer, and you may not list "
            f"{', '.join(missing)} across it. The ClusterRole {READER_ROLE} allows that."
        )
