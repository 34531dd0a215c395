"""Groups the Pending pods by cause, and finds the best fix for each."""

from collections import Counter
from collections.abc import Hashable, Iterator

from scheduler.advice.arguments import require_namespace
from scheduler.advice.explain.builder import ExplanationBuilder
from scheduler.advice.explain.causes import outside_causes
from scheduler.advice.explain.report import HintTopic
from scheduler.advice.not_created import refused_workloads, stalled_updates
from scheduler.advice.pending import diagnosis
from scheduler.advice.pending.diagnosis import Diagnoses, Diagnosis
from scheduler.advice.pending.report import PendingReport, StuckPods
from scheduler.advice.rejections import example_rejections
from scheduler.advice.report import InputNotes
from scheduler.advice.room_pointer import point_to_make_room
from scheduler.inputs.cluster.missing_kinds import notes_on_input, require_whole_view, uses_volumes
from scheduler.inputs.manifest import dig, is_stored
from scheduler.kube.resources import Object
from scheduler.model.pod import Pod
from scheduler.model.wording import some_of
from scheduler.plugins.interface import Cause
from scheduler.simulation.controllers.volume_claims import Attachments, VolumeClaims
from scheduler.simulation.gangs import Awaited
from scheduler.simulation.loaded import WhatIfSession
from scheduler.simulation.selection import notes_on_unplanned
from scheduler.simulation.settings import Settings
from scheduler.simulation.simulation import Simulation

_MOST_SEARCHES_FOR_MOVES = 5
_NOT_ABOUT_NODES = {
    diagnosis.GATED: "Remove the gates, or see to the controller that should remove them.",
    diagnosis.UNANSWERED: "Start that scheduler, or correct spec.schedulerName.",
    diagnosis.FITS_NOW: (
        "Wait for the next attempt. If they stay, their scheduler is down or has other rules "
        "(see --config)."
    ),
    diagnosis.PREEMPTING: "Wait, or see what keeps the victims terminating, such as a finalizer.",
    diagnosis.ERROR: "Correct the rule, or the pod that it fails on.",
    diagnosis.NO_NODES: "Add a node.",
}
# These fixes are given when no single change to the pod would help.
_LAST_RESORTS: dict[str, str] = {
    Cause.MISSING_CLAIM: "Create the claim, or correct its name in the pod.",
    Cause.UNUSABLE_CLAIM: "Create the claim anew.",
    Cause.UNBOUND_CLAIM: "See to the claim's StorageClass and its provisioner, or add a volume.",
    Cause.MISSING_VOLUME: "Restore the volume, or create the claim anew.",
    Cause.NO_VOLUME: "Add a volume that suits the claim.",
    Cause.STORAGE_CAPACITY: "Add storage, or claim less.",
    Cause.VOLUME_IN_USE: "Stop the pod that uses the volume.",
    Cause.DEVICES: "Add or free devices that suit the claim, or create what it lacks.",
    Cause.NOT_EVALUATED: "Correct the pod, or leave it to a scheduler that can judge it.",
    Cause.HELD: "No node would help: a rule of the scheduler's configuration holds the pod.",
    Cause.CORDON: "Uncordon a node.",
    Cause.GANG: "Create the members that the group lacks, or add room for all of them.",
}
_FOR_A_GANG = {
    Awaited.DEFINITION: "Create, correct or allow reading its PodGroup, or fix its annotations.",
    Awaited.MEMBERS: "Create the members that the group lacks, or lower its minimum.",
    Awaited.ROOM: "Add room for all the members, or lower the group's minimum.",
    Awaited.HELD_ROOM: "Wait for the pods on the nodes that are held for it to end, or add room.",
    Awaited.VICTIMS: _NOT_ABOUT_NODES[diagnosis.PREEMPTING],
}


def find_pending(session: WhatIfSession, namespace: str | None) -> PendingReport:
    objects = session.objects
    require_whole_view(objects, with_volumes=False)
    require_namespace(objects, namespace)
    simulation = session.simulate(waits_are_over=False)
    claims, bodies = VolumeClaims(simulation), {}
    claims.bind_written()
    simulation.add_all("Pod", unplaced := [pod.body for pod in simulation.existing.unplaced()])
    for body in unplaced:
        metadata = body["metadata"]
        is_covered = namespace in (None, metadata["namespace"])
        if is_covered and simulation.engine.pending(metadata["uid"]):
            bodies[metadata["uid"]] = body
            if not is_stored(body):
                claims.prepare(body, ())
    require_whole_view(objects, with_volumes=any(map(uses_volumes, bodies.values())))

    diagnoses = Diagnoses(simulation)
    alike: dict[Hashable, tuple[Diagnosis, list[Pod]]] = {}
    for pod in filter(None, map(simulation.engine.pending, bodies)):
        cause = diagnoses.of(pod)
        alike.setdefault(cause.key, (cause, []))[1].append(pod)
    largest_first = sorted(alike.values(), key=lambda each: -len(each[1]))
    causes = [
        _stuck(cause, pods, bodies, simulation, session.settings, rank < _MOST_SEARCHES_FOR_MOVES)
        for rank, (cause, pods) in enumerate(largest_first)
    ]
    refused = (*stalled_updates(simulation, namespace), *refused_workloads(simulation, namespace))
    notes = (
        *_notes_on_attachments(simulation, namespace),
        *notes_on_input(objects, bodies.values(), creates=False),
        *notes_on_unplanned(objects),
    )
    each_once = [*{each.workload: each for each in refused}.values()]
    return PendingReport(namespace, causes, each_once, notes, input=InputNotes.of(objects))


def _stuck(
    cause: Diagnosis,
    pods: list[Pod],
    bodies: dict[str, Object],
    simulation: Simulation,
    settings: Settings,
    looks_for_moves: bool,
) -> StuckPods:
    objects = simulation.objects
    owners = [objects.workload_of(bodies[pod.uid]) for pod in pods]
    workloads = Counter(owners)
    example = pods[owners.index(workloads.most_common(1)[0][0])]
    details, fix = _advice(cause, example, bodies[example.uid], simulation)
    if cause.kind in (diagnosis.UNANSWERED, diagnosis.FITS_NOW):
        details = [*outside_causes(example, objects, settings)]
    if looks_for_moves and cause.kind not in _NOT_ABOUT_NODES:
        details += point_to_make_room(example, simulation)
    return StuckPods(
        str(cause.kind),
        cause.summary,
        [str(pod) for pod in pods],
        workloads,
        max(objects.now - pods[0].created_at, 0) if pods[0].created_at else None,
        str(example),
        example.scheduler_name,
        details,
        fix,
        cause.shortfall,
    )


def _advice(
    cause: Diagnosis, pod: Pod, body: Object, simulation: Simulation
) -> tuple[list[str], str]:
    if cause.kind in _NOT_ABOUT_NODES:
        return [], _NOT_ABOUT_NODES[cause.kind]
    if cause.kind == Cause.GANG:
        fix = _FOR_A_GANG[cause.shortfall.awaits] if cause.shortfall else _LAST_RESORTS[cause.kind]
        return [], fix
    explanation = ExplanationBuilder(pod, body, simulation).build_advice()
    # The message counts every node, and a DaemonSet's pod has only its own.
    is_daemon = pod.owner is not None and pod.owner.kind == "DaemonSet"
    details = [explanation.message or ""] * (not is_daemon)
    details += example_rejections(pod.uid, simulation)
    details += (hint.message for hint in explanation.hints)
    # Correcting a mistake in a rule is better than dropping the rule.
    mistakes = [hint for hint in explanation.hints if hint.topic is not HintTopic.SOURCE]
    best = next(iter(explanation.changes or explanation.annotations), explanation.priority)
    if best and not mistakes:
        first = "Add room. Or: " * (best is explanation.priority)
        return details, f"{first}{best.change}. It then fits on {some_of(best.nodes)}."
    if hints := mistakes or explanation.hints:
        return details, hints[0].fix
    anyway = "Add a node that suits the pod: no single change to the pod would help."
    return details, _LAST_RESORTS.get(cause.kind, anyway)


def _notes_on_attachments(simulation: Simulation, namespace: str | None) -> Iterator[str]:
    """Notes on the pods that have a node, but whose volume is attached to another."""
    attachments, placed = Attachments(simulation), simulation.cluster.pods
    for manifest in simulation.objects.manifests("Pod"):
        is_starting = dig(manifest.body, "status", "phase") == "Pending"
        pod = placed.get(manifest.body["metadata"]["uid"]) if is_starting else None
        if pod and namespace in (None, pod.namespace):
            for attached in attachments.elsewhere(pod, pod.node_name):
                yield f"{pod} is on {pod.node_name}, but cannot start: {attached}. {attached.fix}"
