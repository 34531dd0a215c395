"""Finds ReadWriteOnce volumes that are attached to another node, which no scheduler checks."""

from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cached_property
from typing import NamedTuple

from scheduler.inputs.manifest import dig
from scheduler.model.pod import Pod
from scheduler.model.storage import NO_PROVISIONER, PersistentVolumeClaim
from scheduler.model.volumes import csi_driver_of
from scheduler.simulation.simulation import Simulation

_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}


class Attached(NamedTuple):
    claim: str
    node: str
    holder: str

    def __str__(self) -> str:
        return f"its ReadWriteOnce claim {self.claim} is in use on {self.node}, by {self.holder}"

    @property
    def fix(self) -> str:
        return (
            f"Keep the pod on the node of {self.holder} with a required pod affinity, "
            "or use a ReadWriteMany volume."
        )


class Attachments:
    """Which pod holds each volume, until the cluster changes. The UIDs in `new` came last."""

    def __init__(self, simulation: Simulation, new: Container[str] = ()) -> None:
        self._world, self._cluster, self._new = simulation.world, simulation.cluster, new

    def elsewhere(self, pod: Pod, node: str = "") -> Iterator[Attached]:
        """The pod's volumes that another pod holds on another node. It cannot mount them."""
        for claim in filter(self._is_exclusive, self._cluster.storage.claims_of(pod)):
            holder = self._holders.get((claim.namespace, claim.name))
            if holder and holder.uid != pod.uid and holder.node_name != node:
                yield Attached(claim.name, holder.node_name, str(holder))

    @cached_property
    def _holders(self) -> dict[tuple[str, str], Pod]:
        users = defaultdict(list)
        for pod in self._cluster.pods.values():
            for use in () if pod.terminating else pod.volumes.claims:
                users[pod.namespace, use.name].append(pod)
        return {key: min(pods, key=self._seniority) for key, pods in users.items()}

    def _seniority(self, pod: Pod) -> tuple[bool, bool, float]:
        known = self._world.get("Pod", pod.namespace, pod.name)
        is_starting = dig(known and known.body, "status", "phase") == "Pending"
        return pod.uid in self._new, is_starting, pod.created_at

    def _is_exclusive(self, claim: PersistentVolumeClaim) -> bool:
        """Whether its volume attaches to one node only. NFS and local volumes never attach."""
        storage, world = self._cluster.storage, self._world
        volume = storage.volumes.get(claim.volume_name)
        modes = (volume or claim).access_modes
        if "ReadWriteOnce" not in modes or modes & _SHARED_MODES:
            return False
        if volume and not volume.attachable:
            known = world.get("PersistentVolume", "", volume.name)
            return any(dig(known and known.body, "spec", each) for each in ("iscsi", "rbd"))
        if volume and volume.attachable:
            name = volume.attachable.driver
        else:
            storage_class = storage.classes.get(claim.storage_class)
            name = csi_driver_of(storage_class.provisioner) if storage_class else ""
        driver = world.get("CSIDriver", "", name)
        attaches = dig(driver and driver.body, "spec", "attachRequired") is not False
        return attaches and name != NO_PROVISIONER
