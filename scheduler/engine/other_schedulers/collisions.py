"""Finding the placements that broke a hard rule because two schedulers decided at the same time.

The watch shows Bindings in the order in which they were made. Of two pods, the one that came second
is run through the filters again. If a filter rejects it on its node, and would not without the
other pod, the two have collided. If none does, one scheduler could have made both decisions.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from cachetools import TTLCache
from msgspec.structs import replace

from scheduler.cache.cluster import Cluster
from scheduler.cache.devices.conflicts import shown_rivals
from scheduler.cache.devices.inventory import DeviceChoices
from scheduler.cache.measures import MOST_ASKED_SINGLY
from scheduler.cache.view import View
from scheduler.engine.configuration import Configuration
from scheduler.engine.cycle.framework import with_soft_spread
from scheduler.engine.cycle.schedule_result import Placed
from scheduler.engine.other_schedulers.ties import THEIR_PROFILE, share_exclusive_claim, ties
from scheduler.engine.profile import Profile
from scheduler.model.devices.allocation import Allocation
from scheduler.model.devices.claims import ResourceClaim
from scheduler.model.pod import Pod
from scheduler.model.rules import NO_RULES
from scheduler.plugins.interface import Cause, Rejection
from scheduler.plugins.not_evaluated import rule_count

# In seconds: longer than a silent watch can delay the news of the other scheduler's pod.
WINDOW = 60
MOST_REMEMBERED = 50_000

# The filters whose answer another pod's arrival can change. The kubelet repeats only the last two,
# so the others come first: of several broken rules, we report one that needs our action.
_FILTERS = (
    *("InterPodAffinity", "VolumeRestrictions", "NodeVolumeLimits", "PodTopologySpread"),
    *("NodePorts", "NodeResourcesFit"),
)
_WHAT_BROKE = {
    Cause.ANTI_AFFINITY: "Required anti-affinity is broken on node {node}",
    Cause.EXISTING_ANTI_AFFINITY: "Required anti-affinity is broken on node {node}",
    Cause.VOLUME_IN_USE: "A volume that cannot be shared is used on node {node}",
    Cause.VOLUME_LIMIT: "Node {node} is over its limit of volumes",
    Cause.SPREAD: "A DoNotSchedule spread constraint is broken on node {node}",
    Cause.HOST_PORT: "Node {node} has two pods on one host port",
    Cause.RESOURCE: "Node {node} is over its allocatable {resources}",
}


class Collision(NamedTuple):
    ours: Placed
    cause: Cause
    message: str
    second: Pod | None = None
    """The other scheduler's pod, if it came second and so is the one that a filter rejects."""

    @property
    def is_settled_by_kubelet(self) -> bool:
        """Whether the kubelet refuses to run one of the two pods."""
        return self.cause in (Cause.RESOURCE, Cause.HOST_PORT)


class _Blame(NamedTuple):
    cause: Cause
    resources: list[str]
    culprits: Sequence[Pod]


class Collisions:
    def __init__(self, cluster: Cluster, configuration: Configuration) -> None:
        self._cluster, self._configuration = cluster, configuration
        self._in_flight: dict[str, Placed] = {}
        self._recent: TTLCache[str, Placed] = TTLCache(MOST_REMEMBERED, WINDOW)
        """Our pods that the watch has shown on their nodes."""
        self._arrivals: deque[tuple[float, str]] = deque(maxlen=MOST_REMEMBERED)
        """When other schedulers' pods came, for as long as a Binding of ours may be in flight."""
        self._allocated: TTLCache[tuple[str, str], Placed] = TTLCache(MOST_REMEMBERED, WINDOW)
        """By namespace and name, the claims that we allocate."""

    def we_decided(self, placed: Placed) -> None:
        self._in_flight[placed.pod.uid] = placed
        for claim, _ in _new_allocations(placed):
            self._allocated[claim.namespace, claim.name] = placed

    def forget(self, uid: str) -> None:
        """Our pod was not bound after all, or is deleted."""
        self._in_flight.pop(uid, None)

    def forget_all_but_assumed(self) -> None:
        """After a list, which drops the pods that were deleted while no watch was open."""
        assumed = self._cluster.assumed
        self._in_flight = {uid: each for uid, each in self._in_flight.items() if uid in assumed}

    def is_outdated(self, placed: Placed) -> bool:
        """Whether another scheduler has taken the pod's place since we decided on it."""
        return bool(self._with_arrivals(placed)) or self._has_lost_devices(placed)

    def ours_arrived(self, uid: str) -> list[Collision]:
        """The watch shows a pod on a node. It need not be one of ours."""
        placed, shown = self._in_flight.pop(uid, None), self._cluster.pods.get(uid)
        if placed is None or shown is None or shown.node_name != placed.node:
            return []
        self._recent[uid] = placed
        return self._with_arrivals(placed)

    def theirs_arrived(self, theirs: Pod, now: float) -> list[Collision]:
        if self._in_flight or self._cluster.landing:
            self._arrivals.append((now, theirs.uid))
        else:
            self._arrivals.clear()
        if not self._recent:
            return []
        if rule_count(theirs) > MOST_ASKED_SINGLY:
            # This check cannot be paused. Our own pods' rules still count against the pod.
            theirs = replace(theirs, rules=NO_RULES)
        elif theirs.rules.options.relax_spread_after is not None:
            theirs = with_soft_spread(theirs)
        if not (blame := self._blame(theirs, THEIR_PROFILE, self._newest_of_ours())):
            return []
        second = theirs if blame.cause is Cause.SPREAD else None
        return [
            Collision(placed, blame.cause, _describe(blame, placed.node, theirs), second)
            for culprit in blame.culprits
            if (placed := self._recent.get(culprit.uid))
        ]

    def claim_changed(self, uid: str) -> Iterator[Collision]:
        """Matches our allocations with the others', whichever the watch of claims shows first."""
        claim = self._cluster.devices.claims.by_uid.get(uid)
        if not (claim and self._allocated):
            return
        for rival in shown_rivals(claim, claim.allocation, self._cluster):
            sides = (claim.namespace, claim.name), (rival.namespace, rival.claim)
            for ours, theirs in (sides, sides[::-1]):
                if theirs not in self._allocated and (placed := self._allocated.pop(ours, None)):
                    message = (
                        f"Device {rival.use.device} is allocated beyond what it has: another "
                        f"scheduler allocated claim {'/'.join(theirs)} at the same time"
                    )
                    yield Collision(placed, Cause.DEVICES, message)
                    break

    def stands(self, collision: Collision) -> bool:
        """Whether our pod is still on its node, and the rule is still broken."""
        placed, pods = collision.ours, self._cluster.pods
        ours = pods.get(placed.pod.uid)
        if ours is None or ours.terminating:
            return False
        if collision.cause is Cause.DEVICES:
            return self._has_lost_devices(placed)
        if collision.second is None:
            judged, profile = self._as_decided(placed)
        elif (theirs := pods.get(collision.second.uid)) and not theirs.terminating:
            judged, profile = collision.second, THEIR_PROFILE
        else:
            return False
        view = View(self._cluster).without([judged])
        # Which of the two pods carries the anti-affinity term depends on which one is judged.
        broken = {_WHAT_BROKE[each.cause] for each in _rejections(judged, profile, view)}
        return _WHAT_BROKE[collision.cause] in broken

    def _as_decided(self, placed: Placed) -> tuple[Pod, Profile]:
        pod = replace(placed.pod, node_name=placed.node)
        profile = self._configuration.profile(pod.scheduler_name)
        return with_soft_spread(pod) if placed.relaxed_spread else pod, profile

    def _with_arrivals(self, placed: Placed) -> list[Collision]:
        """Judges our pod, if other schedulers' pods have come since we decided on it."""
        if not (self._arrivals and self._arrivals[-1][0] >= placed.decided_at):
            return []
        since = takewhile(lambda each: each[0] >= placed.decided_at, reversed(self._arrivals))
        arrivals = filter(None, (self._cluster.pods.get(uid) for _, uid in since))
        if not (blame := self._blame(*self._as_decided(placed), arrivals)):
            return []
        return [Collision(placed, blame.cause, _describe(blame, placed.node, blame.culprits[0]))]

    def _newest_of_ours(self) -> Iterator[Pod]:
        yield from filter(None, map(self._cluster.pods.get, reversed(list(self._recent))))

    def _blame(self, pod: Pod, profile: Profile, suspects: Iterable[Pod]) -> _Blame | None:
        """A filter that rejects the pod on its node, and the first suspects that it takes."""
        view = View(self._cluster).without([pod])
        if not (rejections := _rejections(pod, profile, view)):
            return None
        suspects = [each for each in suspects if not each.terminating]
        for cause in dict.fromkeys(each.cause for each in rejections):
            short = (it.resource for it in rejections if it.cause is cause)
            resources = sorted(filter(None, short))
            involved = [it for it in suspects if _is_involved(pod, profile, it, cause, view)]
            if resources:
                involved = [it for it in involved if it.request.amounts.keys() & resources]
            if culprits := _fewest_to_remove(involved, pod, profile, cause, view):
                return _Blame(cause, resources, culprits)
        return None

    def _has_lost_devices(self, placed: Placed) -> bool:
        return any(shown_rivals(*each, self._cluster) for each in _new_allocations(placed))


def _new_allocations(placed: Placed) -> Iterator[tuple[ResourceClaim, Allocation]]:
    for choices in placed.reservations.values():
        if isinstance(choices, DeviceChoices):
            yield from choices.new_allocations()


def _rejections(pod: Pod, profile: Profile, view: View) -> list[Rejection]:
    """Why the pod could not be placed on its node now, as far as other pods are the reason."""
    if (row := view.nodes.rows.get(pod.node_name)) is None:
        return []
    view = view.narrowed(view.nodes.named([pod.node_name]))
    plugins = filter(None, map(profile.filters.get, _FILTERS))
    found = (rejection for plugin in plugins for rejection in plugin.filter(pod, view))
    return [each for each in found if each.nodes[row] and each.cause in _WHAT_BROKE]


def _is_involved(pod: Pod, profile: Profile, other: Pod, cause: Cause, view: View) -> bool:
    """Whether the other pod is where a rejection for this cause could count it."""
    if cause not in (Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY, Cause.SPREAD):
        return other.node_name == pod.node_name or (
            cause is Cause.VOLUME_IN_USE and share_exclusive_claim(pod, other, view.cluster)
        )
    if (row := view.nodes.rows.get(other.node_name)) is None:
        return False
    here, there = view.nodes[view.nodes.rows[pod.node_name]].labels, view.nodes[row].labels
    keys = (tie.topology_key for tie in ties(pod, profile, other, view) if tie.cause is cause)
    return any(key in here and here[key] == there.get(key) for key in keys)


def _fewest_to_remove(
    suspects: Sequence[Pod], pod: Pod, profile: Profile, cause: Cause, view: View
) -> Sequence[Pod]:
    """Those of the first suspects without which the pod passes. None if it never does."""

    def passes_without(others: Sequence[Pod]) -> bool:
        return all(it.cause is not cause for it in _rejections(pod, profile, view.without(others)))

    if not (suspects and passes_without(suspects)):
        return ()
    last = bisect_left(range(len(suspects)), True, key=lambda n: passes_without(suspects[: n + 1]))
    # On one node a bystander may stand before the pod that matters, as one without a host port.
    return [suspects[last]] if passes_without([suspects[last]]) else suspects[: last + 1]


def _describe(blame: _Blame, node: str, theirs: Pod) -> str:
    what = _WHAT_BROKE[blame.cause].format(node=node, resources=", ".join(blame.resources))
    where = "there" if theirs.node_name == node else f"to {theirs.node_name}"
    return f"{what}: {theirs.scheduler_name} bound {theirs} {where} at the same time"
