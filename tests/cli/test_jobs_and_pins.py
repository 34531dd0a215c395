"""The verdict on queued Jobs, on Jobs that an eviction fails, and on pods that name their node."""

import pytest

from tests.cli.objects import asks, deployment, running
from tests.inputs.manifests import ZONE, dumped, node, pod, thing
from tests.inputs.operators import job_set, pytorch_job, replicated_job, template

ZONES = [node("a1", "a"), node("b1", "b")]
QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "team"}}
LOSSES = [
    (*how, "--as", lost_as)
    for how in (("--without", "a1"), ("--without-each", ZONE))
    for lost_as in ("down", "drained", "deleted")
]


def job(cpu=1, metadata=None, pod_spec=None, **spec):
    spec["template"] = template(cpu, restartPolicy="Never", **(pod_spec or {}))
    body = thing("Job", "train", "batch/v1", spec=spec)
    return body | {"metadata": body["metadata"] | (metadata or {})}


def cron_job(of):
    of = {"metadata": {"labels": of["metadata"].get("labels", {})}, "spec": of["spec"]}
    spec = {"schedule": "0 * * * *", "jobTemplate": of}
    return thing("CronJob", "hourly", "batch/v1", spec=spec)


def suspended(cpu, metadata):
    pods = template(cpu)
    return {
        "Job": job(cpu, metadata, suspend=True),
        "CronJob": cron_job(job(cpu, metadata, suspend=True)),
        "JobSet": job_set(replicated_job("a", pods), metadata=metadata, suspend=True),
        "PyTorchJob": pytorch_job(1, pods, metadata=metadata, runPolicy={"suspend": True}),
    }


@pytest.mark.parametrize("kind", suspended(1, {}))
@pytest.mark.parametrize(
    ("cpu", "metadata", "code"), [(1, QUEUED, 0), (99, QUEUED, 1), (99, {}, 0)]
)
def test_a_job_that_is_suspended_for_kueue_is_judged(kind, cpu, metadata, code, answer):
    found = answer("plan", ZONES, [suspended(cpu, metadata)[kind]])
    assert (found["exit"], bool(found["placements"])) == (code, bool(metadata))


def test_a_dumped_job_that_waits_in_its_queue_makes_no_pods(answer):
    assert answer("plan", [*ZONES, dumped(job(99, QUEUED, suspend=True))])["placements"] == []


def running_job(failed=0, **spec):
    body = dumped(job(**spec)) | {"status": {"failed": failed}}
    return [*ZONES, body, running("train-x", "a1", owner="Job/train")]


def on_disruption(action):
    return {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}


class TestBackoffLimit:
    @pytest.mark.parametrize("loss", LOSSES)
    @pytest.mark.parametrize(("limit", "code"), [(0, 1), (1, 0)])
    def test_the_loss_of_a_pod_may_fail_its_job(self, loss, limit, code, answer):
        found = answer("plan", running_job(backoffLimit=limit), *loss)
        assert (found["exit"], "backoffLimit" in str(found)) == (code, bool(code))

    @pytest.mark.parametrize(
        ("fields", "code"),
        [
            ({"failed": 5}, 0),
            ({"failed": 6}, 1),
            ({"backoffLimit": 0, "podFailurePolicy": on_disruption("Ignore")}, 0),
            ({"podFailurePolicy": on_disruption("FailJob")}, 1),
        ],
    )
    def test_earlier_failures_and_the_policy_count_in_a_snapshot_too(
        self, fields, code, advise, tmp_path
    ):
        path = tmp_path / "snapshot.json"
        path.write_text(advise("snapshot", running_job(**fields)).stdout)
        for source in running_job(**fields), f"--filename={path}":
            assert advise("plan", source, "--without=a1", "--as=drained").exit_code == code

    def test_no_budget_excuses_a_failed_job(self, answer):
        spec = {"selector": {"matchLabels": {"app": "train"}}, "minAvailable": 1}
        budget = thing("PodDisruptionBudget", "guard", "policy/v1", spec=spec)
        other = running("train-y", "b1", owner="Job/train")
        cluster = [*running_job(backoffLimit=0, parallelism=2), other, budget]
        assert answer("plan", cluster, "--without=a1", "--within-budget")["exit"] == 1


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("selector", "code"), [({}, 0), ({ZONE: "a"}, 1)])
def test_a_cron_job_must_run_on_the_nodes_that_remain(loss, selector, code, answer):
    hourly = cron_job(job(pod_spec={"nodeSelector": selector}))
    found = answer("plan", ZONES, [hourly], *loss)
    assert (found["exit"], "because it tolerates" in str(found)) == (code, False)


def test_a_hook_that_has_ended_is_not_hit_by_an_outage(answer):
    hook = job(metadata={"annotations": {"helm.sh/hook": "pre-install"}})
    assert answer("plan", ZONES, [hook], "--without-each", ZONE)["exit"] == 0


def test_a_pod_that_its_kubelet_fails_decides_without_each_too(answer):
    pinned = pod("big", nodeName="a1", containers=asks(cpu=99))
    found = answer("plan", ZONES, [pinned], "--without-each", ZONE)
    assert (found["exit"], "failed by its kubelet" in found["headline"]) == (1, True)


def test_a_drain_cannot_move_a_pod_whose_template_names_the_node(answer):
    web = [dumped(deployment("web", 1, nodeName="a1")), running("w", "a1", owner="Deployment/web")]
    found = answer("plan", [*ZONES, *web], "--without", "a1", "--as", "drained")
    assert [each["node"] for each in found["placements"]] == ["a1"]
    assert "would get 1 pod back" in " ".join(found["notes"])
