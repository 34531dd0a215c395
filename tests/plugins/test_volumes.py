import pytest

from scheduler.model.selectors import ZONE
from scheduler.model.storage import SELECTED_NODE
from scheduler.plugins.interface import ReservationLostError
from scheduler.plugins.volume_binding import volumes_ready
from tests.builders import TERMINATING, World, claim, mounts, node, obj, pod, storage_class, volume
from tests.plugins.attachments import attachable, limit

CLUSTER = [
    node("a", "one"),
    node("b", "two"),
    storage_class(),
    storage_class("csi", "disk.example"),
]
SUBJECT = pod(volumes=mounts("data"))
DYNAMIC = claim("data", "csi")
NO_VOLUME = "2 node(s) didn't find available persistent volumes to bind"
IN_ZONE_TWO = [{"matchLabelExpressions": [{"key": ZONE, "values": ["two"]}]}]
REPORTS_CAPACITY = obj("CSIDriver", "disk.example", spec={"storageCapacity": True})


def capacity(zone, **sizes):
    topology = {"matchLabels": {ZONE: zone}}
    return obj("CSIStorageCapacity", zone, storageClassName="csi", nodeTopology=topology, **sizes)


def attachment(volume_name, on):
    source = {"persistentVolumeName": volume_name}
    spec = {"attacher": "disk.example", "nodeName": on, "source": source}
    return obj("VolumeAttachment", volume_name, spec=spec)


# The feasible nodes, or why there is none.
CASES = {
    "a missing claim": ([], 'persistentvolumeclaim "data" not found'),
    "a claim being deleted": (
        [claim("data", meta=TERMINATING)],
        'persistentvolumeclaim "data" is being deleted',
    ),
    "an unbound claim of no waiting class": (
        [claim("data", "absent")],
        "pod has unbound immediate PersistentVolumeClaims",
    ),
    "a bound claim without its volume": (
        [claim("data", volume="v")],
        'persistentvolume "v" not found',
    ),
    "a bound volume's node affinity": ([claim("data", volume="v"), volume("v", "b")], ["b"]),
    "a bound volume's zone label": (
        [claim("data", volume="v"), volume("v", meta={"labels": {ZONE: "one__three"}})],
        ["a"],
    ),
    "a static volume": ([claim("data"), volume("v", "b")], ["b"]),
    "one too small": ([claim("data", size="2Gi"), volume("v", "b")], NO_VOLUME),
    "one of another mode": ([claim("data"), volume("v", "b", volumeMode="Block")], NO_VOLUME),
    "one reserved for another claim": (
        [claim("data"), volume("v", "b", claimRef={"namespace": "default", "name": "other"})],
        NO_VOLUME,
    ),
    "one reserved for this claim is the only choice": (
        [
            claim("data"),
            volume("free", "a"),
            volume("v", "b", claimRef={"namespace": "default", "name": "data"}),
        ],
        ["b"],
    ),
    "provisioning": ([DYNAMIC], ["a", "b"]),
    "allowedTopologies": (
        [DYNAMIC, storage_class("csi", "disk.example", allowedTopologies=IN_ZONE_TWO)],
        ["b"],
    ),
    "a selected node": ([claim("data", "csi", meta={"annotations": {SELECTED_NODE: "a"}})], ["a"]),
    "no reported capacity": (
        [DYNAMIC, REPORTS_CAPACITY],
        "2 node(s) did not have enough free storage",
    ),
    "maximumVolumeSize before capacity": (
        [
            DYNAMIC,
            REPORTS_CAPACITY,
            capacity("one", capacity="9Gi", maximumVolumeSize="1Mi"),
            capacity("two", capacity="1Gi"),
        ],
        ["b"],
    ),
    "ReadWriteOncePod in use": (
        [
            claim("data", volume="v", accessModes=["ReadWriteOncePod"]),
            volume("v"),
            pod("old", "a", volumes=mounts("data")),
        ],
        "2 node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
        "already in-use by another pod",
    ),
    "the attach limit": (
        [DYNAMIC, limit("a", 1), *attachable("used"), pod("old", "a", volumes=mounts("used"))],
        ["b"],
    ),
    "a shared volume is attached once": (
        [limit("a", 1), *attachable("data"), pod("old", "a", volumes=mounts("data"))],
        ["a", "b"],
    ),
    "an attachment that outlives its pod": (
        [DYNAMIC, limit("a", 1), *attachable("used"), attachment("used", "a")],
        ["b"],
    ),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_filter(objects, expected):
    world = World(*CLUSTER, *objects)
    assert (world.feasible(SUBJECT) or world.filtered(SUBJECT).describe_reasons()) == expected


def test_an_ephemeral_volume_needs_a_claim_that_the_pod_owns():
    subject = pod(volumes=[{"name": "scratch", "ephemeral": {}}])
    world = World(*CLUSTER)
    assert "waiting for ephemeral volume controller" in world.filtered(subject).message
    world.apply(claim("subject-scratch", "csi"))
    assert "pod is not owner" in world.filtered(subject).message
    owner = {"uid": subject["metadata"]["uid"], "controller": True}
    world.apply(claim("subject-scratch", "csi", meta={"ownerReferences": [owner]}))
    assert world.feasible(subject) == ["a", "b"]


@pytest.mark.parametrize(
    ("source", "disk", "read_only", "feasible"),
    [
        ("gcePersistentDisk", {"pdName": "d"}, False, ["b"]),
        ("gcePersistentDisk", {"pdName": "d"}, True, ["a", "b"]),
        ("awsElasticBlockStore", {"volumeID": "d"}, True, ["b"]),
        ("iscsi", {"iqn": "d"}, False, ["b"]),
        ("rbd", {"monitors": ["m"], "image": "d"}, False, ["b"]),
    ],
)
def test_inline_disks(source, disk, read_only, feasible):
    volumes = [{"name": "disk", source: disk | {"readOnly": read_only}}]
    world = World(*CLUSTER, pod("old", "a", volumes=volumes))
    assert world.feasible(pod(volumes=volumes)) == feasible


def test_each_claim_gets_its_own_and_smallest_volume():
    claims = claim("large", size="2Gi"), claim("small")
    volumes = [volume(f"{size}Gi", "a", size=f"{size}Gi") for size in (9, 3, 2)]
    world = World(*CLUSTER, *claims, *volumes, volume("lone", "b", size="9Gi"))
    world.apply(pod(volumes=mounts("large", "small")))
    bindings = world.run()["subject"].reservations["VolumeBinding"].bindings
    assert {owner.name: each.name for each, owner in bindings} == {"small": "2Gi", "large": "3Gi"}


def test_a_chosen_volume_goes_to_no_other_pod_until_it_is_given_back():
    pods = [pod(name, volumes=mounts(name)) for name in "xy"]
    world = World(*CLUSTER, claim("x"), claim("y"), volume("v", "a"), *pods)
    assert world.place() == {"x": "a"}
    world.scheduler.forget("default/x", world.now)
    assert world.place() == {"y": "a"}


def test_a_pod_is_ready_once_its_claim_is_bound_and_fails_if_provisioning_does():
    world = World(*CLUSTER, DYNAMIC, SUBJECT)
    placed = world.run()["subject"]
    assert not volumes_ready(placed.reservations["VolumeBinding"], world.cluster)

    world.apply(claim("data", "csi", meta={"resourceVersion": "3"}))
    with pytest.raises(ReservationLostError, match="provisioning failed"):
        volumes_ready(placed.reservations["VolumeBinding"], world.cluster)

    world.apply(claim("data", "csi", volume="v"), volume("v", placed.node, "csi"))
    assert volumes_ready(placed.reservations["VolumeBinding"], world.cluster)
