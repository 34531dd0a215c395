"""Claims, volumes, classes and the CSI objects."""

from collections.abc import Mapping

from scheduler.model.quantity import Quantity, ResourceList, parse_amount
from scheduler.model.selectors import (
    ANY_NODE,
    LabelSelector,
    NodeRules,
    NodeSelector,
    NodeSelectorTerm,
    Requirement,
    Selector,
    to_selector,
)
from scheduler.model.volumes import Attachable, migrated_volume
from scheduler.model.wire import Json, Labels, Named, ObjectMeta, Wire, freeze, read, read_metadata

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BETA_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"
NO_PROVISIONER = "kubernetes.io/no-provisioner"


class PersistentVolumeClaim(Named, frozen=True):
    resource_version: str
    storage_class: str
    volume_name: str
    bound: bool
    lost: bool
    terminating: bool
    selected_node: str | None
    size: int
    access_modes: frozenset[str]
    volume_mode: str
    attributes_class: str
    selector: Selector | None
    owner_uid: str


class ClaimRef(Wire, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""

    def names(self, claim: PersistentVolumeClaim) -> bool:
        same_name = (self.namespace, self.name) == (claim.namespace, claim.name)
        return same_name and self.uid in ("", claim.uid)


class PersistentVolume(Named, frozen=True):
    resource_version: str
    labels: Labels
    storage_class: str
    claim_ref: ClaimRef | None
    available: bool
    terminating: bool
    size: int
    access_modes: frozenset[str]
    volume_mode: str
    attributes_class: str
    nodes: NodeRules
    attachable: Attachable | None


class StorageClass(Named, frozen=True):
    provisioner: str
    waits_for_consumer: bool
    allowed_nodes: NodeRules


class CSINode(Named, frozen=True):
    limits: Mapping[str, int]
    """How many volumes each driver can attach, for the drivers that say."""
    drivers: frozenset[str]


class CSIDriver(Named, frozen=True):
    reports_capacity: bool
    prevents_scheduling_if_missing: bool


class StorageCapacity(Named, frozen=True):
    storage_class: str
    topology: Selector | None
    largest_volume: int | None
    capacity: int


class VolumeAttachment(Named, frozen=True):
    node_name: str
    attacher: str
    volume_name: str


class _VolumeTraits(Wire, frozen=True):
    storage_class_name: str = ""
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""

    def storage_class(self, meta: ObjectMeta) -> str:
        return meta.annotations.get(BETA_STORAGE_CLASS, self.storage_class_name)


class _Requests(Wire, frozen=True):
    requests: ResourceList = {}


class _ClaimSpec(_VolumeTraits, frozen=True):
    volume_name: str = ""
    resources: _Requests = _Requests()
    selector: LabelSelector | None = None


class _VolumeAffinity(Wire, frozen=True):
    required: NodeSelector | None = None


class _CSISource(Wire, frozen=True):
    driver: str
    volume_handle: str


class _VolumeSpec(_VolumeTraits, frozen=True):
    capacity: ResourceList = {}
    claim_ref: ClaimRef | None = None
    node_affinity: _VolumeAffinity = _VolumeAffinity()
    csi: _CSISource | None = None


class _Phase(Wire, frozen=True):
    phase: str = ""


class _TopologyRequirement(Wire, frozen=True):
    key: str
    values: frozenset[str] | None = None


class _TopologyTerm(Wire, frozen=True):
    match_label_expressions: tuple[_TopologyRequirement, ...] = ()


class _StorageClass(Wire, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_TopologyTerm, ...] = ()


class _Limit(Wire, frozen=True):
    count: int | None = None


class _NodeDriver(Wire, frozen=True):
    name: str
    allocatable: _Limit = _Limit()


class _CSINodeSpec(Wire, frozen=True):
    drivers: tuple[_NodeDriver, ...] | None = None


class _CSIDriverSpec(Wire, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class _StorageCapacity(Wire, frozen=True):
    storage_class_name: str
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class _AttachmentSource(Wire, frozen=True):
    persistent_volume_name: str = ""


class _AttachmentSpec(Wire, frozen=True):
    attacher: str
    node_name: str
    source: _AttachmentSource = _AttachmentSource()


def parse_claim(obj: Json) -> PersistentVolumeClaim:
    meta, spec = read_metadata(obj), read(obj.get("spec", {}), _ClaimSpec)
    owner = meta.controller
    return PersistentVolumeClaim(
        *meta.identity(),
        resource_version=meta.resource_version,
        storage_class=spec.storage_class(meta),
        volume_name=spec.volume_name,
        bound=bool(spec.volume_name) and BIND_COMPLETED in meta.annotations,
        lost=read(obj.get("status", {}), _Phase).phase == "Lost",
        terminating=meta.deletion_timestamp is not None,
        selected_node=meta.annotations.get(SELECTED_NODE),
        size=parse_amount("storage", spec.resources.requests.get("storage", 0)),
        access_modes=spec.access_modes,
        volume_mode=spec.volume_mode,
        attributes_class=spec.volume_attributes_class_name,
        selector=to_selector(spec.selector),
        owner_uid=owner.uid if owner else "",
    )


def parse_volume(obj: Json) -> PersistentVolume:
    meta, spec = read_metadata(obj), read(obj.get("spec", {}), _VolumeSpec)
    csi = spec.csi and Attachable(spec.csi.driver, spec.csi.volume_handle)
    return PersistentVolume(
        *meta.identity(namespaced=False),
        resource_version=meta.resource_version,
        labels=freeze(meta.labels),
        storage_class=spec.storage_class(meta),
        claim_ref=spec.claim_ref,
        available=read(obj.get("status", {}), _Phase).phase == "Available",
        terminating=meta.deletion_timestamp is not None,
        size=parse_amount("storage", spec.capacity.get("storage", 0)),
        access_modes=spec.access_modes,
        volume_mode=spec.volume_mode,
        attributes_class=spec.volume_attributes_class_name,
        nodes=NodeRules.of(spec.node_affinity.required),
        attachable=csi or migrated_volume(obj.get("spec", {})),
    )


def parse_storage_class(obj: Json) -> StorageClass:
    meta, body = read_metadata(obj), read(obj, _StorageClass)
    terms = tuple(
        NodeSelectorTerm(
            tuple(
                Requirement(each.key, "In", each.values or frozenset())
                for each in term.match_label_expressions
            )
        )
        for term in body.allowed_topologies
    )
    return StorageClass(
        *meta.identity(namespaced=False),
        body.provisioner,
        body.volume_binding_mode == "WaitForFirstConsumer",
        NodeRules(terms=terms) if terms else ANY_NODE,
    )


def parse_csi_node(obj: Json) -> CSINode:
    meta, spec = read_metadata(obj), read(obj.get("spec", {}), _CSINodeSpec)
    limits = {
        driver.name: driver.allocatable.count
        for driver in spec.drivers or ()
        if driver.allocatable.count is not None
    }
    return CSINode(
        *meta.identity(namespaced=False),
        limits,
        frozenset(each.name for each in spec.drivers or ()),
    )


def parse_csi_driver(obj: Json) -> CSIDriver:
    meta, spec = read_metadata(obj), read(obj.get("spec", {}), _CSIDriverSpec)
    return CSIDriver(
        *meta.identity(namespaced=False),
        spec.storage_capacity,
        spec.prevent_pod_scheduling_if_missing,
    )


def parse_storage_capacity(obj: Json) -> StorageCapacity:
    meta, body = read_metadata(obj), read(obj, _StorageCapacity)
    largest = body.capacity if body.maximum_volume_size is None else body.maximum_volume_size
    return StorageCapacity(
        *meta.identity(),
        body.storage_class_name,
        to_selector(body.node_topology),
        None if largest is None else parse_amount("storage", largest),
        parse_amount("storage", body.capacity or 0),
    )


def parse_volume_attachment(obj: Json) -> VolumeAttachment:
    meta, spec = read_metadata(obj), read(obj.get("spec", {}), _AttachmentSpec)
    return VolumeAttachment(
        *meta.identity(namespaced=False),
        spec.node_name,
        spec.attacher,
        spec.source.persistent_volume_name,
    )
