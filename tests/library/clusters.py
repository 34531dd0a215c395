"""One cluster in which every question has something to find, and many ties to break."""

from scheduler.testing import deployment, node, pod
from tests.cli.objects import claim, running, storage_class, volume
from tests.inputs.manifests import ZONE, apart, dumped, selecting, thing

PRIORITY = thing("PriorityClass", "high", "scheduling.k8s.io/v1", value=100)
NODES = [node(f"{zone}{number}", zone=zone) for zone in "abc" for number in (1, 2)]
PLACED = [
    running(
        f"batch-{each['metadata']['name']}-{number}",
        each["metadata"]["name"],
        owner="Deployment/batch",
        containers=pod("any", cpu=1)["spec"]["containers"],
    )
    for each in NODES
    for number in range(3)
]
STORAGE = [
    storage_class("Immediate", "kubernetes.io/no-provisioner"),
    *(volume(f"disk-{zone}", zone) for zone in "bca"),
    claim("data"),
]
GANG = {"py-scheduler/group": "pair", "py-scheduler/group-size": "2"}
WAITING = [
    dumped(pod("huge", cpu=64)),
    pod("db", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
    pod("urgent", cpu=3, priorityClassName="high"),
    *(pod(f"member-{number}", cpu="500m", annotations=GANG) for number in (1, 2)),
]
DRIFTED = running("astray", "a1", nodeSelector={"disk": "ssd"})
CLUSTER = [PRIORITY, *NODES, *PLACED, *STORAGE, *WAITING, DRIFTED]

WEB = deployment("web", 4, cpu="250m", affinity=apart(selecting(key=ZONE, app="web")))
