"""A MovePlan's sequencing and its reservations, on the real engine and without I/O."""

from copy import deepcopy
from itertools import count

import msgspec
import pytest

from scheduler.controller.evictions.gate import Outcome
from scheduler.controller.moves.checks import LivePod
from scheduler.controller.moves.run import PlanRun
from scheduler.kube.timestamps import timestamp
from scheduler.model.move_status import Phase
from scheduler.model.selectors import HOSTNAME
from tests.builders import TERMINATING, World, apart, node, pod, spread, term

READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_SECONDS = count(1)


def replica(name, on=None, kind="ReplicaSet", meta=None, **fields):
    """A pod of the workload that its name begins with, newer than all before it."""
    app = name.partition("-")[0]
    owner = {"kind": kind, "name": app, "uid": app, "controller": True}
    meta = {"ownerReferences": [owner], "creationTimestamp": timestamp(next(_SECONDS))} | (
        meta or {}
    )
    return pod(name, on, app=app, meta=meta, **{"cpu": 1} | fields)


class Play:
    """Plays the executor and the API server. Left alone, the scheduler prefers `roomy`."""

    def __init__(self, *pods):
        nodes = [node(name, zone="one", cpu=4) for name in "abc"]
        self.world = World(*nodes, node("roomy", zone="two", cpu=64))
        self.pods, self.moved = {}, []
        self.put(*pods)

    def put(self, *pods):
        self.pods |= {each["metadata"]["name"]: each for each in pods}
        self.world.apply(*pods)

    def change(self, name, **parts):
        changed = deepcopy(self.pods[name])
        for part, fields in parts.items():
            changed[part] |= fields
        self.put(changed)

    def remove(self, name):
        self.world.delete(self.pods.pop(name))

    def plan(self, destinations, **spec):
        moves = [
            {"pod": f"default/{name}", "uid": f"default/{name}", "to": to, "reason": ""}
            | {"from": self.pods[name]["spec"]["nodeName"]}
            for name, to in destinations.items()
        ]
        defaults = {"schedulerName": "py-scheduler", "parallelism": 5, "timeoutSeconds": 60}
        spec = defaults | {"moves": moves, "emptiedNodes": [], "include": []} | spec
        self.stored = {"metadata": {"uid": "plan", "name": "plan"}, "spec": spec}
        self.resume()
        return self

    def resume(self):
        def on_moved(move, _node):
            self.moved.append(move.pod)

        self.run = PlanRun(self.stored, self.world.scheduler, on_moved, self.world.now)

    def successor(self):
        """A new leader, which has only what the API server has."""
        new = Play(*self.pods.values())
        new.stored = self.stored | {"status": msgspec.to_builtins(self.run.status)}
        new.resume()
        return new

    def step(self, outcome=Outcome.EVICTED):
        """Returns the names of the pods whose eviction is asked for."""
        run, now, asked = self.run, self.world.now, []
        live = {n: LivePod.parse(it, self.world.cluster.features) for n, it in self.pods.items()}
        if run.phase is Phase.PENDING:
            run.verify(now)
            run.begin([e for e in live.values() if e.pod.node_name in run.emptied_nodes], now)
        for flight in list(run.flights):
            run.observe(flight, live.values(), now)
            if run.is_due(flight, now) and run.confirm_eviction(flight, now):
                asked.append(flight.pod.name)
                run.eviction_ended(flight, outcome, now)
                if outcome.pod_is_leaving:
                    self.change(flight.pod.name, metadata=TERMINATING)
        neighbours = [each.pod for each in live.values()]
        while move := run.next_move():
            if not run.start(live.get(move.pod.partition("/")[2]), neighbours, now):
                break
        run.expire(now)
        return asked

    def evict(self):
        return self.step() + self.step()

    def schedule(self):
        self.world.scheduler.review_replacements(self.world.now)
        placed = self.world.place()
        for name, node_name in placed.items():
            self.change(name, spec={"nodeName": node_name})
        return placed

    def assert_stopped(self, saying):
        assert self.run.phase is Phase.STOPPING
        assert saying in self.run.message
        assert not self.world.scheduler.nominations
        assert not self.world.scheduler.replacements


def test_a_move_is_done_when_its_replacement_is_ready_and_the_old_pod_is_gone():
    play = Play(replica("web-1", "a")).plan({"web-1": "b"})
    assert play.evict() == ["web-1"]
    play.put(replica("web-2"))
    assert play.schedule() == {"web-2": "b"}
    play.step()
    assert "web-2 to be Ready" in play.run.status.message
    play.change("web-2", status=READY)
    play.step()
    assert not play.moved
    play.remove("web-1")
    play.step()
    assert (play.run.phase, play.moved) == (Phase.SUCCEEDED, ["default/web-1"])
    assert not play.world.scheduler.nominations


def test_the_destination_is_reserved_even_after_a_relist():
    play = Play(replica("web-1", "a", cpu=3)).plan({"web-1": "b"})
    play.evict()
    play.world.scheduler.retain("Pod", {"default/web-1"}, play.world.now)
    play.put(pod("rival", cpu=3, nodeSelector={HOSTNAME: "b"}))
    assert play.schedule() == {}
    play.put(replica("web-2", cpu=3))
    assert play.schedule() == {"web-2": "b"}


def test_the_replacement_waits_while_the_old_pod_stands_in_its_way():
    shy = {"affinity": apart(term("web"))}
    play = Play(replica("web-1", "a", **shy)).plan({"web-1": "b"})
    play.evict()
    play.put(replica("web-2", **shy))
    assert play.schedule() == {}
    play.remove("web-1")
    assert play.schedule() == {"web-2": "b"}


@pytest.mark.parametrize("end", ["stop", "deadline"])
def test_a_waiting_replacement_is_scheduled_as_usual_when_its_reservation_ends(end):
    shy = {"affinity": apart(term("web"))}
    play = Play(replica("web-1", "a", **shy)).plan({"web-1": "b"})
    play.evict()
    play.put(replica("web-2", **shy))
    if end == "stop":
        play.run.stop("Deleted", play.world.now)
    else:
        play.world.now += 61
    assert play.schedule() == {"web-2": "roomy"}


def test_a_pod_that_was_pending_before_is_not_taken_for_the_replacement():
    gated = replica("web-2", schedulingGates=[{"name": "later"}])
    play = Play(replica("web-1", "a"), gated).plan({"web-1": "b"})
    play.evict()
    play.change("web-2", spec={"schedulingGates": []})
    assert play.schedule() == {"web-2": "roomy"}


def test_a_replacement_from_the_same_second_is_recognised():
    moment = {"creationTimestamp": timestamp(5)}
    play = Play(replica("web-1", "a", meta=moment)).plan({"web-1": "b"})
    play.evict()
    play.put(replica("web-2", meta=moment))
    assert play.schedule() == {"web-2": "b"}


CHANGES_BEFORE_THE_EVICTION = {
    "no longer fits b": lambda play: play.put(pod("theirs", "b", cpu=4)),
    "the node b is gone": lambda play: play.world.delete(node("b")),
    "has the new pod": lambda play: play.put(replica("web-2")),
    "karpenter.sh/do-not-disrupt": lambda play: play.change(
        "web-1", metadata={"annotations": {"karpenter.sh/do-not-disrupt": "true"}}
    ),
    "no controller": lambda play: play.change("web-1", metadata={"ownerReferences": []}),
}


@pytest.mark.parametrize("saying", CHANGES_BEFORE_THE_EVICTION)
def test_a_change_after_the_reservation_prevents_the_eviction(saying):
    play = Play(replica("web-1", "a")).plan({"web-1": "b"})
    play.step()
    CHANGES_BEFORE_THE_EVICTION[saying](play)
    assert play.step() == []
    play.assert_stopped(saying)


@pytest.mark.parametrize(
    ("subject", "saying"),
    [
        (pod("web-1", "a"), "no controller"),
        (replica("web-1", "a", kind="DaemonSet"), "belongs to its node"),
        (replica("web-1", "a", kind="Job"), "a Job"),
        (replica("web-1", "a", volumes=[{"name": "tmp", "emptyDir": {}}]), "local data"),
        (replica("web-1", "a", schedulerName="other"), "other could place it on a"),
    ],
)
def test_a_plan_cannot_make_us_evict(subject, saying):
    play = Play(subject).plan({"web-1": "b"})
    assert play.evict() == []
    play.assert_stopped(saying)


def test_a_guarded_pod_moves_if_the_plan_includes_it():
    subject = replica("web-1", "a", volumes=[{"name": "tmp", "emptyDir": {}}])
    assert Play(subject).plan({"web-1": "b"}, include=["local-data"]).evict() == ["web-1"]


def test_a_plan_that_is_out_of_date_anywhere_evicts_nothing():
    play = Play(replica("web-1", "a"), replica("db-1", "a")).plan({"web-1": "b", "db-1": "b"})
    play.remove("db-1")
    assert play.evict() == []
    play.assert_stopped("default/db-1: it is gone")


def test_a_node_that_has_gained_a_pod_is_not_emptied():
    play = Play(replica("web-1", "a"), replica("agent-1", "a", kind="DaemonSet"))
    play.plan({"web-1": "b"}, emptiedNodes=["a"]).put(pod("late", "a"))
    assert play.evict() == []
    play.assert_stopped("no move for default/late")


def test_lifting_a_cordon_stops_the_plan():
    play = Play(replica("web-1", "a")).plan({"web-1": "b"}, emptiedNodes=["a"])
    play.world.apply(node("a") | {"spec": {"unschedulable": True}})
    play.step()
    assert play.run.flights
    play.world.apply(node("a"))
    assert play.step() == []
    play.assert_stopped("has been uncordoned")


def test_a_replacement_that_lands_elsewhere_stops_the_plan():
    play = Play(replica("web-1", "a"), replica("web-2", "a")).plan({"web-1": "b", "web-2": "c"})
    play.evict()
    play.put(pod("theirs", "b", cpu=4), replica("web-3"))
    play.remove("web-1")
    assert play.schedule() == {"web-3": "roomy"}
    assert play.evict() == []
    play.assert_stopped("landed on roomy, and not on b")


def test_a_replacement_that_is_not_ready_in_time_stops_the_plan():
    play = Play(replica("web-1", "a"), replica("web-2", "a")).plan({"web-1": "b", "web-2": "c"})
    play.evict()
    play.put(replica("web-3"))
    play.schedule()
    play.world.now += 61
    assert play.evict() == []
    play.assert_stopped("still waited for web-3 to be Ready")


def test_a_budget_is_asked_again_after_a_pause():
    play = Play(replica("web-1", "a")).plan({"web-1": "b"})
    play.step()
    assert [play.step(Outcome.BLOCKED), play.step()] == [["web-1"], []]
    play.world.now += 2
    assert play.step() == ["web-1"]


@pytest.mark.parametrize(
    ("second", "to", "spec", "at_once"),
    [
        (replica("db-1", "a"), "b", {}, 2),
        (replica("db-1", "a"), "b", {"parallelism": 1}, 1),
        (replica("web-2", "a"), "c", {}, 1),
        (replica("db-1", "c"), "a", {}, 1),
        (replica("db-1", "a", priority=5), "b", {}, 1),
        (replica("db-1", "roomy", affinity=apart(term("web", HOSTNAME))), "c", {}, 1),
        (replica("db-1", "a", topologySpreadConstraints=[spread("web", skew=9)]), "c", {}, 1),
    ],
    ids=["independent", "limit", "workload", "freed room", "priority", "affinity", "spread"],
)
def test_only_independent_moves_are_in_flight_together(second, to, spec, at_once):
    play = Play(replica("web-1", "a"), second)
    play.plan({"web-1": "b", second["metadata"]["name"]: to}, **spec)
    assert len(play.evict()) == at_once
    assert play.run.phase is Phase.RUNNING


@pytest.mark.parametrize("old_pod_is_gone", [False, True])
def test_a_new_leader_steers_a_replacement_that_is_already_pending(old_pod_is_gone):
    play = Play(replica("web-1", "a")).plan({"web-1": "b"})
    play.evict()
    play.put(replica("web-2"))
    if old_pod_is_gone:
        play.remove("web-1")
    new = play.successor()
    assert new.schedule() == {"web-2": "b"}
    assert new.evict() == []
    assert new.run.phase is Phase.RUNNING


def test_a_new_leader_evicts_a_pod_whose_move_was_only_recorded():
    play = Play(replica("web-1", "a")).plan({"web-1": "b"})
    play.step()
    assert play.successor().evict() == ["web-1"]
