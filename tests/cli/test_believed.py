"""What the cluster already says is believed, and pods that cannot be created are not placed."""

import json

import pytest

from scheduler import load
from scheduler.inputs.api_server.pod_security import ENFORCE
from scheduler.inputs.failed_creates import without_free_text
from tests.cli.objects import annotated, asks, claim, deployment, running, volume
from tests.inputs.manifests import HOST, apart, container, dumped, node, selecting, thing, workload

DENIAL = 'admission webhook "images.example.com" denied the request'
WITH_A_SECRET = f'pods "web-" is forbidden: {DENIAL}: PASSWORD=hunter2 is not allowed'
NODES = [node("n1", cpu=4)]


def failing(kind="Deployment", replicas=2):
    condition = {"type": "ReplicaFailure", "status": "True", "message": WITH_A_SECRET}
    built = dumped(deployment("web", replicas, kind=kind))
    return built | {"status": {"conditions": [condition]}}


def event(uid="uid-web", time="2026-01-01T10:00:00Z"):
    fields = {"reason": "FailedCreate", "message": WITH_A_SECRET, "lastTimestamp": time}
    return thing("Event", "e", involvedObject={"uid": uid}, **fields)


def created(pod, time):
    return pod | {"metadata": pod["metadata"] | {"creationTimestamp": time}}


STATEFUL = dumped(deployment("web", 2, kind="StatefulSet"))
RECORDS = {"condition": [failing()], "event": [STATEFUL, event()]}


@pytest.mark.parametrize("objects", RECORDS.values(), ids=RECORDS)
def test_a_recorded_refusal_is_the_answer_also_in_a_snapshot(advise, objects, tmp_path):
    snapshot = advise("snapshot", [*NODES, *objects]).stdout
    assert "hunter2" not in snapshot
    for cluster in [*NODES, *objects], json.loads(snapshot):
        (path := tmp_path / "cluster.json").write_text(json.dumps(cluster))
        for command in ["explain", "web"], ["pending"], ["plan"]:
            result = advise(*command, "-f", path)
            assert (result.exit_code, DENIAL in result.stdout) == (1, True), command


@pytest.mark.parametrize(
    ("recorded", "pods", "code"),
    [
        (event(), ["09:00"], 1),
        (event(), ["11:00"], 0),
        (event(), ["09:00", "09:00"], 0),
        (event(uid="an-earlier-namesake"), [], 0),
    ],
)
def test_an_event_counts_only_while_it_may_still_hold(answer, recorded, pods, code):
    own = [
        created(running(f"web-{n}", "n1", owner="StatefulSet/web"), f"2026-01-01T{time}:00Z")
        for n, time in enumerate(pods)
    ]
    assert answer("pending", [*NODES, STATEFUL, recorded, *own])["exit"] == code


def test_a_refused_update_is_reported_though_no_replica_is_missing(answer):
    cluster = [*NODES, failing(replicas=1), running("web-x", "n1", owner="Deployment/web")]
    assert (
        answer("pending", cluster)["exit"] == answer("explain", "deploy/web", cluster)["exit"] == 1
    )


def test_a_refused_workload_cannot_replace_the_pods_of_a_lost_node(answer):
    pods = [running("web-x", "n2", owner="Deployment/web")]
    found = answer("plan", [*NODES, node("n2"), failing(replicas=1), *pods], "--without", "n2")
    assert found["exit"] == 1


def test_a_refused_workload_cannot_roll_out(answer):
    cluster = [*NODES, failing(replicas=1), running("web-x", "n1", owner="Deployment/web")]
    [rollout] = answer("plan", cluster, "--rollout")["rollouts"]
    assert (rollout["canStart"], DENIAL in rollout["reason"]) == (False, True)


def test_a_new_template_is_judged_afresh_with_a_note(answer):
    found = answer("plan", [*NODES, failing()], [deployment("web", 2)])
    assert found["exit"] == 0
    assert any(DENIAL in note for note in found["notes"])


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        (WITH_A_SECRET, DENIAL),
        (f"{DENIAL}: failed quota: hunter2: must specify cpu", DENIAL),
        (
            'Pod "a" is invalid: spec.containers[0].env[0].name: Invalid value: "hunter2"',
            "is invalid: spec.containers[0].env[0].name",
        ),
        ("hunter2", "its message is withheld"),
    ],
)
def test_a_snapshot_keeps_no_free_text(message, kept):
    assert without_free_text(message) == without_free_text(kept) == kept


# Injected containers.

MAIN, PROXY = asks(cpu=1)[0], container("proxy", resources={"requests": {"cpu": 1}})
INJECTED = {
    "container": {"containers": [MAIN, PROXY]},
    "sidecar": {"containers": [MAIN], "initContainers": [PROXY | {"restartPolicy": "Always"}]},
}


@pytest.mark.parametrize("spec", INJECTED.values(), ids=INJECTED)
def test_further_replicas_are_sized_like_the_running_ones(answer, spec):
    cluster = [*NODES, running("web-x", "n1", owner="Deployment/web", **spec)]
    cluster.append(dumped(deployment("web", 1, containers=[MAIN])))
    scaled = [deployment("web", 3, containers=[MAIN])]
    capacity, plan = answer("capacity", "web", cluster), answer("plan", cluster, scaled)
    explanation = answer("explain", "web", cluster, scaled)
    assert (capacity["more"], plan["exit"], explanation["exit"]) == (1, 1, 1)
    for found in capacity, plan, explanation:
        assert sum("template lacks: proxy" in note for note in found["notes"]) == 1


@pytest.mark.parametrize("old", [[MAIN, PROXY], [MAIN | {"name": "renamed"}]])
def test_a_container_that_the_files_remove_or_rename_was_not_injected(answer, old):
    cluster = [*NODES, running("web-x", "n1", owner="Deployment/web", containers=old)]
    cluster.append(dumped(deployment("web", 1, containers=old)))
    assert answer("plan", cluster, [deployment("web", 4, containers=[MAIN])])["exit"] == 0


# Annotations and plugins.


def capped(**spec):
    built = deployment("web", 2, affinity=apart(selecting(app="web")), **spec)
    built["spec"]["template"]["metadata"]["annotations"] = annotated(max_per_domain=f"{HOST}=2")
    return built


def test_an_annotation_counts_only_if_the_pod_s_scheduler_reads_it(answer):
    found = answer("plan", [*NODES, capped()])
    assert [each["node"] for each in found["placements"]] == ["n1", None]
    assert any("Set schedulerName: py-scheduler" in note for note in found["notes"])
    assert answer("explain", "web", [*NODES, capped()])["exit"] == 1
    assert answer("plan", [*NODES, capped(schedulerName="py-scheduler")])["exit"] == 0


def test_a_namespace_that_has_opted_in_gets_the_annotations(answer):
    namespace = thing("Namespace", "default", metadata={"labels": {"py-scheduler/opt-in": "true"}})
    assert answer("plan", [*NODES, namespace, capped()])["exit"] == 0


def test_a_plugin_judges_only_the_pods_of_its_profile():
    class Nowhere:
        def filter(self, pod, node):
            return "no"

    ours = deployment("ours", 1, schedulerName="py-scheduler")
    plan = load(*NODES, ours, deployment("theirs", 1), rules=[Nowhere()]).plan()
    assert [*plan.placements] == ["default/theirs-0"]
    assert "which ignores the plugin Nowhere" in plan.to_text()


# Pods that can never be created.

BASELINE = thing("Namespace", "default", metadata={"labels": {ENFORCE: "baseline"}})
LEAVING = dumped(
    thing("Namespace", "default", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
)


@pytest.mark.parametrize(
    ("cluster", "written", "ground", "words"),
    [
        (
            [BASELINE],
            workload(hostNetwork=True),
            "pod-security",
            "baseline level forbids hostNetwork",
        ),
        ([LEAVING], workload(), "namespace-terminating", "being deleted"),
        ([], workload("s" * 53, "StatefulSet"), "invalid", "controller-revision-hash"),
    ],
)
def test_a_pod_that_can_never_be_created(answer, cluster, written, ground, words):
    files = [*NODES, *cluster], [written]
    [placement] = answer("plan", *files)["placements"]
    assert (placement["created"], placement["refusal"]["ground"]) == (False, ground)
    assert words in placement["message"]
    assert answer("explain", written["metadata"]["name"], *files)["exit"] == 1
    assert "refused-pod" in [each["rule"] for each in answer("lint", *files)["findings"]]


def test_applying_a_namespace_again_does_not_stop_its_deletion(answer):
    assert (
        answer("plan", [*NODES, LEAVING], [thing("Namespace", "default"), workload()])["exit"] == 1
    )


def test_pod_security_does_not_judge_a_dumped_workload(answer):
    assert answer("plan", [*NODES, BASELINE, dumped(workload(hostNetwork=True))])["exit"] == 0


def test_a_snapshot_of_written_files_is_not_refused_for_what_it_drops(advise, answer, tmp_path):
    namespace = thing("Namespace", "default", metadata={"labels": {ENFORCE: "restricted"}})
    (path := tmp_path / "s.json").write_text(
        advise("snapshot", [*NODES, namespace, workload()]).stdout
    )
    assert answer("plan", "-f", path)["exit"] == 0


def test_a_written_claim_s_status_is_dropped_and_its_volume_bound(answer):
    written = claim("data") | {"status": {"phase": "Bound"}}
    written["spec"]["volumeName"] = "disk"
    user = workload(volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}])
    assert answer("plan", [node("n1", "a"), volume("disk", "a"), written, user])["exit"] == 0
