"""What a pod with claims is given, and what it is told."""

import pytest

from scheduler.engine.profile import Profile
from scheduler.plugins.devices import demand as refusals
from tests.builders import World, expression, node, pod
from tests.devices import objects as o
from tests.devices.cases import IS_LARGE, MIXED, allocation, given, held, user
from tests.devices.objects import attribute, device, device_slice, gpus, request, resource_claim

CANNOT = "0/1 nodes are available: 1 cannot allocate all claims."
TAINTED = {"taints": [{"key": "broken", "effect": "NoSchedule"}]}


def decide(*objects, **options):
    return World(node("a"), o.device_class(), *objects, user(), **options).run()["subject"]


@pytest.mark.parametrize(
    ("claim", "others", "expected"),
    [
        (resource_claim("c"), [], ["s0"]),
        (resource_claim("c", request("r", 2, IS_LARGE)), [held("x", "l0")], ["l1", "l2"]),
        (resource_claim("c", request("r", 3, IS_LARGE)), [held("x", "l0")], CANNOT),
        (
            resource_claim("c", request("r", 2, IS_LARGE), constraints=[o.same("numa")]),
            [],
            ["l1", "l2"],
        ),
        (
            resource_claim("c", request("any", 2), request("s", 1, f"!({IS_LARGE})")),
            [],
            ["l0", "l1", "s0"],
        ),
        (resource_claim("c", request("r", "all", IS_LARGE)), [held("x", "s0")], ["l0", "l1", "l2"]),
        (resource_claim("c", request("r", "all", IS_LARGE)), [held("x", "l2")], CANNOT),
        (resource_claim("c", request("r", "all", "false")), [], CANNOT),
        (resource_claim("c", request("r", 1, adminAccess=True)), [held("x", "s0")], ["s0"]),
        (resource_claim("c"), [held("x", "s0", adminAccess=True)], ["s0"]),
        (
            resource_claim("c", o.first_of("r", five=o.option(5), one=o.option(1, IS_LARGE))),
            [],
            ["l0"],
        ),
        (resource_claim("c"), [held("x", "s0") | {"spec": {"new": 1}}], ["l0"]),
    ],
    ids=[
        "the first device",
        "not one that is taken",
        "too few",
        "a matching attribute",
        "backing up for a later request",
        "all",
        "all, of which one is taken",
        "all of none",
        "admin access to a device in use",
        "a device that is only administered",
        "the first alternative that fits",
        "not one that an unreadable claim holds",
    ],
)
def test_the_devices_of_a_claim(claim, others, expected):
    assert given(decide(MIXED, claim, *others)) == expected


def test_the_result_has_the_configuration_that_applies_and_the_node():
    def config(name, *requests):
        opaque = {"driver": o.DRIVER, "parameters": {"name": name, "unset": None}}
        return {"opaque": opaque} | ({"requests": list(requests)} if requests else {})

    tolerant = o.option(tolerations=[{"key": "k", "operator": "Exists"}])
    claim = resource_claim(
        "c",
        o.first_of("r", never=o.option(9), then=tolerant),
        config=[config("always"), config("unused", "r/never"), config("parent", "r")],
    )
    result = allocation(decide(o.device_class(config=[config("class")]), MIXED, claim))
    assert result == {
        "devices": {
            "results": [
                {"request": "r/then", "driver": o.DRIVER, "pool": "a", "device": "s0"}
                | {"tolerations": tolerant["tolerations"]}
            ],
            "config": [
                {"source": "FromClass"} | config("class", "r/then"),
                {"source": "FromClaim"} | config("always"),
                {"source": "FromClaim"} | config("parent", "r"),
            ],
        },
        "nodeSelector": o.allocated("a")["allocation"]["nodeSelector"],
    }


def test_devices_that_several_nodes_reach_tie_the_claim_to_all_of_those():
    rack = {"nodeSelectorTerms": [{"matchExpressions": [expression("rack", "In", "1")]}]}
    world = World(
        *(node("a", labels={"rack": "1"}), node("b"), o.device_class()),
        device_slice(None, gpus(1), pool="rack", nodeSelector=rack),
        device_slice(None, gpus(1), pool="anywhere", allNodes=True),
        *(resource_claim("two", request("r", 2)), resource_claim("one")),
    )
    assert (world.feasible(user("two")), world.feasible(user("one"))) == (["a"], ["a", "b"])
    world.apply(user("two"))
    assert allocation(world.run()["subject"])["nodeSelector"] == rack
    assert world.feasible(user("one", name="next")) == []


def test_pods_that_share_a_claim_follow_its_allocation_even_in_flight():
    world = World(
        *(node("a"), node("b"), o.device_class(), resource_claim("c")),
        *(device_slice(name, gpus(1)) for name in "ab"),
        *(user(name=f"p{n}", cpu=2) for n in range(3)),
    )
    first, second, third = world.run().values()
    assert (first.node, allocation(first)) == (second.node, allocation(second))
    assert "1 Insufficient cpu, 1 resourceclaim not available on the node" in third.message
    assert third.message_suffix.startswith("still not schedulable, preemption: ")


def test_a_claim_takes_no_more_consumers_than_the_api_allows():
    full = held("c", "s0", reserved_for=[f"p{n}" for n in range(256)])
    assert "resourceclaim in use" in given(decide(MIXED, full))


@pytest.mark.parametrize(
    ("reserved_for", "message_suffix"),
    [
        ([], "deallocation of ResourceClaim completed"),
        (["subject"], "deallocation of ResourceClaim completed"),
        (["other"], "still not schedulable"),
    ],
)
def test_a_claim_that_keeps_its_only_pod_from_every_node_is_deallocated(
    reserved_for, message_suffix
):
    result = decide(MIXED, held("c", "x", on="gone", reserved_for=reserved_for))
    assert result.message_suffix.startswith(f"{message_suffix}, preemption: 0/1 nodes")
    assert bool(result.release) == message_suffix.startswith("deallocation")


def test_a_claim_without_requests_is_allocated_nothing():
    empty = resource_claim("c") | {"spec": {"devices": {"constraints": [o.same("numa")]}}}
    assert allocation(decide(MIXED, empty)) == {"devices": {}}


def test_preemption_frees_no_device():
    victim = pod("victim", on="a", priority=0, resourceClaims=o.uses("x"))
    taken = held("x", "gpu-0", reserved_for=["victim"])
    world = World(node("a"), o.device_class(), device_slice("a", gpus(1)), taken, victim)
    world.apply(resource_claim("c"), user(priority=9))
    assert not world.run()["subject"].victims


def half(number, generation=1, name="gpu", of=2):
    return device_slice(
        "a", [device(f"{name}-{number}")], f"s{number}", generation=generation, of=of
    )


@pytest.mark.parametrize(
    ("slices", "in_1_34", "in_1_35"),
    [
        ([half(1), half(0)], "gpu-0", "gpu-0"),
        ([half(0, 1), half(1, 2, of=1)], "gpu-1", "gpu-1"),
        ([half(0)], "gpu-0", "cannot allocate"),
        (
            [half(0), device_slice("a", gpus(1), "again", of=2)],
            "pool a is invalid: duplicate device name gpu-0",
            "1 invalid resource pools were encountered",
        ),
    ],
    ids=["whole", "the newest generation", "incomplete", "invalid"],
)
def test_pools_by_release(slices, in_1_34, in_1_35):
    assert in_1_34 in str(given(decide(*slices, resource_claim("c"))))
    assert in_1_35 in str(given(decide(*slices, resource_claim("c"), release="1.35")))


def shareable(**policy):
    capacity = {"memory": {"value": "10Gi", "requestPolicy": policy}}
    return device_slice("a", [device("gpu-0", capacity, {"allowMultipleAllocations": True})])


def share_of(amount):
    return resource_claim("c", request("r", 1, capacity={"requests": {"memory": amount}}))


PARTITIONS = [
    device_slice("a", [], "counters", of=2, sharedCounters=[o.counters("card", memory=2)]),
    device_slice(
        "a",
        [
            device(n, None, o.consuming("card", memory=size))
            for n, size in (("whole", 2), ("h0", 1), ("h1", 1))
        ],
        of=2,
    ),
]
BY_DEVICE = device_slice(
    None,
    [device("there", None, {"nodeName": "b"}), device("here", None, {"nodeName": "a"})],
    perDeviceNodeSelection=True,
)
ATTACHED = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}
TOLERANT = resource_claim("c", request("r", 1, tolerations=[{"key": "broken"}]))
ONE = resource_claim("c")


@pytest.mark.parametrize(
    ("objects", "in_1_34", "in_1_36"),
    [
        ([device_slice("a", [device("t", None, TAINTED), device("ok")]), ONE], ["t"], ["ok"]),
        ([device_slice("a", [device("t", None, TAINTED), device("ok")]), TOLERANT], ["t"], ["t"]),
        ([MIXED, o.taint_rule("r", "broken", device="s0"), ONE], ["s0"], ["l0"]),
        ([*PARTITIONS, resource_claim("c", request("r", 2))], CANNOT, ["h0", "h1"]),
        ([*PARTITIONS, held("x", "h0"), ONE], CANNOT, ["h1"]),
        ([*PARTITIONS, held("x", "whole"), ONE], CANNOT, CANNOT),
        ([BY_DEVICE, ONE], CANNOT, ["here"]),
        ([device_slice("a", [device("late", None, ATTACHED)]), ONE], CANNOT, ["late"]),
        (
            [device_slice("a", [device("late", None, ATTACHED)], pool="0"), MIXED, ONE],
            ["s0"],
            ["s0"],
        ),
    ],
    ids=[
        "a taint",
        "a toleration",
        "a taint rule",
        "partitions",
        "beside another partition",
        "beside the whole",
        "a reach for each device",
        "binding conditions",
        "binding conditions come last",
    ],
)
def test_sub_features_follow_the_release(objects, in_1_34, in_1_36):
    assert given(decide(*objects)) == in_1_34
    assert given(decide(*objects, release="1.36")) == in_1_36


@pytest.mark.parametrize(
    ("policy", "claim", "consumed"),
    [
        ({}, share_of("1500Mi"), "1500Mi"),
        ({}, ONE, None),
        ({}, share_of("7Gi"), None),
        ({"default": "2Gi"}, ONE, "2Gi"),
        ({"default": "1Gi", "validValues": ["1Gi", "4Gi"]}, share_of("2Gi"), "4Gi"),
        ({"default": "1Gi", "validValues": ["1Gi", "4Gi"]}, share_of("5Gi"), None),
        ({"validRange": {"min": "1Gi", "step": "2Gi"}}, share_of("2Gi"), "3Gi"),
        ({"validRange": {"min": "1Gi", "max": "2Gi"}}, share_of("3Gi"), None),
    ],
)
def test_a_share_beside_one_of_4_in_10_gi(policy, claim, consumed):
    other = held("x", "gpu-0", shareID="1", consumedCapacity={"memory": "4Gi"})
    result = decide(shareable(**policy), other, claim, release="1.36")
    if consumed is None:
        assert given(result) == CANNOT
    else:
        [use] = allocation(result)["devices"]["results"]
        assert (use["consumedCapacity"], len(use["shareID"])) == ({"memory": consumed}, 36)


def test_from_1_35_a_node_with_an_earlier_alternative_scores_higher():
    objects = [
        node("a"),
        node("b"),
        o.device_class(),
        MIXED,
        device_slice("b", gpus(1, model="small")),
    ]
    objects.append(resource_claim("c", o.first_of("r", best=o.option(1, IS_LARGE), any=o.option())))
    assert World(*objects).scores(user(), "DynamicResources") is None
    assert World(*objects, release="1.35").scores(user(), "DynamicResources") == {"a": 100, "b": 87}


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([], 'could not find ResourceClaim "default/c"'),
        (
            [resource_claim("c", request("r", of="tpu"))],
            "request r: device class tpu does not exist",
        ),
        ([resource_claim("c", request("r", 1, colour="red"))], "unknown field `colour`"),
        ([o.device_class(suitableNodes={}), ONE], "unknown field `suitableNodes`"),
        ([share_of("1Gi")], "has capacity, but the DRAConsumableCapacity feature is disabled"),
        (
            [device_slice("a", [device("d", None, {"nodeAllocatableResources": {}})]), ONE],
            "devices with nodeAllocatableResources, which py-scheduler does not evaluate",
        ),
        (
            [device_slice("a", [device("d", numa={"ints": [1]})]), ONE],
            "devices with attributes[numa].ints, which py-scheduler does not evaluate",
        ),
        ([resource_claim("c", request("r", 33))], "devices 33 exceeds the claim limit of 32"),
        (
            [resource_claim("c", request("r", "all"), constraints=[o.same("numa")])],
            "cannot add device gpu.example.com/a/l1 because a claim constraint",
        ),
        (
            [resource_claim("c", request("r", 1, f"!{attribute('absent')}"))],
            'running "DynamicResources" filter plugin: claim default/c: selector #0: '
            "CEL runtime error: no such key: absent",
        ),
    ],
)
def test_what_cannot_be_allocated_says_why(objects, message):
    assert message in given(decide(MIXED, *objects))


def test_an_error_on_a_node_that_is_ruled_out_anyway_does_no_harm():
    odd = [node("odd", unschedulable=True), device_slice("odd", [device("no-model")])]
    assert given(decide(MIXED, *odd, resource_claim("c", request("r", 1, IS_LARGE)))) == ["l0"]


def test_nor_does_one_on_another_node_than_the_nominated_one_that_fits():
    world = World(
        node("a"), node("odd"), o.device_class(), MIXED, device_slice("odd", [device("no-model")])
    )
    world.apply(
        resource_claim("c", request("r", 1, IS_LARGE)), user(status={"nominatedNodeName": "a"})
    )
    assert world.place() == {"subject": "a"}


def test_nor_does_one_on_a_full_node_keep_the_pod_from_preempting_on_another():
    odd = [node("odd"), device_slice("odd", [device("no-model")])]
    victims = (pod(f"on-{name}", on=name, cpu=4) for name in ("a", "odd"))
    world = World(node("a"), o.device_class(), MIXED, *odd, *victims)
    world.apply(resource_claim("c", request("r", 1, IS_LARGE)), user(cpu=1, priority=9))
    assert [each.name for each in world.run()["subject"].victims] == ["on-a"]


def test_without_the_library_only_selectors_are_refused(monkeypatch):
    monkeypatch.setattr(refusals, "missing_library", lambda: "install it")
    assert given(decide(MIXED, ONE)) == ["s0"]
    assert "install it" in given(decide(MIXED, resource_claim("c", request("r", 1, IS_LARGE))))


def test_a_profile_without_the_plugin_binds_no_pod_with_claims():
    filters = {k: v for k, v in Profile().filters.items() if k != "DynamicResources"}
    profile = Profile(pre_filters={}, filters=filters)
    assert "DynamicResources disabled" in given(decide(MIXED, ONE, profile=profile))


@pytest.mark.parametrize(
    ("release", "is_placed"),
    [("1.36.3", False), ("1.37.0", False), ("1.37.1", True), ("1.38", True)],
)
def test_a_taint_rule_without_a_selector_taints_all_devices_or_none(release, is_placed):
    rule = o.taint_rule("r", "broken")
    del rule["spec"]["deviceSelector"]
    world = World(node("a"), o.device_class(), MIXED, rule, ONE, user(), release=release)
    assert bool(world.place()) == is_placed
