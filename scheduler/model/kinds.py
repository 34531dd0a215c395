"""Every kind of object that placement depends on."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from scheduler.model import budgets, devices, storage, workloads
from scheduler.model import gangs as member
from scheduler.model import gangs as pod_group
from scheduler.model.devices.claims import parse_resource_claim
from scheduler.model.devices.common import parse_taint_rule
from scheduler.model.devices.requests import parse_device_class
from scheduler.model.devices.slices import parse_slice
from scheduler.model.node import parse_node
from scheduler.model.pod import parse_finished_pod, parse_pod
from scheduler.model.wire import Json, Named


class Kind(NamedTuple):
    name: str
    api_version: str
    plural: str
    namespaced: bool
    parse: Callable[[Json], Named]
    optional: bool = False
    """Without it only the features that need it are off. Without any other, nothing is placed."""
    other_api_versions: tuple[str, ...] = ()
    """Tried in this order where `api_version` is not served. `parse` reads them all."""
    alias: str = ""
    """Its key, if another API group or another selection of its objects has the same name."""
    field_selector: str = ""
    named_by: Callable[[Json], bool] | None = None
    """Whether a pending pod names an object of this kind, which may be installed at any time.
    While it is not served, the controller asks the server again before the engine sees the pod."""
    needed_once: Callable[[str, Json], bool] | None = None
    """Whether an object shows that this kind is needed. The kind is not read until one does."""

    @property
    def key(self) -> str:
        """What `KINDS`, the cache, the log and the metrics call it."""
        return self.alias or self.name

    @property
    def api_versions(self) -> tuple[str, ...]:
        return (self.api_version, *self.other_api_versions)

    @property
    def resource(self) -> str:
        """As RBAC and kubectl write it: `pods`, `csinodes.storage.k8s.io`."""
        return f"{self.plural}.{self.api_version.rpartition('/')[0]}".rstrip(".")


_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_STORAGE = "storage.k8s.io/v1"
_FINISHED = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"
_optional = partial(Kind, optional=True)


def _of_groups(key: str, parse: Callable[[Json], Named], name: str, *api_versions: str) -> Kind:
    return _optional(
        name,
        api_versions[0],
        f"{name.lower()}s",
        True,
        parse,
        other_api_versions=api_versions[1:],
        alias="" if key == name else key,
        named_by=partial(member.names_pod_group, key),
    )


KINDS = {
    kind.key: kind
    for kind in (
        Kind("Namespace", "v1", "namespaces", False, workloads.parse_namespace),
        Kind("Node", "v1", "nodes", False, parse_node),
        Kind("Pod", "v1", "pods", True, parse_pod, field_selector=_UNFINISHED),
        Kind("Service", "v1", "services", True, workloads.parse_selection_by_labels),
        Kind(
            "ReplicationController",
            "v1",
            "replicationcontrollers",
            True,
            workloads.parse_selection_by_labels,
        ),
        Kind("ReplicaSet", "apps/v1", "replicasets", True, workloads.parse_selection),
        Kind("StatefulSet", "apps/v1", "statefulsets", True, workloads.parse_selection),
        _optional(
            "PodDisruptionBudget",
            "policy/v1",
            "poddisruptionbudgets",
            True,
            budgets.parse_disruption_budget,
        ),
        _optional("PersistentVolume", "v1", "persistentvolumes", False, storage.parse_volume),
        _optional(
            "PersistentVolumeClaim", "v1", "persistentvolumeclaims", True, storage.parse_claim
        ),
        _optional("StorageClass", _STORAGE, "storageclasses", False, storage.parse_storage_class),
        _optional("CSINode", _STORAGE, "csinodes", False, storage.parse_csi_node),
        _optional("CSIDriver", _STORAGE, "csidrivers", False, storage.parse_csi_driver),
        _optional(
            "CSIStorageCapacity",
            _STORAGE,
            "csistoragecapacities",
            True,
            storage.parse_storage_capacity,
        ),
        _optional(
            "VolumeAttachment",
            _STORAGE,
            "volumeattachments",
            False,
            storage.parse_volume_attachment,
        ),
        _optional(devices.CLASS, devices.API_VERSION, "deviceclasses", False, parse_device_class),
        _optional(devices.SLICE, devices.API_VERSION, "resourceslices", False, parse_slice),
        _optional(devices.CLAIM, devices.API_VERSION, "resourceclaims", True, parse_resource_claim),
        _optional(
            devices.TAINT_RULE,
            devices.API_VERSION,
            "devicetaintrules",
            False,
            parse_taint_rule,
            other_api_versions=("resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3"),
        ),
        _of_groups(
            member.COSCHEDULING,
            pod_group.parse_coscheduling,
            "PodGroup",
            "scheduling.x-k8s.io/v1alpha1",
        ),
        _of_groups(
            member.VOLCANO, pod_group.parse_volcano, "PodGroup", "scheduling.volcano.sh/v1beta1"
        ),
        _of_groups(
            member.NATIVE,
            pod_group.parse_native,
            "PodGroup",
            *(f"scheduling.k8s.io/{each}" for each in ("v1beta1", "v1alpha3", "v1alpha2")),
        ),
        _of_groups(
            member.WORKLOAD, pod_group.parse_workload, "Workload", "scheduling.k8s.io/v1alpha1"
        ),
        _optional(
            "Pod",
            "v1",
            "pods",
            True,
            parse_finished_pod,
            alias=member.FINISHED_POD,
            field_selector=_FINISHED,
            needed_once=member.shows_gangs_in_use,
        ),
    )
}
