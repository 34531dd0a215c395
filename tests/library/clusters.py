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


PACKING = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "profiles": [{"plugins": {"score": {"disabled": [{"name": "NodeResourcesFit"}]}}}],
}
QUESTIONS = {
    "explain huge": lambda cluster: cluster.explain("huge"),
    "explain default/urgent": lambda cluster: cluster.explain("default/urgent"),
    "explain astray --node a1": lambda cluster: cluster.explain("astray", nodes=["a1"]),
    "explain web": lambda cluster: cluster.explain("web"),
    "plan": lambda cluster: cluster.plan(),
    "plan --rollout": lambda cluster: cluster.plan(rollout=True),
    f"plan --without {ZONE}=b --without a1": lambda c: c.without(f"{ZONE}=b").without("a1").plan(),
    f"plan --without-each {ZONE}": lambda cluster: cluster.plan(without_each=ZONE),
    "plan --add-nodes node.json": lambda cluster: cluster.plan(add_nodes="node.json"),
    "plan --compare-config other.json": lambda cluster: cluster.plan(compare_config="other.json"),
    "plan --config other.json": lambda cluster: cluster.with_config(PACKING).plan(),
    "pending": lambda cluster: cluster.pending(),
    "capacity deploy/web": lambda cluster: cluster.capacity("deploy/web"),
    "lint": lambda cluster: cluster.lint(),
    "lint --fail-on info": lambda cluster: cluster.lint(fail_on="info"),
    "drift": lambda cluster: cluster.drift(),
}
