"""What we say that quotas and LimitRanges admit, held against the real API server."""

from e2e.support.waiting import wait_until
from scheduler.kube.errors import ApiError
from scheduler.sandbox.nodes import add_nodes
from tests.inputs.manifests import apart, node, pod, selecting, thing, workload
from tests.inputs.policies import cron_job, limit_range, quota, sized

SMALL = sized({"cpu": "100m"}, {"cpu": "200m"})
FOREIGN = {"matchExpressions": [{"scopeName": "CrossNamespacePodAffinity", "operator": "Exists"}]}
POLICIES = [
    quota({"requests.cpu": 2, "limits.cpu": 3, "requests.example.com/gpu": 1}, "compute"),
    quota({"pods": 1}, "batch", scopes=["Terminating"]),
    quota({"pods": 0}, "foreign", scopeSelector=FOREIGN),
    limit_range(min={"cpu": "50m"}, maxLimitRequestRatio={"cpu": 4}),
]
GPU = sized({"cpu": "100m"}, {"cpu": "100m", "example.com/gpu": 1})
SPECS = {
    "plain": {},
    "no-limit": {"containers": sized({"cpu": "100m"})},
    "tiny": {"containers": sized({"cpu": "10m"}, {"cpu": "20m"})},
    "bursty": {"containers": sized({"cpu": "100m"}, {"cpu": "401m"})},
    "first-job": {"activeDeadlineSeconds": 600},
    "second-job": {"activeDeadlineSeconds": 600},
    "foreign": {"affinity": apart(selecting(app="x", fields={"namespaces": ["other"]}))},
    "first-gpu": {"containers": GPU},
    "second-gpu": {"containers": GPU},
    "heavy-init": {"initContainers": sized({"cpu": "1701m"}, {"cpu": 2}, "init")},
    "last-room": {"containers": sized({"cpu": 1}, {"cpu": "2500m"})},
    "over-limits": {},
}


def test_plan_refuses_the_pods_that_the_server_refuses(api, answer):
    add_nodes(api, [node("a")])
    api.create_all(POLICIES)
    for each in POLICIES[:-1]:
        name = each["metadata"]["name"]
        wait_until(lambda name=name: api.get("ResourceQuota", name).get("status"), "the quota")
    pods = [pod(name, **{"containers": SMALL} | spec) for name, spec in SPECS.items()]
    ours = [each["created"] for each in answer("plan", objects=pods)["placements"]]

    assert ours == [is_created(api, each) for each in pods]
    assert sum(ours) == 4

    api.create_all([workload(containers=SMALL), cron_job("nightly", containers=SMALL)])
    for name in "deploy/web", "cronjob/nightly", "nightly":
        assert answer("explain", name)["refusal"]["by"] == "ResourceQuota compute"
    [refused] = answer("pending")["refused"]
    assert (refused["workload"], refused["missing"]) == (f"Deployment {api.namespace}/web", 1)


def test_plan_refuses_the_resource_claims_that_the_server_refuses(api, answer):
    add_nodes(api, [node("a")])
    api.create(quota({"gpu.deviceclass.resource.k8s.io/devices": 5}))
    wait_until(lambda: api.get("ResourceQuota", "cap").get("status", {}).get("used"), "the quota")
    gpu = {"deviceClassName": "gpu"}
    requests = {
        "all": {"exactly": gpu | {"allocationMode": "All"}},
        "one": {"exactly": gpu},
        "either": {"firstAvailable": [gpu | {"name": f"n{n}", "count": n} for n in (3, 2)]},
        "two": {"exactly": gpu | {"count": 2}},
        "last": {"exactly": gpu},
    }
    specs = {name: {"devices": {"requests": [{"name": "gpu"} | r]}} for name, r in requests.items()}
    claims = [
        thing("ResourceClaim", name, "resource.k8s.io/v1", spec=specs[name]) for name in specs
    ]
    notes = " ".join(answer("plan", objects=claims)["notes"])
    ours = [f"refuses the claim {api.namespace}/{name}:" not in notes for name in requests]
    assert ours == [is_created(api, each) for each in claims] == [False, True, True, False, True]


def is_created(api, body):
    try:
        return bool(api.create(body))
    except ApiError as error:
        if error.status != 403:
            raise
        return False
