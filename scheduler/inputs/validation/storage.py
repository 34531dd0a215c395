"""Volumes, claims and what CSI drivers publish."""

from scheduler.inputs.validation.checks import (
    Check,
    boolean,
    integer,
    list_of,
    one_of,
    record,
    string,
)
from scheduler.inputs.validation.fields import (
    label_key,
    label_selector,
    label_value,
    quantities,
    quantity,
    template_metadata,
)
from scheduler.inputs.validation.placement import node_selector


def _disk(**identity: Check) -> Check:
    return record({**identity, "readOnly": boolean}, required=tuple(identity), unread="fsType")


DISKS = {
    "awsElasticBlockStore": _disk(volumeID=string),
    "azureDisk": _disk(diskURI=string),
    "cinder": _disk(volumeID=string),
    "gcePersistentDisk": _disk(pdName=string),
    "iscsi": _disk(iqn=string),
    "portworxVolume": _disk(volumeID=string),
    "rbd": _disk(image=string, monitors=list_of(string)),
}
_SHARED: dict[str, Check] = {
    "accessModes": list_of(
        one_of("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
    ),
    "storageClassName": string,
    "volumeAttributesClassName": string,
    "volumeMode": one_of("Filesystem", "Block"),
}
_status = record({"phase": string}, unread="")
_claim_spec = record(
    {
        **_SHARED,
        "resources": record({"requests": quantities, "limits": quantities}),
        "selector": label_selector,
        "volumeName": string,
    },
    unread="dataSource dataSourceRef",
)
claim_template = record(
    {"metadata": template_metadata, "spec": _claim_spec},
    required=("spec",),
    unread="apiVersion kind status",
)
_volume_spec = record(
    {
        **_SHARED,
        **DISKS,
        "capacity": quantities,
        "claimRef": record(dict.fromkeys(("namespace", "name", "uid"), string), unread=""),
        "csi": _disk(driver=string, volumeHandle=string),
        "nodeAffinity": record({"required": node_selector(label_value)}, required=("required",)),
    },
    unread="hostPath local mountOptions nfs persistentVolumeReclaimPolicy",
)
_topology_term = record(
    {
        "matchLabelExpressions": list_of(
            record({"key": label_key, "values": list_of(string)}, required=("key", "values"))
        )
    },
    hints={"matchExpressions": "Here it is called `matchLabelExpressions`."},
)
_csi_node_driver = record(
    {"name": string, "allocatable": record({"count": integer(0)})},
    required=("name",),
    unread="nodeID topologyKeys",
)
_attachment_spec = record(
    {
        "attacher": string,
        "nodeName": string,
        "source": record({"persistentVolumeName": string}, unread="inlineVolumeSpec"),
    },
    required=("attacher", "nodeName"),
)

FIELDS: dict[str, dict[str, Check]] = {
    "PersistentVolumeClaim": {"spec": _claim_spec, "status": _status},
    "PersistentVolume": {"spec": _volume_spec, "status": _status},
    "StorageClass": {
        "provisioner": string,
        "volumeBindingMode": one_of("Immediate", "WaitForFirstConsumer"),
        "allowedTopologies": list_of(_topology_term),
    },
    "CSINode": {"spec": record({"drivers": list_of(_csi_node_driver)})},
    "CSIDriver": {
        "spec": record(
            dict.fromkeys(
                ("attachRequired", "storageCapacity", "preventPodSchedulingIfMissing"), boolean
            ),
            unread="",
        )
    },
    "CSIStorageCapacity": {
        "storageClassName": string,
        "nodeTopology": label_selector,
        "capacity": quantity,
        "maximumVolumeSize": quantity,
    },
    "VolumeAttachment": {"spec": _attachment_spec},
}
