import pytest

from scheduler.cache.availability import KindState
from scheduler.engine.gangs.shapes import by_shape
from scheduler.model.gangs import COSCHEDULING, NATIVE, VOLCANO, WORKLOAD
from scheduler.model.kinds import KINDS
from scheduler.model.pod import parse_pod
from tests.builders import apart, near, node, obj, pod, term
from tests.engine.gangs.builders import Stage, gang, member, pod_group

INDEX = "batch.kubernetes.io/job-completion-index"


def native(size, **spec):
    policy = {"gang": {"minCount": size}} if size else {"basic": {}}
    return obj(NATIVE, "job", spec={"schedulingPolicy": policy} | spec)


def in_workload(index, replica="", **fields):
    reference = {"name": "job", "podGroup": "workers", "podGroupReplicaKey": replica}
    return pod(f"job-{index}", app="job", cpu=1, workloadRef=reference, **fields)


WORKERS = {"name": "workers", "policy": {"gang": {"minCount": 3}}}
APIS = {
    COSCHEDULING: (pod_group("job", 3), lambda index, **rest: member("job", index, **rest)),
    VOLCANO: (
        pod_group("job", 3, VOLCANO),
        lambda index, **rest: member("job", index, kind=VOLCANO, **rest),
    ),
    NATIVE: (
        native(3),
        lambda index, **rest: pod(
            f"job-{index}", app="job", cpu=1, schedulingGroup={"podGroupName": "job"}, **rest
        ),
    ),
    WORKLOAD: (obj(WORKLOAD, "job", spec={"podGroups": [WORKERS]}), in_workload),
}


@pytest.mark.parametrize("api", APIS)
def test_members_wait_for_their_group_for_each_other_and_for_room(api):
    group, make = APIS[api]
    stage = Stage(node("a", cpu=2), make(0), make(1)).settle()
    assert stage.told["job-0"].endswith("does not exist.")
    stage.apply(group)
    assert "2 of 3 members exist" in stage.settle().told["job-0"]
    stage.apply(make(2))
    assert "the cluster does not hold all 3; it holds 2" in stage.settle().told["job-0"]
    assert stage.bound() == {}
    stage.apply(node("b", cpu=1))
    assert len(stage.settle().bound()) == 3


@pytest.mark.parametrize("api", APIS)
def test_the_search_looks_past_the_best_node_for_the_first_member(api):
    group, make = APIS[api]
    members = (make(index, affinity=near(term("job"))) for index in range(3))
    nodes = node("roomy", "small", cpu=2), *(node(name, "large", cpu=1) for name in "abc")
    assert set(Stage(*nodes, group, *members).settle().bound().values()) == set("abc")


def test_a_member_is_a_lone_pod_if_its_kind_is_not_served():
    stage = Stage(node("a"), member("job", 0))
    stage.cluster.availability.set_state(COSCHEDULING, KindState.NOT_SERVED)
    assert stage.settle().bound() == {"job-0": "a"}


@pytest.mark.parametrize("api", [COSCHEDULING, VOLCANO, NATIVE, WORKLOAD])
def test_a_member_waits_and_evicts_nobody_while_its_kind_is_forbidden(api):
    _, make = APIS[api]
    stage = Stage(
        node("a", cpu=2), pod("low", "a", cpu=1), *(make(n, priority=9) for n in range(2))
    )
    stage.cluster.availability.set_state(api, KindState.FORBIDDEN)
    assert (stage.settle().bound("job"), stage.evicted) == ({}, set())
    assert (
        f"cannot be read: not allowed to list and watch {KINDS[api].resource}"
        in stage.told["job-0"]
    )


def test_a_member_waits_while_nothing_is_known_of_its_kind():
    stage = Stage(node("a"), *gang("job", 1))
    stage.cluster.availability.set_state(COSCHEDULING, KindState.UNKNOWN)
    assert "no current list of podgroups.scheduling.x-k8s.io" in stage.settle().told["job-0"]


def test_a_lower_minimum_wakes_the_members_and_the_rest_go_singly():
    stage = Stage(node("a", cpu=3), *gang("job", 4)).settle()
    stage.apply(pod_group("job", 2))
    assert len(stage.settle().bound()) == 3
    assert "1 Insufficient cpu" in stage.told["job-3"]


def test_each_replica_of_a_workloads_group_is_a_gang_of_its_own():
    members = [in_workload(index, "xxxyy"[index]) for index in range(5)]
    stage = Stage(node("a", cpu=8), APIS[WORKLOAD][0], *members).settle()
    assert set(stage.bound()) == {"job-0", "job-1", "job-2"}


def test_a_basic_policy_places_pods_singly():
    assert Stage(node("a"), native(None), APIS[NATIVE][1](0)).settle().bound() == {"job-0": "a"}


def test_each_task_has_its_own_minimum():
    group = pod_group("job", 3, VOLCANO, minTaskMember={"head": 1, "worker": 2})
    workers = (member("job", index, kind=VOLCANO, task="worker") for index in range(4))
    stage = Stage(node("a", cpu=3), group, *workers).settle()
    assert '0 of 1 members of task "head" exist' in stage.told["job-0"]
    stage.apply(member("job", "head", kind=VOLCANO, task="head"))
    assert set(stage.settle().bound()) == {"job-head", "job-0", "job-1"}


def test_a_driver_waits_until_there_is_room_for_the_executors_that_it_will_create():
    group = pod_group("spark", 1, minResources={"cpu": "6", "count/pods": "9"})
    stage = Stage(node("a"), group, member("spark", "driver")).settle()
    assert "minResources asks for 6 of cpu, and the cluster has 4" in stage.told["spark-driver"]
    stage.apply(node("b"))
    assert list(stage.settle().bound()) == ["spark-driver"]
    stage.apply(pod("other", "b", cpu=4), member("spark", "executor"))
    assert "spark-executor" in stage.settle().bound()


@pytest.mark.parametrize(
    ("group", "why"),
    [
        (pod_group("job", 5000), "its minimum is 5,000, and the limit is 2,000"),
        (pod_group("job", 1, minResources={"cpu": "much"}), "much"),
        (pod_group("job", 1, ours={"hold-room-after": "10"}), "hold-room-after is malformed"),
        (pod_group("job", 1, ours={"required-topology": "rack zone"}), "put commas between"),
    ],
)
def test_a_group_that_cannot_be_evaluated_holds_its_members_and_says_why(group, why):
    assert why in Stage(node("a"), group, member("job", 0)).settle().told["job-0"]


def test_fields_without_effect_are_named_unless_they_ask_for_nothing():
    def unhonoured(**spec):
        return KINDS[VOLCANO].parse(pod_group("job", 1, VOLCANO, **spec)).unhonoured

    assert unhonoured(queue="default", priorityClassName="") == ()
    assert unhonoured(queue="a", priorityClassName="b") == ("spec.priorityClassName", "spec.queue")


@pytest.mark.parametrize("fails_over", [False, True])
def test_a_replacement_is_placed_once_others_have_succeeded(fails_over):
    stage = Stage(node("a"), *gang("job", 3, on="aaa", owner="first"))
    stage.finish("job-0")
    stage.finish("job-1", "Failed")
    stage = stage.successor() if fails_over else stage
    stage.apply(member("job", "again", owner="first"))
    assert "job-again" in stage.settle().bound()


def test_a_replacement_does_not_need_the_room_that_succeeded_members_have_left():
    _, *members = gang("job", 3, on="aaa", owner="first")
    stage = Stage(node("a", cpu=3), pod_group("job", 3, minResources={"cpu": "3"}), *members)
    stage.finish("job-0")
    stage.finish("job-1", "Failed")
    stage.apply(pod("other", "a", cpu=1), member("job", "again", owner="first"))
    assert "job-again" in stage.settle().bound()


def test_a_replacement_that_comes_before_the_news_of_a_success_is_woken_by_it():
    group, succeeded, running = gang("job", 2, on="aa")
    stage = Stage(node("a"), group, running | {"spec": running["spec"] | {"nodeName": ""}})
    assert "1 of 2 members exist" in stage.settle().told["job-1"]
    stage.apply(succeeded)
    stage.finish("job-0")
    assert "job-1" in stage.settle().bound()


def test_a_finished_run_does_not_count_for_the_next():
    stage = Stage(node("a"), *gang("job", 2, on="aa", owner="monday"))
    stage.finish("job-0")
    stage.finish("job-1")
    stage.apply(member("job", 2, owner="tuesday"))
    assert "1 of 2 members exist" in stage.settle().told["job-2"]


def test_a_failed_member_does_not_count():
    stage = Stage(node("a"), *gang("job", 3, on="aaa"))
    stage.finish("job-0", "Failed")
    stage.finish("job-1", "Failed")
    stage.apply(member("job", "again"))
    assert "2 of 3 members exist" in stage.settle().told["job-again"]


def indexed(**fields):
    pods = [member("job", index, **fields) for index in range(3)]
    for index, each in enumerate(pods):
        each["metadata"]["labels"][INDEX] = str(index)
    return pods


def test_an_indexed_jobs_members_are_interchangeable_unless_a_rule_reads_the_index():
    def shapes(members, *placed):
        framework = Stage(node("a", "x"), *placed).scheduler.framework
        return sorted(map(len, by_shape([*map(parse_pod, members)], framework)))

    shuns_the_first = apart(term("job", labelSelector={"matchLabels": {INDEX: "0"}}))
    assert shapes(indexed()) == [3]
    assert shapes(indexed(affinity=shuns_the_first)) == [1, 1, 1]
    assert shapes(indexed(), pod(on="a", affinity=shuns_the_first)) == [1, 2]
