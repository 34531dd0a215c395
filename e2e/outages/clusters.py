"""Random small clusters whose fate does not depend on how a scheduler breaks ties.

A tight cluster has pods of one size and no rules, so only their number matters. A roomy one has
rules, but its workloads never compete for room.
"""

from random import Random
from typing import NamedTuple

from e2e.support import objects
from scheduler.model.selectors import HOSTNAME, ZONE

CRASHES = "crashes"
"""The label of pods that run and never become ready."""
DRIVER = "disks.example.com"
UNREACHABLE = "node.kubernetes.io/unreachable"
_BOUNDS = (
    *({"maxUnavailable": each} for each in (0, 1, 1, 1, 2, "50%", "100%")),
    *({"minAvailable": each} for each in (0, 1, 1, 2, "50%")),
)


class Case(NamedTuple):
    nodes: list
    objects: list
    candidates: list
    """The sets of nodes that may be lost: each node, and each zone."""
    racy: set
    """The workloads whose number of replicas in the end depends on the order of evictions."""


def random_case(seed):
    rng = Random(seed)
    is_tight = rng.random() < 0.25
    zones = {zone: [f"{zone}{n}" for n in range(rng.randint(1, 2))] for zone in "abc"}
    managed = {"annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}}
    nodes = [
        objects.node(name, zone=zone, cpu=2 if is_tight else 32, metadata=managed)
        for zone, names in zones.items()
        for name in names
    ]
    made, racy, room = [], set(), 2 * len(nodes)
    for name in ("w0", "w1", "w2")[: rng.randint(1, 3)]:
        replicas = min(rng.randint(1, 4), room) if is_tight else rng.randint(1, 3)
        room -= replicas
        if replicas:
            feature = None if is_tight else rng.choice(_FEATURES)
            made += _workload(rng, name, replicas, feature)
            racy |= {name} if is_tight or feature in ("spread", "honouring spread") else set()
    if rng.random() < 0.3:
        daemons = objects.deployment("agent", 1, schedulerName="default-scheduler")
        del daemons["spec"]["replicas"]
        made.append(daemons | {"kind": "DaemonSet"})
    single = [[name] for names in zones.values() for name in names]
    return Case(nodes, made, [*zones.values(), *single], racy)


_FEATURES = (
    *(None, "spread", "honouring spread", "apart by host", "apart by zone", "one zone"),
    *("tolerates for ever", "crashes", "emptyDir", "volume"),
)


def _workload(rng, name, replicas, feature):
    kind = rng.choice(["Deployment"] * 5 + ["StatefulSet"] * 2 + ["Job", "Pod"])
    spec = {"cpu": 1, "schedulerName": "default-scheduler", **_spec_with(feature, name)}
    labels = {"app": name} | ({CRASHES: "yes"} if feature == "crashes" else {})
    if feature == "volume":
        replicas = 1
    elif feature in ("spread", "honouring spread"):
        replicas += 3
    built = objects.deployment(name, replicas, **spec) | {"kind": kind}
    template = built["spec"]["template"]
    template["metadata"]["labels"] = labels
    if kind == "Pod":
        built = objects.pod(name, labels=labels, **spec)
    elif kind == "StatefulSet":
        policy = "Parallel" if feature == "crashes" or rng.random() < 0.5 else "OrderedReady"
        built["spec"] |= {"serviceName": name, "podManagementPolicy": policy}
    elif kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
        # With this policy, evictions do not count towards the Job's backoffLimit.
        ignored = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
        built["apiVersion"] = "batch/v1"
        built["spec"] = {"parallelism": replicas, "template": template}
        built["spec"]["podFailurePolicy"] = {"rules": [ignored]}
    budgets = [
        _budget(rng, f"{name}-{n}", name) for n in range(rng.choice([0, 0, 1, 1, 1, 1, 1, 2]))
    ]
    return [*(_volume(name) if feature == "volume" else ()), built, *budgets]


def _spec_with(feature, name):
    honouring = [each | {"nodeTaintsPolicy": "Honor"} for each in objects.spread(name)]
    for_ever = {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute"}
    return {
        "spread": {"topologySpreadConstraints": objects.spread(name)},
        "honouring spread": {"topologySpreadConstraints": honouring},
        "apart by host": {"affinity": objects.anti_affinity(name, HOSTNAME)},
        "apart by zone": {"affinity": objects.anti_affinity(name, ZONE)},
        "one zone": {"nodeSelector": {ZONE: "a"}},
        "tolerates for ever": {"tolerations": [for_ever]},
        "emptyDir": {"volumes": [{"name": "scratch", "emptyDir": {}}]},
        "volume": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]},
    }.get(feature, {})


def _budget(rng, name, app):
    spec = {"selector": {"matchLabels": {"app": app}}, **rng.choice(_BOUNDS)}
    if rng.random() < 0.3:
        spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
    return _object("policy/v1", "PodDisruptionBudget", name, spec)


def _volume(name):
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = {"capacity": {"storage": "1Gi"}, "csi": {"driver": DRIVER, "volumeHandle": name}}
    claim = {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": name}
    return [
        _object("v1", "PersistentVolume", name, shared | volume),
        _object("v1", "PersistentVolumeClaim", name, shared | claim),
    ]


def _object(api_version, kind, name, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}
