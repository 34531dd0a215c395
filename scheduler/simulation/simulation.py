"""Loads a world into the controller's own engine, and knows when that world is only a part."""

from collections.abc import Iterable

from scheduler.advisor.errors import InputError
from scheduler.advisor.last_replica import LastReplica
from scheduler.advisor.reading.files import collector_paused
from scheduler.advisor.reading.manifest import READ_KINDS, Object, has_finished
from scheduler.advisor.world import World
from scheduler.engine.configuration import Configuration
from scheduler.engine.simulator import Simulator
from scheduler.model.groups.member import FINISHED_POD
from scheduler.model.kinds import KINDS
from scheduler.model.pod import Pod, parse_pod
from scheduler.model.volumes import SOURCES
from scheduler.simulation.controllers.device_claims import free_claims, with_claims_made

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


class Simulation:
    """An engine that holds all of a world but its pods. Its clock stands still."""

    def __init__(
        self, world: World, configuration: Configuration, waits_are_over: bool = True
    ) -> None:
        self.world = world
        self.configuration = configuration
        self.engine = Simulator(configuration, world.features, world.now, waits_are_over)
        self.cluster = self.engine.cluster
        self.cluster.availability = world.availability
        self.unknown_fields: set[str] = set()
        self._last_replica = LastReplica()
        for kind in KINDS:
            if kind != "Pod":
                self.add_all(kind, world.objects(kind))
        # In files they are among the Pods.
        self.add_all(FINISHED_POD, filter(has_finished, world.objects("Pod")))

    def add(self, kind: str, body: Object) -> None:
        if kind == "Pod":
            body = with_claims_made(body, self.world, self.engine)
            if replica := self._last_replica.read(body):
                self.engine.put(kind, replica)
                return
        if unreadable := self.engine.apply(kind, body):
            self.world.notes.append(f"Cannot read {kind} {body['metadata']['name']}: {unreadable}")
        elif kind == "Pod" and (pod := self.engine.pending(body["metadata"]["uid"])):
            self._last_replica.keep(body, pod)
            for field in sorted(set(pod.unknown_fields) - self.unknown_fields):
                self.unknown_fields.add(field)
                self.world.notes.append(
                    f"py-scheduler does not know {field}, as in pod {pod}, and passes over it."
                )

    def add_all(self, kind: str, bodies: Iterable[Object]) -> None:
        with collector_paused():
            for body in bodies:
                self.add(kind, body)

    def remove(self, kind: str, uid: str) -> None:
        self.engine.delete(kind, uid)

    def end_pod(self, uid: str) -> None:
        """Removes it, and frees the devices that it alone used."""
        self.engine.delete("Pod", uid)
        free_claims(uid, self.engine)

    def read_pod(self, body: Object) -> Pod:
        """For a pod that is only assessed. Its ResourceClaims are made."""
        return parse_pod(with_claims_made(body, self.world, self.engine), self.world.features)


def as_pending(pod: Object) -> Object:
    """A pod as it was before it had a node."""
    metadata = {key: value for key, value in pod["metadata"].items() if key != "deletionTimestamp"}
    spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
    status = {
        key: value for key, value in pod.get("status", {}).items() if key == "resourceClaimStatuses"
    }
    return {**pod, "metadata": metadata, "spec": spec, "status": status}


def uses_volumes(pod: Object) -> bool:
    return any(not SOURCES.isdisjoint(volume) for volume in pod["spec"].get("volumes", ()))


def missing_permissions(world: World, with_volumes: bool) -> list[str]:
    """What a decision depends on and we may not list, as RBAC names it.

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
