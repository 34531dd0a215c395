"""Finds the pending pods that the filters cannot tell apart, so that one is judged for all."""

from collections.abc import Hashable
from functools import cached_property
from operator import attrgetter
from types import MappingProxyType

from msgspec.structs import replace

from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.model.selectors import OF_ONE_REPLICA
from scheduler.model.volumes import ClaimUse
from scheduler.plugins.devices.demand import likeness_of_claims
from scheduler.simulation.simulation import Simulation

_COMPARED_APART = {"labels", "annotations", "request", "volumes", "claims"}
_NOT_READ_BY_FILTERS = {"uid", "name", "created_at", "started_at", "generation", "condition"}
_other_fields = attrgetter(*(set(Pod.__struct_fields__) - _COMPARED_APART - _NOT_READ_BY_FILTERS))
_MAPPINGS = (MappingProxyType, dict)


class Likeness:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._view = View(simulation.cluster)
        self._storage = simulation.cluster.storage

    def of(self, pod: Pod) -> Hashable:
        return (
            tuple(map(_hashable, _other_fields(pod))),
            id(pod.request),  # Equal requests are one object.
            self._metadata(pod),
            replace(pod.volumes, claims=()),
            tuple(self._claim(use, pod) for use in pod.volumes.claims),
            likeness_of_claims(pod, self._simulation.cluster),
            self._simulation.engine.may_relax(pod),
            # A nominee is the one pod that its own nomination leaves room for.
            pod.nominated_node and pod.uid,
        )

    def _metadata(self, pod: Pod) -> Hashable:
        if self._simulation.configuration.profile(pod.scheduler_name).has_custom_filters:
            return _hashable(pod.labels), _hashable(pod.annotations), pod.created_at
        if OF_ONE_REPLICA.isdisjoint(pod.labels):
            return _hashable(pod.labels)
        # Such labels matter only where a selector reads them.
        rules = pod.rules
        own = [each.selector for each in rules.pod_terms] + [each.selector for each in rules.spread]
        return (
            frozenset(item for item in pod.labels.items() if item[0] not in OF_ONE_REPLICA),
            frozenset(self._view.terms_selecting(pod)),
            tuple(selector and selector.matches(pod.labels) for selector in own),
            tuple(pod.labels.get(key) for each in rules.spread for key in each.match_label_keys),
        )

    def _claim(self, use: ClaimUse, pod: Pod) -> Hashable:
        """A claim without its identity, so that a StatefulSet's replicas compare equal."""
        claim, role = self._storage.claims.get(use.name, pod.namespace), claim_role(use, pod)
        if claim is None:
            return role
        if "ReadWriteOncePod" in claim.access_modes:
            return claim.uid
        volume = self._storage.volumes.get(claim.volume_name)
        if not claim.volume_name and (claim.namespace, claim.name) in self._promised:
            return claim.uid
        return (
            role,
            replace(claim, uid="", name="", resource_version="", volume_name="", owner_uid=""),
            (bool(claim.volume_name), claim.owner_uid == pod.uid),
            volume and (volume.nodes, _hashable(volume.labels)),
            volume and volume.attachable and volume.attachable.driver,
        )

    @cached_property
    def _promised(self) -> set[tuple[str, str]]:
        references = (volume.claim_ref for volume in self._storage.volumes)
        return {(each.namespace, each.name) for each in references if each}


def claim_role(use: ClaimUse, pod: Pod) -> str:
    """A claim's name without the pod's, which is how controllers derive it."""
    return use.name.removesuffix(f"-{pod.name}").removeprefix(f"{pod.name}-")


def _hashable(value: object) -> Hashable:
    return frozenset(value.items()) if isinstance(value, _MAPPINGS) else value
