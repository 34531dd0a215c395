"""What the filters said of pods that fit nowhere, kept for their replicas in a simulation."""

from collections import deque

from msgspec.structs import replace

from scheduler.engine.cycle.filter_result import FilterResult
from scheduler.engine.cycle.framework import Framework
from scheduler.model.pod import Pod
from scheduler.plugins.devices.demand import wants_devices

_MOST_KEPT = 32


class LastFailures:
    """It follows no events: its owner must `clear` it whenever the cluster changes."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self._kept: deque[tuple[Pod, FilterResult]] = deque(maxlen=_MOST_KEPT)

    def clear(self) -> None:
        self._kept.clear()

    def can_serve(self, pod: Pod) -> bool:
        """Whether the filters ignore all that sets the pod apart, such as its name and its age."""
        framework = self._framework
        return not (
            pod.member_of
            or pod.volumes.claims
            or pod.rules.options.relax_spread_after is not None
            or pod.nominated_node
            or framework.nominations.node_of(pod.uid)
            or framework.configuration.profile(pod.scheduler_name).has_custom_filters
            or wants_devices(pod, framework.cluster)
        )

    def keep(self, filtered: FilterResult) -> None:
        self._kept.appendleft((_anonymous(filtered.pod), filtered))

    def of_replica(self, pod: Pod) -> FilterResult | None:
        like = _anonymous(pod) if self._kept else None
        return next((filtered for other, filtered in self._kept if other == like), None)


def _anonymous(pod: Pod) -> Pod:
    return replace(pod, uid="", name="", created_at=0.0, condition=None)
