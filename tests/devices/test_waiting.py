"""Which pods a change wakes, what a hard claim costs, and groups."""

import pytest

from scheduler.cache.availability import KindState
from scheduler.model.selectors import ZONE
from scheduler.plugins.devices import cel_program, search
from scheduler.plugins.devices.selectors import compile_selector
from tests.builders import World, container, near, node, pod, term
from tests.devices import objects as o
from tests.devices.cases import GPU, IS_LARGE, allocation, given, held, user
from tests.devices.objects import attribute, device, device_slice, gpus, request, resource_claim

FULL = [held("x", "gpu-0"), held("y", "gpu-1")]


@pytest.fixture
def waiting():
    world = World(
        *(node("a"), node("b"), o.device_class(), device_slice("a", gpus(2, model="small")), *FULL),
        resource_claim("one"),
        resource_claim("two", request("r", 2)),
        resource_claim("large", request("r", 1, IS_LARGE)),
        resource_claim("tpu", request("r", of="tpu")),
        *(user(name, name=name) for name in ("one", "two", "large", "tpu", "missing")),
        pod("plain", cpu=99),
    )
    assert not world.place()
    return world


@pytest.mark.parametrize(
    ("change", "woken"),
    [
        (resource_claim("x"), {"one"}),
        (held("x", "gpu-0", reserved_for=["someone"]), set()),
        (resource_claim("unrelated"), set()),
        (resource_claim("missing"), {"missing"}),
        (device_slice("b", gpus(1, model="large")), {"one", "large"}),
        (device_slice("b", gpus(2, model="small")), {"one", "two"}),
        (device_slice("no-such-node", gpus(2, model="large")), set()),
        (o.device_class("tpu"), {"tpu"}),
        (o.device_class("other"), set()),
    ],
)
def test_a_change_wakes_just_the_pods_that_it_could_help(waiting, change, woken):
    waiting.apply(change)
    assert waiting.run().keys() == woken


def test_deleted_claims_free_their_devices(waiting):
    waiting.delete(*FULL)
    assert waiting.run().keys() == {"one", "two"}


def test_a_failed_binding_frees_its_devices_and_a_written_allocation_keeps_them():
    world = World(node("a"), o.device_class(), device_slice("a", gpus(1)))
    world.apply(
        resource_claim("c"), resource_claim("d"), user(name="first"), user("d", name="next")
    )
    assert world.place() == {"first": "a"}
    world.scheduler.forget("default/first", world.now)
    placed = world.run()["next"]
    world.apply(resource_claim("d", status={"allocation": allocation(placed)}))
    world.apply(user("d", name="next", on="a"))
    assert world.feasible(user(name="first")) == []


def test_a_pod_waits_in_silence_until_its_claim_is_made_from_the_template():
    spec = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "t"}]}
    named = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "c"}]}
    owner = {"ownerReferences": [{"uid": "default/subject", "controller": True}]}
    world = World(node("a"), o.device_class(), device_slice("a", gpus(1)), pod(**spec))
    assert not world.run()
    world.apply(pod(status=named, **spec))
    assert not world.run()
    world.apply(resource_claim("c", meta=owner))
    assert world.place() == {"subject": "a"}

    world.apply(pod("thief", status=named, **spec))
    assert "was not created for pod default/thief" in world.run()["thief"].message
    world.cluster.availability.set_state("ResourceSlice", KindState.FORBIDDEN)
    world.apply(pod("told", **spec))
    assert "not allowed to list and watch resourceslices" in world.run()["told"].message


def test_an_expression_is_evaluated_once_for_each_description_that_it_can_tell_apart(monkeypatch):
    seen, matches = [], cel_program.Program.matches
    monkeypatch.setattr(cel_program.Program, "matches", lambda *a: seen.append(a) or matches(*a))
    compile_selector.cache_clear()
    world = World(o.device_class())
    for n in range(20):
        devices = [
            device(f"g{i}", uuid=f"{n}-{i}", model=("large", "small")[i % 2]) for i in range(8)
        ]
        world.apply(node(f"n{n}"), device_slice(f"n{n}", devices))
    for n in range(30):
        world.apply(resource_claim(f"c{n}", request("r", 1, IS_LARGE)), user(f"c{n}", name=f"p{n}"))
    assert (len(world.place()), len(seen)) == (30, 2)


@pytest.fixture
def searches(monkeypatch):
    made, run = [], search.Search.run
    monkeypatch.setattr(search.Search, "run", lambda self: made.append(self) or run(self))
    return made


def numa_nodes(count):
    devices = [device(f"g{i}", numa=i // 4) for i in range(8)]
    return [each for n in range(count) for each in (node(f"n{n}"), device_slice(f"n{n}", devices))]


@pytest.mark.parametrize(("constraints", "most"), [([], 10), ([o.same("numa")], 50 + 2 * 10)])
def test_a_node_is_searched_only_where_counting_cannot_tell_and_it_has_changed(
    searches, constraints, most
):
    world = World(o.device_class(), *numa_nodes(50))
    for n in range(10):
        claim = resource_claim(f"c{n}", request("r", 2), constraints=constraints)
        world.apply(claim, user(f"c{n}", name=f"p{n}"))
    assert len(world.place()) == 10
    assert len(searches) <= most


def test_identical_devices_cost_no_combinations():
    many = device_slice("a", [device(f"g{i}", numa=i // 15) for i in range(120)])
    claim = resource_claim("c", request("r", 16), constraints=[o.same("numa")])
    world = World(node("a"), o.device_class(), many, claim, user())
    assert "1 cannot allocate all claims" in given(world.run()["subject"])


def test_a_search_that_grows_too_large_is_given_up_in_turns_that_others_share(searches):
    devices = [device(f"g{i}", slot=i % 24, last=i == 0) for i in range(48)]
    hard = resource_claim("c", request("r", 25), constraints=[o.distinct("slot")])
    world = World(o.device_class(), hard, user(), pod("plain"), release="1.36")
    world.apply(*(each for n in "abcdefgh" for each in (node(n), device_slice(n, devices))))
    order = []
    while len(order) < 2:
        results = world.scheduler.take_turn(world.now, lambda: 0.02 * len(searches))
        order += results or ()
        if results is None:
            world.now = world.scheduler.next_wakeup()
    assert [each.pod.name for each in order] == ["plain", "subject"]
    assert "8 timed out trying to allocate devices" in order[1].message


def test_an_expression_that_takes_too_long_in_all_is_given_up(monkeypatch):
    monkeypatch.setattr("scheduler.plugins.devices.matching.MAX_EVALUATION_SECONDS", -1)
    claim = resource_claim("c", request("r", 1, f"{attribute('numa')} >= 0"))
    world = World(o.device_class(), *numa_nodes(1), claim, user())
    assert "1 timed out trying to allocate devices" in given(world.run()["subject"])


def gang(size, count, **spec):
    ours = {"group": "g", "group-size": str(size)}
    for n in range(size):
        yield resource_claim(f"c{n}", request("r", count))
        yield user(f"c{n}", name=f"m{n}", app="g", ours=ours, **spec)


def zones():
    for name, zone, count in (("a1", "a", 4), ("a2", "a", 1), ("b1", "b", 2), ("b2", "b", 4)):
        yield from (node(name, zone, cpu=64 if zone == "a" else 4), device_slice(name, gpus(count)))


def test_a_group_goes_to_the_domain_that_has_devices_for_all_its_members():
    world = World(o.device_class(), *zones(), *gang(3, 2, cpu=1, affinity=near(term("g"))))
    results = world.run().values()
    assert sorted(each.node for each in results) == ["b1", "b2", "b2"]
    assert len({(each.node, name) for each in results for name in given(each)}) == 6


def test_a_group_that_does_not_fit_takes_no_device_and_is_woken_by_more():
    world = World(o.device_class(), *zones(), *gang(6, 2))
    assert "the cluster does not hold all 6; it holds 5" in world.run()["m0"].message
    world.apply(resource_claim("four", request("r", 4)))
    assert world.feasible(user("four")) == ["a1", "b2"]
    world.apply(device_slice("a2", gpus(2)))
    world.now += 20
    assert len(world.place()) == 6


def test_a_member_whose_claim_is_stranded_has_it_deallocated():
    world = World(o.device_class(), *zones(), *gang(2, 1))
    world.apply(held("c1", "gpu-0", on="gone", reserved_for=["m1"]))
    assert {name for name, each in world.run().items() if each.release} == {"m1"}


def test_a_group_takes_the_zone_whose_devices_it_fills_best():
    required = {"group": "g", "group-size": "2", "required-topology": ZONE}
    world = World(o.device_class(), *zones(), device_slice("a1", gpus(8)))
    for n in range(2):
        world.apply(
            resource_claim(f"c{n}", request("r", 2)), user(f"c{n}", name=f"m{n}", ours=required)
        )
    assert {name[0] for name in world.place().values()} == {"b"}


def test_members_that_differ_only_in_their_claims_are_not_taken_for_each_other():
    world = World(o.device_class(), *zones(), *gang(4, 2))
    world.apply(
        *(resource_claim(f"c{n}", request("r", count)) for n, count in enumerate((1, 2, 4, 4)))
    )
    placed = world.place()
    assert (placed["m0"], placed["m1"], {placed["m2"], placed["m3"]}) == ("a2", "b1", {"a1", "b2"})


def test_members_that_share_a_claim_go_where_it_and_all_of_them_fit():
    ours = {"group": "g", "group-size": "3"}
    members = (user(name=f"m{n}", ours=ours, cpu=2) for n in range(3))
    world = World(o.device_class(), *zones(), resource_claim("c", request("r", 2)), *members)
    assert list(world.place().values()) == ["a1"] * 3


def test_a_group_gets_extended_resources_from_devices():
    ours, asks = {"group": "g", "group-size": "2"}, [container(**{GPU: 4})]
    members = (pod(f"m{n}", ours=ours, containers=asks) for n in range(2))
    world = World(o.device_class(extendedResourceName=GPU), *zones(), *members, release="1.36")
    assert sorted(world.place().values()) == ["a1", "b2"]


def test_a_class_that_comes_to_provide_an_extended_resource_wakes_its_pods():
    world = World(*zones(), pod(containers=[container(**{GPU: 4})]), release="1.36")
    assert f"Insufficient {GPU}" in world.run()["subject"].message
    world.apply(o.device_class(extendedResourceName=GPU))
    assert world.place()["subject"] in ("a1", "b2")
