"""Containers that a webhook adds to a workload's pods, such as a service mesh's proxy."""

from collections.abc import Iterator

from scheduler.inputs.api_server.limit_ranges import CONTAINER_LISTS
from scheduler.inputs.manifest import Manifest, dig, is_stored
from scheduler.inputs.workloads import Workload, controller_of
from scheduler.kube.resources import Object
from scheduler.model.wording import some_of
from scheduler.simulation.simulation import Simulation

_TAKE_ROOM = ("name", "image", "resources", "ports", "restartPolicy")


class InjectedContainers:
    """Those that a workload's newest pod has, and that the template it was made from lacks."""

    def __init__(self, manifest: Manifest, simulation: Simulation) -> None:
        self._workload = Workload.of(manifest)
        self._running: Object = {}
        self.names: list[str] = []
        pods = simulation.existing.of_workload.get(self._workload, ())
        if newest := next(filter(is_stored, reversed(pods)), None):
            self._running = newest["spec"]
            running, own = _names(self._running), _names(manifest.pod_spec)
            written = _names(_maker_of(newest, manifest, simulation).pod_spec)
            # A pod that lacks one of the template's containers is of another revision.
            if set(written) <= set(running):
                self.names = [name for name in running if name not in (*written, *own)]

    def added_to(self, spec: Object) -> Object:
        """Each goes where the running pod has it, since the order of init containers counts."""
        for field in CONTAINER_LISTS if self.names else ():
            containers = [*spec.get(field, ())]
            for index, each in enumerate(self._running.get(field, ())):
                if each.get("name") in self.names:
                    containers.insert(index, {key: each[key] for key in _TAKE_ROOM if key in each})
            spec = spec | {field: containers} if containers else spec
        return spec

    def notes(self) -> Iterator[str]:
        if self.names:
            yield (
                f"The pods of {self._workload} have containers that their template lacks: "
                f"{some_of(self.names)}. New replicas are sized with them."
            )


def _maker_of(pod: Object, manifest: Manifest, simulation: Simulation) -> Manifest:
    """The pod's ReplicaSet, or else its workload as it was before the files replaced it."""
    objects, owner = simulation.objects, controller_of(pod)
    if owner.get("kind") == "ReplicaSet":
        manifest = objects.get("ReplicaSet", manifest.namespace, owner.get("name", "")) or manifest
    return objects.replaced.get(manifest, manifest)


def _names(spec: Object) -> list[str]:
    containers = (each for field in CONTAINER_LISTS for each in spec.get(field) or ())
    return [name for each in containers if (name := dig(each, "name"))]
