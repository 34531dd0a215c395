"""Ways in which reality could fall short of a plan, though no scheduler would object."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from scheduler.advisor.owners import Workload
from scheduler.advisor.policies.namespace_selectors import namespace_selector
from scheduler.advisor.reading.manifest import dig, is_stored
from scheduler.advisor.rejections import describe
from scheduler.advisor.wording import some_of
from scheduler.advisor.world import World
from scheduler.engine.simulator import PluginError
from scheduler.plugins.interface import Cause
from scheduler.simulation.controllers.pods import Placement
from scheduler.simulation.simulation import Simulation

_CHECKED_BY_THE_KUBELET = (Cause.RESOURCE, Cause.HOST_PORT, Cause.NODE_AFFINITY)

Pods = Mapping[Workload, Sequence[Placement]]


def caveats(pods: Pods, simulation: Simulation) -> Iterator[str]:
    for workload, own in pods.items():
        if own[-1].node and "nodeName" in own[-1].body["spec"]:
            with suppress(PluginError):
                yield from _refused_by_the_kubelet(workload, own[-1], simulation)
    yield from _namespace_selectors(pods, simulation.world)
    yield from _autoscalers_without_a_target(simulation.world)


def _refused_by_the_kubelet(
    workload: Workload, placement: Placement, simulation: Simulation
) -> Iterator[str]:
    if (pod := simulation.cluster.pods.get(placement.uid)) is None:
        return
    row = simulation.cluster.nodes.rows[pod.node_name]
    assessment = simulation.engine.assess(replace(pod, node_name=""), [pod])
    rejections = (each for _, each in assessment.rejections if each.nodes[row])
    if found := next((each for each in rejections if each.cause in _CHECKED_BY_THE_KUBELET), None):
        yield (
            f"Warning: nodeName takes the pods of {workload} past every scheduler, and the kubelet "
            f"of {pod.node_name} would fail {placement.name}: {describe(found, row)}."
        )


def _namespace_selectors(pods: Pods, world: World) -> Iterator[str]:
    new = {key.namespace: own[-1].body for key, own in pods.items() if not is_stored(own[-1].body)}
    for name, pod in sorted(new.items()):
        known = world.get("Namespace", "", name)
        if entries := [*namespace_selector(known.body if known else None)]:
            selector = some_of(f"{key}={value}" for _, key, value in entries)
            is_applied = all(dig(pod, "spec", "nodeSelector", k) == v for _, k, v in entries)
            yield (
                f"Namespace {name} has the annotation {entries[0][0]}. If the API server honours "
                f"it, new pods also get the nodeSelector {selector}. The plan takes it that they "
                f"do{'' if is_applied else ' not'}."
            )


def _autoscalers_without_a_target(world: World) -> Iterator[str]:
    for (kind, namespace, name), autoscaler in world.autoscalers.items():
        is_written = not is_stored(autoscaler.manifest.body)
        if is_written and world.is_whole(kind) and not world.get(kind, namespace, name):
            yield f"{autoscaler} scales {kind} {namespace}/{name}, which was not found."
