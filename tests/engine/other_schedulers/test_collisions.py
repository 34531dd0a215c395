import pytest

from scheduler.engine.other_schedulers.collisions import Collisions
from scheduler.plugins.interface import Cause
from tests.builders import TERMINATING, apart, spread, term
from tests.devices.objects import allocated, device_class, device_slice, gpus, resource_claim, uses
from tests.engine.other_schedulers.rivals import CLASHING, HARMLESS, cluster, ours, port, theirs


class Race:
    """Plays the writer's part: tells `Collisions` what we decide and what the watch shows."""

    def __init__(self, *objects):
        self.world = cluster(*objects)
        self.collisions = Collisions(self.world.cluster, self.world.scheduler.configuration)

    def decide(self, pod):
        self.world.apply(pod)
        placed = self.world.run()[pod["metadata"]["name"]]
        self.collisions.we_decided(placed)
        return placed

    def ours_lands(self, pod):
        uid = pod["metadata"]["uid"]
        node = self.world.cluster.pods[uid].node_name
        self.world.apply(pod | {"spec": pod["spec"] | {"nodeName": node}})
        return self.collisions.ours_arrived(uid)

    def theirs_lands(self, pod):
        self.world.apply(pod)
        arrived = self.world.cluster.pods[pod["metadata"]["uid"]]
        return self.collisions.theirs_arrived(arrived, self.world.now)

    def bind(self, pod):
        self.decide(pod)
        assert self.ours_lands(pod) == []


def race(pair, ours_first):
    played = Race(*pair.objects)
    our_pod, their_pod = ours(**pair.ours), theirs(on=pair.their_node, **pair.theirs)
    played.decide(our_pod)
    if ours_first:
        return played, played.ours_lands(our_pod) + played.theirs_lands(their_pod)
    return played, played.theirs_lands(their_pod) + played.ours_lands(our_pod)


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize(("pair", "cause"), CLASHING.values(), ids=CLASHING)
def test_every_kind_is_found_once_whichever_pod_lands_first(pair, cause, ours_first):
    played, [collision] = race(pair, ours_first)
    found = collision.cause
    assert (Cause.ANTI_AFFINITY if found is Cause.EXISTING_ANTI_AFFINITY else found) is cause
    assert "default-scheduler bound default/theirs" in collision.message
    assert collision.is_settled_by_kubelet == (cause in (Cause.RESOURCE, Cause.HOST_PORT))
    assert played.collisions.stands(collision)
    played.world.delete(theirs())
    assert not played.collisions.stands(collision)


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize("pair", HARMLESS.values(), ids=HARMLESS)
def test_pods_that_break_no_rule_together_have_not_collided(pair, ours_first):
    assert race(pair, ours_first)[1] == []


@pytest.mark.parametrize(
    ("pair", "is_outdated"),
    [(pair, True) for pair, _ in CLASHING.values()] + [(pair, False) for pair in HARMLESS.values()],
    ids=[*CLASHING, *HARMLESS],
)
def test_a_decision_is_checked_again_after_an_arrival(pair, is_outdated):
    played = Race(*pair.objects)
    placed = played.decide(ours(**pair.ours))
    assert not played.collisions.is_outdated(placed)
    played.theirs_lands(theirs(on=pair.their_node, **pair.theirs))
    assert played.collisions.is_outdated(placed) == is_outdated


def test_an_outdated_pod_is_decided_again_without_a_backoff():
    played = Race()
    played.decide(ours(cpu=3))
    played.theirs_lands(theirs(on="a1", cpu=3))
    played.world.scheduler.decide_again("default/ours", played.world.now)
    assert played.world.place()["ours"] != "a1"


def test_a_resource_that_our_pod_does_not_request_is_no_collision():
    played = Race()
    played.bind(ours(cpu=3))
    hungry = theirs(on="a1", containers=[{"resources": {"requests": {"memory": "1Pi"}}}])
    assert played.theirs_lands(hungry) == []


def test_a_pod_that_would_not_fit_without_ours_either_has_not_collided_with_it():
    played = Race()
    played.bind(ours(cpu=1))
    assert played.theirs_lands(theirs(on="a1", cpu=5)) == []


def test_only_the_pods_that_break_the_rule_are_blamed():
    played = Race()
    played.bind(ours("server", **port(80)))
    for name in "web-0", "web-1":
        played.bind(ours(name, app="web"))
    played.bind(ours("bystander"))

    def blamed(pod):
        return sorted(each.ours.pod.name for each in played.theirs_lands(pod))

    assert blamed(theirs("proxy", on="a1", **port(80))) == ["server"]
    assert blamed(theirs(on="a2", affinity=apart(term("web")))) == ["web-0", "web-1"]


def test_a_pod_without_a_spread_constraint_may_follow_ours_into_its_zone():
    played = Race()
    played.bind(ours(app="web", topologySpreadConstraints=[spread("web")]))
    assert played.theirs_lands(theirs(on="a2", app="web")) == []


def test_a_spread_that_later_arrivals_even_out_stands_no_longer():
    pair, _ = CLASHING["a hard spread"]
    played, [collision] = race(pair, ours_first=True)
    played.theirs_lands(theirs("late", on="b1", **pair.theirs))
    assert not played.collisions.stands(collision)


def test_a_pod_of_ours_that_is_leaving_is_not_blamed():
    played = Race()
    played.bind(ours(cpu=3))
    played.world.apply(ours(on="a1", cpu=3, meta=TERMINATING))
    assert played.theirs_lands(theirs(on="a1", cpu=3)) == []


@pytest.mark.parametrize("order", [["ours", "theirs"], ["theirs", "ours"]])
def test_a_device_given_twice_is_found_once(order):
    played = Race(device_class(), device_slice("a1", gpus(1)), resource_claim("ours"))
    placed = played.decide(ours(resourceClaims=uses("ours")))
    found = []
    for name in order:
        played.world.apply(resource_claim(name, status=allocated("a1", "gpu-0")))
        found += played.collisions.claim_changed(f"ResourceClaim/{name}")
    [collision] = found
    assert "gpu-0" in collision.message
    assert played.collisions.is_outdated(placed)
    assert played.collisions.stands(collision)
    played.world.apply(resource_claim("theirs"))
    assert not played.collisions.stands(collision)
