"""Extended resources that a DeviceClass provides."""

from scheduler.plugins.node_resources_fit import NodeResourcesFit
from tests.builders import World, container, node, pod, profile_with
from tests.devices import objects as o
from tests.devices.cases import GPU, MIXED, held
from tests.devices.objects import device_slice, gpus


def test_an_extended_resource_comes_from_a_plugin_where_there_is_one_and_else_from_devices():
    objects = [node("a"), node("plugin", has={GPU: 2}), node("bare"), MIXED]
    objects += [o.device_class(extendedResourceName=GPU)]
    asking = pod(containers=[container(**{GPU: 2})])
    assert World(*objects).feasible(asking) == ["plugin"]
    world = World(*objects, release="1.36")
    assert world.feasible(asking) == ["a", "plugin"]
    implicit = pod(containers=[container(**{"deviceclass.resource.kubernetes.io/gpu": 4})])
    assert world.feasible(implicit) == ["a"]
    world.apply(*(pod(f"p{n}", containers=[container(**{GPU: 2})]) for n in range(4)))
    assert sorted(world.place().values()) == ["a", "a", "plugin"]
    assert world.cluster.overcommitted("a") == []


def test_init_containers_borrow_the_devices_of_later_containers():
    asking = pod(
        initContainers=[container("small", **{GPU: 1}), container("large", **{GPU: 3})],
        containers=[container("main", cpu=1, **{GPU: 2})],
    )
    world = World(
        node("a"), MIXED, o.device_class(extendedResourceName=GPU), asking, release="1.36"
    )
    [choice] = world.run()["subject"].reservations["DynamicResources"].claims
    counts = {each.name: each.count for each in choice.claim.spec.options}
    assert counts == {"container-1-request-0": 1, "container-2-request-1": 2}
    assert sorted((each.container, each.request[10:]) for each in choice.mappings) == [
        ("large", "1-request-0"),
        ("large", "2-request-1"),
        ("main", "2-request-1"),
        ("small", "2-request-1"),
    ]


def test_a_scored_extended_resource_counts_devices():
    packing = profile_with(NodeResourcesFit("MostAllocated", ((GPU, 1),)))
    objects = [node("a"), node("b"), *(device_slice(name, gpus(4)) for name in "ab")]
    world = World(
        *objects, o.device_class(extendedResourceName=GPU), profile=packing, release="1.36"
    )
    asking = pod(containers=[container(**{GPU: 1})])
    assert world.scores(asking, "NodeResourcesFit") == {"a": 25, "b": 25}
    world.apply(held("x", "gpu-0", "gpu-1"))
    assert world.scores(asking, "NodeResourcesFit") == {"a": 75, "b": 25}
