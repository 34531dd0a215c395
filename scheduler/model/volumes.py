"""The volumes of a pod that bear on where it can run."""

from itertools import chain
from typing import Any, NamedTuple

from scheduler.model.wire import Json, Record


class _InTreePlugin(NamedTuple):
    provisioner: str
    csi_driver: str
    id_field: str


# The key is the field that names the source in a pod's volume or in a PersistentVolume.
_MIGRATED_TO_CSI = {
    "awsElasticBlockStore": _InTreePlugin("kubernetes.io/aws-ebs", "ebs.csi.aws.com", "volumeID"),
    "azureDisk": _InTreePlugin("kubernetes.io/azure-disk", "disk.csi.azure.com", "diskURI"),
    "cinder": _InTreePlugin("kubernetes.io/cinder", "cinder.csi.openstack.org", "volumeID"),
    "gcePersistentDisk": _InTreePlugin("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "pdName"),
    "portworxVolume": _InTreePlugin(
        "kubernetes.io/portworx-volume", "pxd.portworx.com", "volumeID"
    ),
}
_CSI_DRIVERS = {plugin.provisioner: plugin.csi_driver for plugin in _MIGRATED_TO_CSI.values()}

SOURCES = frozenset({"persistentVolumeClaim", "ephemeral", "iscsi", "rbd", *_MIGRATED_TO_CSI})
"""The volume sources that involve the cluster's storage."""
READ_SOURCES = SOURCES | {"image"}


class Attachable(Record, frozen=True):
    """A volume that counts against its CSI driver's limit on a node."""

    driver: str
    handle: str


class ClaimUse(Record, frozen=True):
    name: str
    ephemeral: bool = False

    def role(self, pod_name: str) -> str:
        """The claim's name without the pod's, which is the same for every replica."""
        return self.name.removesuffix(f"-{pod_name}").removeprefix(f"{pod_name}-")


class Disk(Record, frozen=True):
    """An inline disk. Two pods of one node may share it only if neither writes."""

    name: str
    writable: bool


class Volumes(Record, frozen=True):
    claims: tuple[ClaimUse, ...] = ()
    disks: tuple[Disk, ...] = ()
    attachables: tuple[Attachable, ...] = ()
    images: tuple[str, ...] = ()


NO_VOLUMES = Volumes()


def csi_driver_of(provisioner: str) -> str:
    return _CSI_DRIVERS.get(provisioner, provisioner)


def migrated_volume(source: Json) -> Attachable | None:
    """The CSI volume that stands behind an in-tree source."""
    for field in _MIGRATED_TO_CSI.keys() & source.keys():
        plugin = _MIGRATED_TO_CSI[field]
        return Attachable(plugin.csi_driver, str(source[field].get(plugin.id_field)))
    return None


def parse_volumes(pod_name: str, volumes: list[dict[str, Any]]) -> tuple[Volumes, str | None]:
    """The volumes that are readable, and the fault in one that is not."""
    relevant = [volume for volume in volumes if not READ_SOURCES.isdisjoint(volume)]
    if not relevant:
        return NO_VOLUMES, None
    parts, unreadable = [], None
    for volume in relevant:
        try:
            parts.append(
                (_claim(pod_name, volume), _disks(volume), migrated_volume(volume), _image(volume))
            )
        except (AttributeError, KeyError, TypeError) as error:
            unreadable = f"a volume is incomplete: {error}"
    if not parts:
        return NO_VOLUMES, unreadable
    claims, disks, attachables, images = zip(*parts, strict=True)
    return Volumes(
        tuple(dict.fromkeys(filter(None, claims))),
        tuple(chain.from_iterable(disks)),
        tuple(filter(None, attachables)),
        tuple(filter(None, images)),
    ), unreadable


def _image(volume: Json) -> str | None:
    return str(volume["image"].get("reference", "")) if "image" in volume else None


def _claim(pod_name: str, volume: Json) -> ClaimUse | None:
    if "ephemeral" in volume:
        return ClaimUse(f"{pod_name}-{volume['name']}", ephemeral=True)
    if "persistentVolumeClaim" in volume:
        return ClaimUse(str(volume["persistentVolumeClaim"]["claimName"]))
    return None


def _disks(volume: Json) -> list[Disk]:
    if source := volume.get("awsElasticBlockStore"):
        # EBS cannot be shared even for reading.
        return [Disk(f"EBS volume {source['volumeID']}", writable=True)]
    if source := volume.get("gcePersistentDisk"):
        names = [f"GCE disk {source['pdName']}"]
    elif source := volume.get("iscsi"):
        names = [f"iSCSI target {source['iqn']}"]
    elif source := volume.get("rbd"):
        image = f"{source.get('pool', 'rbd')}/{source['image']}"
        names = [f"RBD image {image} at {monitor}" for monitor in source["monitors"]]
    else:
        return []
    return [Disk(name, writable=not source.get("readOnly")) for name in names]
