import pytest

from scheduler.model.gangs import NATIVE, WORKLOAD
from tests.builders import node, obj, pod
from tests.engine.gangs.builders import Stage, gang, member, pod_group
from tests.engine.preemptors import budget

AS_ONE = {"group-preemption": "as-one"}


def nodes(names, cpu=2):
    return [node(name, cpu=cpu) for name in names]


def lone(names, cpu=2, **fields):
    return [pod(f"on-{name}", name, cpu=cpu, **fields) for name in names]


def annotated(name, on, ours=None, **fields):
    ours = {"group": name, "group-size": str(len(on))} | (ours or {})
    return [pod(f"{name}-{i}", at, cpu=2, ours=ours, **fields) for i, at in enumerate(on)]


def test_a_gang_evicts_just_the_least_important_pods_that_it_needs():
    running = *lone("ab"), *lone("c", priority=5)
    stage = Stage(*nodes("abcd"), *running, *gang("job", 3, cpu=2, priority=9)).settle()
    assert (stage.evicted, stage.bound("job")) == ({"on-a", "on-b"}, {})
    assert sorted(stage.nominated().values()) == ["a", "b", "d"]
    stage.leave()
    assert sorted(stage.settle().bound("job").values()) == ["a", "b", "d"]


def test_a_gang_that_cannot_fit_evicts_nobody():
    running = *lone("ab"), *lone("c", priority=9)
    stage = Stage(*nodes("abc"), *running, *gang("job", 3, cpu=2, priority=9)).settle()
    assert (stage.evicted, stage.nominated()) == (set(), {})
    assert "no choice of victims" in stage.told["job-0"]


def test_the_members_of_a_gang_spend_one_budget_between_them():
    running = *lone("ab", app="web"), *lone("c", priority=5)
    stage = Stage(*nodes("abc"), *running, budget("web", 1), *gang("job", 2, cpu=2, priority=9))
    assert stage.settle().evicted in ({"on-a", "on-c"}, {"on-b", "on-c"})


@pytest.mark.parametrize("fails_over", [False, True])
def test_room_is_held_for_all_members_while_victims_terminate(fails_over):
    stage = Stage(*nodes("abcd"), *lone("abd"), *gang("job", 3, cpu=2, priority=9)).settle()
    first, second = victims = sorted(stage.evicted)
    stage = stage.successor() if fails_over else stage
    stage.remove(first)
    stage.apply(pod("intruder", cpu=1, priority=9, preemptionPolicy="Never"))
    assert 'held for group "default/job"' in stage.settle().told["intruder"]
    assert (sorted(stage.evicted), stage.bound("job")) == (victims, {})
    stage.remove(second)
    assert len(stage.settle().bound("job")) == 3


def test_the_next_leader_makes_the_evictions_that_the_last_did_not_get_to():
    stage = Stage(*nodes("ab"), *lone("ab"), *gang("job", 2, cpu=2, priority=9))
    stage = stage.settle(evicts=lambda victim: victim == "on-a").successor()
    assert stage.settle().evicted == {"on-a", "on-b"}


@pytest.mark.parametrize(("ours", "victims"), [({}, set()), (AS_ONE, {"on-a", "on-b"})])
def test_an_annotated_group_preempts_only_if_it_opts_in(ours, victims):
    members = annotated("job", [None, None], ours, priority=9)
    assert Stage(*nodes("ab"), *lone("ab"), *members).settle().evicted == victims


def test_a_gang_whose_pods_never_preempt_does_not():
    members = gang("job", 2, cpu=2, priority=9, preemptionPolicy="Never")
    assert Stage(*nodes("ab"), *lone("ab"), *members).settle().evicted == set()


def test_a_member_past_the_minimum_preempts_singly_but_not_its_fellows():
    placed = gang("job", 1, on="a", cpu=2)
    stage = Stage(*nodes("ab"), *placed, *lone("b", priority=3), member("job", 1, priority=9))
    assert stage.settle().evicted == {"on-b"}


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_pod_goes_before_a_gang(seed):
    running = *gang("job", 2, on="ab", cpu=2), pod("x", "c", cpu=1), pod("y", "c", cpu=1)
    stage = Stage(*nodes("abc"), *running, pod(cpu=2, priority=9), seed=seed)
    assert stage.settle().evicted == {"x", "y"}


def test_a_lone_pod_goes_before_a_member_on_the_same_node():
    running = (
        *gang("job", 2, on="aa"),
        pod("x", "a", cpu=1, status={"startTime": "2020-01-01T00:00:00Z"}),
    )
    assert Stage(node("a", cpu=3), *running, pod(cpu=1, priority=9)).settle().evicted == {"x"}


def test_priority_counts_for_more_than_being_a_gang():
    running = *gang("job", 2, on="ab", cpu=2), *lone("c", priority=1)
    stage = Stage(*nodes("abc"), *running, pod(cpu=2, priority=9))
    assert stage.settle().evicted == {"job-0", "job-1"}


def test_a_member_past_the_minimum_goes_alone():
    stage = Stage(*nodes("abc"), *gang("job", 2, on="abc", cpu=2), pod(cpu=2, priority=9))
    assert len(stage.settle().evicted) == 1


@pytest.mark.parametrize("order", ["abc", "bac", "cba"])
def test_the_spare_member_is_the_one_whose_room_is_enough(order):
    running = (member("job", name, "a", cpu=3 if name == "a" else 1) for name in order)
    stage = Stage(node("a", cpu=5), pod_group("job", 2), *running, pod(cpu=2, priority=9))
    assert stage.settle().evicted == {"job-a"}


def test_two_preemptors_do_not_both_take_the_one_spare_member():
    urgent = (pod(name, cpu=2, priority=9) for name in "xy")
    stage = Stage(*nodes("abc"), *gang("job", 2, on="abc", cpu=2), *urgent)
    # Both decide before the cache shows any eviction.
    asked = {victim.name for each in stage.run().values() for victim in each.evictions}
    assert asked == {"job-0", "job-1", "job-2"}


def test_the_smaller_of_two_gangs_goes_and_all_of_it():
    running = *gang("large", 3, on="abc", cpu=2), *gang("small", 2, on="de", cpu=2)
    stage = Stage(*nodes("abcde"), *running, pod(cpu=2, priority=9))
    assert stage.settle().evicted == {"small-0", "small-1"}


def test_a_gang_takes_the_room_of_one_gang_rather_than_of_two():
    running = *gang("x", 2, on="ab", cpu=2), *gang("y", 2, on="cd", cpu=2)
    stage = Stage(*nodes("abcd"), *running, *gang("job", 2, cpu=2, priority=9))
    assert stage.settle().evicted in ({"x-0", "x-1"}, {"y-0", "y-1"})


def test_a_gang_with_a_member_that_may_not_go_is_no_victim():
    group, low, _ = gang("job", 2, on="ab", cpu=2)
    stage = Stage(
        *nodes("ab"), group, low, member("job", 1, "b", priority=9), pod(cpu=2, priority=5)
    )
    assert stage.settle().evicted == set()


@pytest.mark.parametrize(("ours", "count"), [({}, 1), (AS_ONE, 2)])
def test_an_annotated_group_goes_whole_only_if_it_opts_in(ours, count):
    stage = Stage(*nodes("ab"), *annotated("job", "ab", ours), pod(cpu=2, priority=9))
    assert len(stage.settle().evicted) == count


@pytest.mark.parametrize(
    ("mode", "ours", "count"),
    [
        (None, {}, 1),
        ("Pod", {}, 1),
        ({"single": {}}, {}, 1),
        ("PodGroup", {}, 2),
        ({"all": {}}, {}, 2),
        (None, AS_ONE, 2),
        ("Pod", AS_ONE, 1),
    ],
)
def test_a_native_group_goes_whole_only_if_it_asks_to(mode, ours, count):
    spec = {"schedulingPolicy": {"gang": {"minCount": 2}}, "disruptionMode": mode}
    members = lone("ab", schedulingGroup={"podGroupName": "job"}, ours=ours)
    stage = Stage(*nodes("ab"), obj(NATIVE, "job", spec=spec), *members, pod(cpu=2, priority=9))
    assert len(stage.settle().evicted) == count


@pytest.mark.parametrize(("ours", "count"), [({}, 1), (AS_ONE, 2)])
def test_a_workloads_group_goes_whole_only_if_it_opts_in(ours, count):
    spec = {"podGroups": [{"name": "workers", "policy": {"gang": {"minCount": 2}}}]}
    members = lone("ab", workloadRef={"name": "job", "podGroup": "workers"}, ours=ours)
    stage = Stage(*nodes("ab"), obj(WORKLOAD, "job", spec=spec), *members, pod(cpu=2, priority=9))
    assert len(stage.settle().evicted) == count


def test_the_next_leader_evicts_the_rest_of_a_fallen_gang():
    wanted = pod(cpu=2, priority=9, nodeSelector={"kubernetes.io/hostname": "a"})
    stage = Stage(*nodes("abc"), *gang("job", 3, on="abc", cpu=2), wanted)
    stage = stage.settle(evicts=lambda victim: victim == "job-0").successor()
    assert stage.settle().evicted == {"job-0", "job-1", "job-2"}
