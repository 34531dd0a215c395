import pytest

from scheduler.model.selectors import HOSTNAME, ZONE
from tests.builders import node, pod
from tests.engine.gangs.builders import Stage, gang, member

KEYS = f"{HOSTNAME}, rack, {ZONE}"
RACKS = {"a1": 2, "a2": 4, "b1": 3, "b2": 6}
"""By zone and name. A rack has so many hosts of 2 cpus, and names repeat between zones."""


def hosts():
    return [
        node(f"{rack}-{index}", rack[0], {"rack": rack[1]}, cpu=2)
        for rack, count in RACKS.items()
        for index in range(count)
    ]


def used(stage, length=2):
    return {name[:length] for name in stage.settle().bound("job").values()}


@pytest.mark.parametrize("how", ["required-topology", "preferred-topology"])
@pytest.mark.parametrize(
    ("size", "racks"), [(3, "a1"), (5, "b1"), (7, "a2"), (9, "b2"), (13, "b1 b2")]
)
def test_a_gang_takes_the_tightest_domain_that_holds_it(how, size, racks):
    assert used(Stage(*hosts(), *gang("job", size, asks={how: KEYS}))) == set(racks.split())


def test_the_fullest_host_that_holds_the_gang_is_chosen():
    nodes = (node(name, cpu=cpu) for name, cpu in {"a": 8, "b": 3, "c": 2}.items())
    assert used(Stage(*nodes, *gang("job", 3, asks={"required-topology": HOSTNAME}))) == {"b"}


def test_past_the_widest_key_a_preference_yields_and_a_requirement_does_not():
    preferring = Stage(*hosts(), *gang("job", 19, asks={"preferred-topology": KEYS}))
    assert used(preferring, 1) == {"a", "b"}
    requiring = Stage(*hosts(), *gang("job", 19, asks={"required-topology": KEYS}))
    assert used(requiring) == set()
    assert "no zone holds all 19; the best holds 18" in requiring.told["job-0"]


def test_a_gang_may_prefer_a_rack_and_require_a_zone():
    asks = {"preferred-topology": "rack", "required-topology": ZONE}
    assert used(Stage(*hosts(), *gang("job", 5, asks=asks))) == {"b1"}
    assert used(Stage(*hosts(), *gang("job", 19, asks=asks))) == set()


def test_a_node_without_the_label_is_in_no_domain():
    assert used(Stage(node("a"), *gang("job", 2, asks={"required-topology": "rack"}))) == set()


@pytest.mark.parametrize("size", [2, 3], ids=["past the minimum", "replacement"])
def test_a_later_member_joins_the_placed_ones_or_waits(size):
    placed = gang("job", size, on=["a1-0", "a1-0"], asks={"required-topology": f"rack,{ZONE}"})
    others = [
        pod(f"x{i}", name, cpu=2) for i, name in enumerate(["a1-1", *(f"a2-{i}" for i in range(4))])
    ]
    stage = Stage(*hosts(), *placed, *others, member("job", "late"))
    assert "job-late" not in stage.settle().bound()
    stage.remove("x0", "x1")
    assert stage.settle().bound()["job-late"] == "a1-1"


def test_a_gang_preempts_within_the_one_domain_where_that_costs_least():
    nodes = [node(f"{zone}{index}", zone, cpu=1) for zone in "ab" for index in range(3)]
    running = (pod(f"on-{name}", name, cpu=1) for name in ("a0", "a1", "b0"))
    job = gang("job", 3, asks={"required-topology": ZONE}, priority=9)
    stage = Stage(*nodes, *running, *job).settle()
    assert stage.evicted == {"on-b0"}
    stage.leave()
    assert used(stage, 1) == {"b"}
