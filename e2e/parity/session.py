"""Plays a scenario to both schedulers. The peer acts, and we answer on the same state."""

from contextlib import closing
from itertools import count
from typing import NamedTuple

from e2e.parity.allocations import DEALLOCATED, claims_for, peers_changes
from e2e.parity.case import Case, Outcome, configuration_of, key_of
from e2e.parity.generate.dice import manifest
from e2e.parity.ours import Answer, Engine, agrees_without_promises
from e2e.parity.peer import Peer
from e2e.parity.scenario import Create, Delete, Nominate, Patch, Schedule
from e2e.parity.stage import Stage
from scheduler.model.storage import BIND_COMPLETED, SELECTED_NODE

# A pod on no existing node. A change to it marks a point in the stream of pod events.
_MARKER = {
    "kind": "Pod",
    "metadata": {"namespace": "default", "name": "marker"},
    "spec": {"nodeName": "nowhere", "containers": [{"name": "main", "image": "app"}]},
}

# What the peer logs.
_BOUND = "Successfully bound pod to node"
_BINDING_VOLUMES = "BindPodVolumes"
_FAILED = ("Unable to schedule pod; no fit; waiting", "Error scheduling pod; retrying")
_VOLUME_CHOSEN = "Updated PersistentVolume with claim. Waiting for binding to complete"
_PROVISIONING = "Updating claims objects to trigger volume provisioning"
_NODE_EVENTS = ("Add event for node", "Update event for node", "Delete event for node")


class Result(NamedTuple):
    case: Case
    answer: Answer
    changes: int
    """How many deletions, relabellings and the like came before it."""

    @property
    def differences(self):
        return self.answer.differences(self.case.peer)

    @property
    def is_mismatch(self):
        if not self.differences or self.answer.differs_on_purpose(self.case.peer):
            return False
        return not (self.answer.met_promises and agrees_without_promises(self.case))


def play(control_plane, scenario, configure=configuration_of):
    """One result for each pod scheduled. `configure` builds our side from the profiles."""
    api = control_plane.api
    with Stage(api) as stage:
        stored = stage.install(scenario.objects)
        engine = Engine(configure(scenario.profiles), stored, control_plane.features)
        since = stage.create(_MARKER)["metadata"]["resourceVersion"]
        events = api.within("").watch("Pod", resourceVersion=since, timeoutSeconds="900")
        with closing(events), Peer(control_plane, scenario.profiles) as peer:
            peer.wait_for(lambda: peer.counts["Handlers synced"], "start")
            session = _Session(control_plane, stage, peer, engine, events, scenario.profiles)
            for step in scenario.steps:
                session.take(step)
            return session.results


class _Session:
    def __init__(self, control_plane, stage, peer, engine, pod_events, profiles):
        self.results = []
        self._api, self._stage, self._peer, self._engine = control_plane.api, stage, peer, engine
        self._setting = str(control_plane.release), control_plane.gates
        self._pod_events, self._profiles = map(_checked, pod_events), profiles
        self._marks = self._changes = 0
        self._serial = count()
        self._node_events = sum(kind == "Node" for kind, _ in engine.objects)

    def take(self, step):
        """A step whose object is gone by now is passed over."""
        objects = self._engine.objects
        match step:
            case Schedule(namespace, name, start_time):
                self._schedule(namespace, name, start_time)
                self._sync_pods()
                return
            case Nominate(namespace, name, node):
                status = {"status": {"nominatedNodeName": node}}
                self._api.within(namespace).patch("Pod", name, status, "status")
                self._sync_pods()
                return
            case Create(node) if ("Node", key_of(node)) not in objects:
                self._engine.apply(self._stage.create(node))
                self._sync_nodes(1 + self._refresh_image_counts())
            case Patch("Node", _, name, patch) if ("Node", f"/{name}") in objects:
                self._sync_nodes(self._patch_node(name, patch))
            case Delete("Node", _, name) if ("Node", f"/{name}") in objects:
                self._api.delete("Node", name)
                self._engine.delete("Node", f"/{name}")
                self._sync_nodes(1 + self._refresh_image_counts())
            case Patch("Pod", namespace, name, patch) if ("Pod", f"{namespace}/{name}") in objects:
                self._api.within(namespace).patch("Pod", name, patch)
                self._sync_pods()
            case Delete("Pod", namespace, name) if ("Pod", f"{namespace}/{name}") in objects:
                self._api.within(namespace).delete("Pod", name, gracePeriodSeconds=0)
                self._sync_pods()
            case _:
                return
        self._changes += 1

    def _schedule(self, namespace, name, start_time):
        api, engine, subject = self._api.within(namespace), self._engine, f"{namespace}/{name}"
        engine.apply(api.patch("Pod", name, {"spec": {"schedulingGates": None}}))
        before = list(engine.objects.values())
        lines = self._peer.about[subject]
        ends = (_BOUND, _BINDING_VOLUMES, *_FAILED)
        self._peer.wait_for(lambda: any(map(lines.get, ends)), f"attempt for {subject}")
        events, written = [], []
        if placed := lines[_BOUND] + lines[_BINDING_VOLUMES]:
            outcome = _placement(placed[0]["node"], lines)
            if lines[_BINDING_VOLUMES]:
                outcome.volumes, written = self._volume_choices(subject, lines)
                if "nominatedNodeName" not in engine.objects["Pod", subject]["status"]:
                    outcome.nominated = api.get("Pod", name)["status"].get("nominatedNodeName", "")
                # No volume controller runs, so the peer would wait for ever.
                binding = {"metadata": {"name": name}, "target": {"name": outcome.node}}
                api.request("POST", api.path("Pod", name, "binding"), binding)
            api.patch("Pod", name, {"status": {"startTime": start_time}}, "status")
        else:
            outcome, events = self._failure(subject, lines)
        claims = self._claims_of(subject)
        outcome.claims = peers_changes(before, claims)
        written += claims
        if DEALLOCATED in outcome.claims.values():
            self._sync_claims()
        case = Case(subject, outcome, self._profiles, before, *self._setting)
        self.results.append(Result(case, engine.answer(subject, outcome), self._changes))
        for obj in written:
            engine.apply(obj)
        for event in events:
            self._apply(*event)

    def _failure(self, subject, lines):
        """Reads the pod events up to the subject's condition, which the peer writes last."""
        events = []
        for event in self._pod_events:
            events.append(event)
            status = event[1]["status"]
            (condition,) = [
                c for c in status.get("conditions", ()) if c["type"] == "PodScheduled"
            ] or [{}]
            if key_of(event[1]) == subject and condition["reason"] != "SchedulingGated":
                break
        self._peer.read()
        displaced = {
            key_of(pod)
            for _, pod in events
            if "nodeName" not in pod["spec"] and "nominatedNodeName" not in pod["status"]
        }
        victims = {line["victim"] for each in lines.values() for line in each if "victim" in line}
        outcome = Outcome(
            reason=condition["reason"],
            message=condition["message"],
            nominated=status.get("nominatedNodeName", ""),
            victims=sorted(victims),
            displaced=sorted(displaced - {subject}),
        )
        return outcome, events

    def _claims_of(self, subject):
        pod, objects = self._engine.objects["Pod", subject], self._engine.objects
        if not any(kind == "DeviceClass" for kind, _ in objects):
            return []
        return claims_for(
            pod, self._api.within(pod["metadata"]["namespace"]).items("ResourceClaim")
        )

    def _sync_claims(self):
        """The peer knows its own allocations at once, but a deallocation only from its watch."""
        marker = manifest("ResourceClaim", f"marker-{next(self._serial)}", "default", spec={})
        self._stage.create(marker)
        self._peer.wait_for(lambda: self._peer.about[key_of(marker)], "event for a claim")

    def _volume_choices(self, subject, lines):
        """Waits until the peer has written its choice for each of the pod's unbound claims."""
        pod, objects = self._engine.objects["Pod", subject], self._engine.objects
        api = self._api.within(pod["metadata"]["namespace"])
        claims = [
            objects["PersistentVolumeClaim", f"{api.namespace}/{name}"]
            for name in _claim_names(pod)
        ]
        waiting = sum(BIND_COMPLETED not in _annotations(claim) for claim in claims)
        self._peer.wait_for(
            lambda: len(lines[_VOLUME_CHOSEN] + lines[_PROVISIONING]) == waiting, "volume choice"
        )
        choices = {line["PVC"]: line["PV"] for line in lines[_VOLUME_CHOSEN]}
        written = [api.get("PersistentVolume", name) for name in choices.values()]
        for line in lines[_PROVISIONING]:
            choices[line["PVC"]] = "provision"
            written.append(self._annotated_claim(api, line["PVC"].partition("/")[2]))
        return choices, written

    def _annotated_claim(self, api, name):
        def annotated():
            claim = api.get("PersistentVolumeClaim", name)
            return SELECTED_NODE in _annotations(claim) and claim

        return self._peer.wait_for(annotated, f"selected node on claim {name}")

    def _sync_pods(self):
        """The peer handles placed pods' events in order, and logs each before it acts on it.

        So once it logs the marker's, its cache holds all earlier ones. Pending pods' events need
        no such proof: the next subject arrives behind them.
        """
        self._marks += 1
        self._api.within("default").patch("Pod", "marker", self._mark())
        for kind, pod in self._pod_events:
            if key_of(pod) == key_of(_MARKER):
                break
            self._apply(kind, pod)
        seen = self._peer.about[key_of(_MARKER)]["Update event for scheduled pod"]
        self._peer.wait_for(lambda: len(seen) == self._marks, "event for the marker")

    def _sync_nodes(self, events):
        """The same for nodes, with an annotation on the first as the marker."""
        self._node_events += events
        self._node_events += self._patch_node("node-0", self._mark())
        counts = self._peer.counts
        self._peer.wait_for(
            lambda: sum(counts[each] for each in _NODE_EVENTS) == self._node_events, "node event"
        )

    def _refresh_image_counts(self):
        """The peer counts the nodes that hold a node's images anew only when that node changes."""
        names = [key.removeprefix("/") for kind, key in self._engine.objects if kind == "Node"]
        return sum(self._patch_node(name, self._mark()) for name in names)

    def _mark(self):
        return {"metadata": {"annotations": {"mark": str(next(self._serial))}}}

    def _patch_node(self, name, patch):
        """Whether it changed anything, and so made an event."""
        old, new = self._engine.objects["Node", f"/{name}"], self._api.patch("Node", name, patch)
        self._engine.apply(new)
        return new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]

    def _apply(self, kind, pod):
        if kind == "DELETED":
            self._engine.delete("Pod", key_of(pod))
        else:
            self._engine.apply(pod)


def _checked(event):
    if event[0] == "ERROR":
        raise RuntimeError(f"the watch on pods failed: {event[1]}")
    return event


def _placement(node, lines):
    totals = lines["Calculated node's final score for pod"]
    outcome = Outcome(node, sorted(line["node"] for line in totals) or [node])
    for line in lines["Plugin scored node for pod"]:
        if score := int(line["score"]):
            outcome.scores.setdefault(line["node"], {})[line["plugin"]] = score
    return outcome


def _claim_names(pod):
    for volume in pod["spec"]["volumes"]:
        if "ephemeral" in volume:
            yield f"{pod['metadata']['name']}-{volume['name']}"
        elif "persistentVolumeClaim" in volume:
            yield volume["persistentVolumeClaim"]["claimName"]


def _annotations(obj):
    return obj["metadata"].get("annotations", {})
