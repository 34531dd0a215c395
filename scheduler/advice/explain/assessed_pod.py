"""A pod and its assessment, with everything else that the advice on it needs."""

from functools import cached_property

from msgspec import Struct

from scheduler.advice.misspellings import LabelIndex
from scheduler.cache.arrays import Mask
from scheduler.inputs.cluster.objects import ClusterObjects
from scheduler.kube.resources import Object
from scheduler.model.pod import Pod
from scheduler.plugins.interface import Cause, Rejection
from scheduler.simulation.assessment import Assessment
from scheduler.simulation.simulation import Simulation


class AssessedPod(Struct, frozen=True, dict=True):
    pod: Pod
    body: Object
    """The pod's manifest, which shows where a rule came from."""
    assessment: Assessment
    simulation: Simulation

    @property
    def objects(self) -> ClusterObjects:
        return self.simulation.objects

    def rejections(self, *causes: Cause) -> list[Rejection]:
        """The rejections with these causes. For a DaemonSet's pod, only those of its own node."""
        own = (each for _, each in self.assessment.rejections if each.cause in causes)
        return [each for each in own if (each.nodes & self._named).any()]

    def lacking_resources(self) -> list[str]:
        return [*dict.fromkeys(each.resource or "" for each in self.rejections(Cause.RESOURCE))]

    def open_but_for(self, *causes: Cause) -> Mask:
        mask = self.assessment.view.nodes.everywhere()
        for _, rejection in self.assessment.rejections:
            if rejection.cause not in causes:
                mask &= ~rejection.nodes
        return mask

    @cached_property
    def node_labels(self) -> LabelIndex:
        return LabelIndex(node.labels for node in self.assessment.view.nodes)

    @cached_property
    def _named(self) -> Mask:
        return self.open_but_for(*(set(Cause) - {Cause.NODE_NAME}))
