import pytest

from scheduler.simulation.simulator import Simulator
from tests.cli.objects import NODES, annotated, asks, claim, running, storage_class, volume
from tests.inputs.manifests import HOST, apart, dumped, node, selecting, thing

INDEX = "apps.kubernetes.io/pod-index"
TRIED = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no"}


def stuck(name, owner=None, *, since="2020-01-02", namespace="default", tried=True, **spec):
    body = running(name, None, owner=owner, **spec)
    body["metadata"] |= {"namespace": namespace, "creationTimestamp": f"{since}T00:00:00Z"}
    body["metadata"]["uid"] = f"{namespace}/{name}"
    return body | {"status": {"phase": "Pending", "conditions": [TRIED] if tried else []}}


def replicas(name, count, kind="Deployment", **spec):
    return [stuck(f"{name}-{number}", f"{kind}/{name}", **spec) for number in range(count)]


def using(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def causes(found):
    return [(each["kind"], len(each["pods"])) for each in found["causes"]]


@pytest.fixture
def assessed(monkeypatch):
    """The pods that the engine is asked about."""
    names, assess = [], Simulator.assess

    def recording(self, pod, without=()):
        names.append(pod.name)
        return assess(self, pod, without)

    monkeypatch.setattr(Simulator, "assess", recording)
    return names


def test_pods_are_grouped_by_cause_the_largest_first(answer, advise):
    objects = [
        *NODES,
        running("fine", "a1"),
        stuck("gated", schedulingGates=[{"name": "example.com/quota"}]),
        *replicas("ssd", 2, nodeSelector={"disk": "ssd"}),
        *replicas("big", 3, containers=asks(cpu=5)),
        stuck("bigger", namespace="other", since="2020-01-01", containers=asks(cpu=9)),
    ]
    found = answer("pending", objects)
    assert (found["exit"], found["pending"]) == (1, 7)
    assert causes(found) == [("resource", 4), ("node-affinity", 2), ("gated", 1)]
    cpu, selector, gated = found["causes"]
    assert cpu["pods"] == ["other/bigger", "default/big-0", "default/big-1", "default/big-2"]
    assert cpu["workloads"] == ["Deployment default/big", "Pod other/bigger"]
    assert cpu["oldestAgeSeconds"] - selector["oldestAgeSeconds"] == 86400
    assert cpu["example"] == "default/big-0"
    assert "cpu request from 5 to 4" in cpu["fix"]
    assert "disk=ssd" in selector["fix"]
    assert "example.com/quota" in gated["summary"]
    text = advise("pending", objects).stdout
    assert text.startswith("7 pods are stuck, for 3 reasons.\n\n4 pods: Insufficient cpu\n")


def test_different_selectors_are_different_causes(answer):
    pods = [stuck(disk, nodeSelector={"disk": disk}) for disk in ("ssd", "nvme")]
    assert causes(answer("pending", NODES + pods)) == [("node-affinity", 1)] * 2


def test_a_namespace_narrows_it_and_nothing_stuck_is_exit_0(answer, advise):
    done = stuck("done") | {"status": {"phase": "Failed"}}
    leaving = stuck("leaving")
    leaving["metadata"]["deletionTimestamp"] = "2020-01-03T00:00:00Z"
    objects = [*NODES, done, leaving, stuck("big", namespace="other", containers=asks(cpu=9))]
    found = answer("pending", "-n", "default", objects)
    assert (found["exit"], found["causes"]) == (0, [])
    assert answer("pending", "-n", "other", objects)["exit"] == 1
    assert "there is no namespace othr" in advise("pending", "-n", "othr", objects).stderr


def test_a_pod_that_would_fit_is_grouped_under_its_scheduler(answer):
    typo = replicas("typo", 3, tried=False, schedulerName="py-schedular")
    found = answer("pending", [*NODES, *typo, *replicas("new", 2, tried=False), stuck("late")])
    assert [(each["kind"], each["schedulerName"]) for each in found["causes"]] == [
        ("unanswered", "py-schedular"),
        ("unanswered", "default-scheduler"),
        ("fits-now", "default-scheduler"),
    ]
    assert "Did you mean py-scheduler?" in found["causes"][0]["details"][0]


def test_a_statefulsets_missing_claims_are_one_cause(answer):
    pods = [stuck(f"db-{n}", "StatefulSet/db", volumes=using(f"data-db-{n}")) for n in range(3)]
    found = answer("pending", [*NODES, *pods, stuck("other", volumes=using("logs"))])
    assert causes(found) == [("missing-claim", 3), ("missing-claim", 1)]
    assert '"logs" not found' in found["causes"][1]["summary"]


def test_replicas_whose_volumes_differ_are_told_apart(answer):
    objects = [*NODES, storage_class("WaitForFirstConsumer")]
    for number, zone in enumerate("azza"):
        bound = claim(f"data-db-{number}")
        bound["spec"]["volumeName"] = f"v{number}"
        pod = stuck(f"db-{number}", "StatefulSet/db", volumes=using(f"data-db-{number}"))
        objects += bound, volume(f"v{number}", zone), pod
    assert [(each["kind"], each["pods"]) for each in answer("pending", objects)["causes"]] == [
        ("fits-now", ["default/db-0", "default/db-3"]),
        ("volume-elsewhere", ["default/db-1", "default/db-2"]),
    ]


def test_a_waiting_group_is_a_cause(answer):
    def members(name, count, size, cpu):
        annotations = annotated(group=name, group_size=str(size))
        return replicas(name, count, annotations=annotations, containers=asks(cpu=cpu))

    groups = [*members("large", 4, 4, 3), *members("ready", 3, 3, 3), *members("short", 2, 5, 1)]
    found = answer("pending", NODES + groups)
    assert causes(found) == [("group", 4), ("fits-now", 3), ("group", 2)]
    assert "does not hold all 4" in found["causes"][0]["summary"]
    assert "2 of 5 members exist" in found["causes"][2]["summary"]


def test_a_nominee_waits_for_its_victims(answer):
    victim = running("victim", "n1", containers=asks(cpu=4))
    victim["metadata"]["deletionTimestamp"] = "2020-01-03T00:00:00Z"
    disruption = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    victim["status"] = {"conditions": [disruption]}
    nominee = stuck("nominee", priority=9, containers=asks(cpu=4))
    nominee["status"]["nominatedNodeName"] = "n1"
    assert causes(answer("pending", [node("n1"), victim, nominee])) == [("preempting", 1)]


def test_pods_with_the_same_rules_are_judged_once(answer, assessed, monkeypatch):
    # Counting the pods that a fix frees places each of them, up to this limit.
    monkeypatch.setattr("scheduler.advice.explain.edits.MOST_COUNTED", 1)

    def questions(count):
        pods = [
            *replicas("web", count, containers=asks(cpu=5)),
            *replicas("db", count, "StatefulSet", nodeSelector={"disk": "ssd"}),
        ]
        for number, each in enumerate(pods[count:]):
            each["metadata"]["labels"][INDEX] = str(number)
        assessed.clear()
        assert answer("pending", NODES + pods)["pending"] == 2 * count
        return len(assessed)

    assert questions(40) == questions(1) > 0


def test_a_replicas_own_label_counts_where_a_selector_reads_it(answer):
    pods = replicas("db", 2, "StatefulSet")
    for number, each in enumerate(pods):
        each["metadata"]["labels"][INDEX] = str(number)
    guard = running("guard", "n1", affinity=apart(selecting(key=HOST, **{INDEX: "1"})))
    found = answer("pending", [node("n1"), guard, *pods])
    assert [(each["kind"], each["pods"]) for each in found["causes"]] == [
        ("fits-now", ["default/db-0"]),
        ("existing-anti-affinity", ["default/db-1"]),
    ]


def test_an_empty_namespace_is_no_mistake(answer):
    objects = [*NODES, dumped(thing("Namespace", "quiet"))]
    assert answer("pending", "-n", "quiet", objects)["exit"] == 0
