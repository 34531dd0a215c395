import pytest

from scheduler.inputs.errors import InputError
from scheduler.model.pod import parse_pod
from scheduler.model.storage import parse_claim, parse_volume
from tests.inputs import manifests as m
from tests.inputs.admitted import CLASSES, LIMIT_RANGE, PODS, REFUSED, sized
from tests.inputs.inputs import read_objects


@pytest.fixture
def world_of(tmp_path):
    def load(*objects):
        return read_objects([m.save(tmp_path, m.node("n1"), *objects)])

    return load


def pods_of(world):
    return {obj["metadata"]["name"]: parse_pod(obj) for obj in world.bodies("Pod")}


@pytest.fixture
def pods(world_of):
    return pods_of(world_of(*CLASSES, *PODS))


def test_limits_become_missing_requests(pods):
    assert pods["limited"].request.amounts == {"cpu": 2000, "memory": 2**30, "pods": 1}


def test_pod_level_requests_come_from_the_containers_or_else_the_limit(pods):
    assert pods["pod-level"].request.amounts == {"cpu": 500, "memory": 2**30, "pods": 1}


def test_the_hosts_network_makes_host_ports(pods):
    assert [str(port) for port in pods["on-host"].request.host_ports] == ["53/TCP"]


def test_priority_comes_from_the_class(pods):
    got = [
        (pods[name].priority, pods[name].may_preempt) for name in ("plain", "polite", "critical")
    ]
    assert got == [(10, True), (50, False), (2_000_001_000, True)]


def test_default_tolerations_are_added_unless_covered(pods):
    counts = [len(pods[name].rules.tolerations) for name in ("plain", "patient", "tolerant")]
    assert counts == [2, 2, 1]


def test_a_runtime_class_adds_overhead_selector_and_tolerations(pods):
    boxed = pods["boxed"]
    assert boxed.request.amounts["cpu"] == 250
    assert str(boxed.rules.nodes.selector) == "disk=ssd, runtime=box"
    assert boxed.rules.tolerations[-1].key == "sandboxed"


def test_label_keys_are_merged_into_selectors(pods):
    rules = pods["keyed"].rules
    selectors = [str(each.selector) for each in (*rules.pod_terms, *rules.spread)]
    assert selectors == ["app=keyed", "app NotIn (keyed)", "app=keyed"]


def test_a_limit_range_fills_new_pods_of_its_namespace_only(world_of):
    own = m.pod("own", containers=[sized(limits={"cpu": 1})])
    elsewhere = m.pod("elsewhere", metadata={"namespace": "other"})
    pods = pods_of(world_of(LIMIT_RANGE, m.pod("new"), own, elsewhere, m.dumped(m.pod("old"))))
    assert {name: pod.request.amounts.get("cpu") for name, pod in pods.items()} == {
        "new": 2000,
        "own": 1000,
        "elsewhere": None,
        "old": None,
    }
    assert pods["new"].request.amounts["memory"] == 64 * 2**20


def test_admitting_a_pod_again_changes_nothing(world_of):
    once = list(world_of(*CLASSES, LIMIT_RANGE, *PODS).bodies("Pod"))
    assert list(world_of(*CLASSES, LIMIT_RANGE, *once).bodies("Pod")) == once


@pytest.mark.parametrize("message", REFUSED)
def test_a_pod_that_admission_refuses_is_bad_input(world_of, message):
    with pytest.raises(InputError, match=rf"input\.json:\d+: Pod default/web: spec\..*{message}"):
        world_of(*CLASSES, LIMIT_RANGE, REFUSED[message])


def test_a_refused_replica_is_blamed_on_its_template(world_of):
    world = world_of(m.workload(priorityClassName="gone"))
    deployment = world.get("Deployment", "default", "web")
    replica = {"metadata": {"name": "web-0"}, "spec": deployment.body["spec"]["template"]["spec"]}
    with pytest.raises(InputError, match=r"web: spec\.template\.spec\.priorityClassName: there"):
        world.create_pod(replica, deployment)


def test_dumped_pods_tell_what_an_absent_priority_class_is_worth(world_of):
    old = m.dumped(m.pod("old", priorityClassName="high", priority=9, preemptionPolicy="Never"))
    assert pods_of(world_of(old, m.pod("new", priorityClassName="high")))["new"].priority == 9


def test_nodes_and_namespaces_are_completed(world_of):
    world = world_of(m.pod(metadata={"namespace": "shop"}))
    assert world.get("Node", "", "n1").body["status"]["allocatable"]["pods"] == 110
    labels = world.get("Namespace", "", "shop").body["metadata"]["labels"]
    assert labels == {"kubernetes.io/metadata.name": "shop"}


def test_uids_are_stable_and_distinct_even_for_a_copied_dump(world_of):
    objects = [m.pod("a"), m.pod("b"), m.dumped(m.pod("c"), "u"), m.dumped(m.pod("d"), "u")]
    first, second = ([pod.uid for pod in pods_of(world_of(*objects)).values()] for _ in range(2))
    assert first == second
    assert len(set(first)) == 4


def test_claims_get_the_default_class_and_bind_to_the_volume_they_name(world_of):
    marked = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    world = world_of(
        m.thing("StorageClass", "fast", "storage.k8s.io/v1", metadata=marked),
        m.thing("PersistentVolume", "v", spec={}),
        m.thing("PersistentVolumeClaim", "plain", spec={}),
        m.thing("PersistentVolumeClaim", "named", spec={"storageClassName": "", "volumeName": "v"}),
    )
    claims = map(parse_claim, world.bodies("PersistentVolumeClaim"))
    assert [(each.storage_class, each.bound) for each in claims] == [("fast", False), ("", True)]
    assert parse_volume(next(world.bodies("PersistentVolume"))).available


def test_a_written_workload_replaces_the_dumped_one_and_keeps_its_count(world_of):
    world = world_of(m.workload(nodeName="new"), m.dumped(m.workload(outer={"replicas": 7})))
    [manifest] = world.manifests("Deployment")
    spec = manifest.body["spec"]
    assert (spec["replicas"], spec["template"]["spec"]["nodeName"]) == (7, "new")
    assert manifest.body["metadata"]["uid"] == "uid-web"
    assert "nodeName" not in world.replaced[manifest].body["spec"]["template"]["spec"]
    assert world.notes == []


def test_an_object_written_twice_is_noted(world_of):
    world = world_of(m.pod(nodeName="n1"), m.pod())
    assert pods_of(world)["web"].node_name == ""
    [note] = world.notes
    assert "Pod default/web replaces the one at" in note


def test_all_mistakes_are_reported_together(world_of):
    with pytest.raises(InputError, match="has 25 mistakes") as caught:
        world_of(*(m.pod(f"p{index}", priority="high") for index in range(25)))
    assert "Pod default/p0: spec.priority: must be an integer" in caught.value.args[1]
    assert caught.value.args[-1] == "  and 5 more"


def test_files_without_nodes_say_why_a_cluster_is_needed(tmp_path):
    (tmp_path / "kubeconfig").touch()
    with pytest.raises(InputError, match="the files hold no Nodes"):
        read_objects([m.save(tmp_path, m.pod())], kubeconfig=tmp_path / "kubeconfig")
