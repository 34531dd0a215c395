"""ResourceQuotas, how much of each is used, and which new objects their namespaces admit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from scheduler.inputs.api_server.limit_ranges import LimitRange
from scheduler.inputs.cluster.objects import World
from scheduler.inputs.manifest import POD_PATHS, Manifest, dig, is_stored
from scheduler.inputs.policies.amounts import in_millis, written
from scheduler.inputs.policies.refusal import AdmissionRefusal, RefusalReason
from scheduler.inputs.policies.usage import is_in_scope, scopes_of, unspecified, usage
from scheduler.kube.resources import Object
from scheduler.model import devices
from scheduler.model.devices.requests import IMPLICIT_RESOURCE_PREFIX
from scheduler.model.request import Millis
from scheduler.model.selectors import Requirement
from scheduler.model.wording import some_of

CLAIM, QUOTA = "PersistentVolumeClaim", "ResourceQuota"
CLAIM_KINDS = (CLAIM, devices.CLAIM)


class Quota(Struct, frozen=True):
    name: str
    hard: Millis
    scopes: frozenset[Requirement]
    used: Millis = field(default_factory=dict)

    @classmethod
    def of(cls, body: Object) -> "Quota":
        """The quota of a manifest, with nothing used."""
        hard = dict(sorted(in_millis(dig(body, "spec", "hard")).items()))
        return cls(body["metadata"].get("name", ""), hard, scopes_of(body))

    def __str__(self) -> str:
        return f"ResourceQuota {self.name}"

    def copy(self) -> "Quota":
        return replace(self, used={**self.used})

    def covers(self, kind: str, body: Object) -> bool:
        return all(is_in_scope(scope, kind, body) for scope in self.scopes)

    def charge(self, usage: Millis, times: int = 1) -> None:
        for name in usage.keys() & self.hard:
            self.used[name] = max(self.used.get(name, 0) + times * usage[name], 0)

    def unmet_demand(self, spec: Object) -> AdmissionRefusal | None:
        lacking = {name: found for name in self.hard if (found := unspecified(name, spec))}
        if not lacking:
            return None
        why = "; ".join(f"{name} for {some_of(found)}" for name, found in lacking.items())
        fix = "Give each container those, or add a LimitRange that has defaults for them."
        path = ("spec", "containers")
        return AdmissionRefusal(
            RefusalReason.QUOTA_DEMAND,
            "Pod",
            str(self),
            f"must specify {why}",
            fix,
            min(lacking),
            path,
        )

    def excess(self, kind: str, usage: Millis) -> AdmissionRefusal | None:
        """The refusal if `usage` exceeds the quota. Only the resources that it asks for count."""
        needed = {name: self.used.get(name, 0) + usage.get(name, 0) for name in self.hard}
        over = [name for name, most in self.hard.items() if usage.get(name) and needed[name] > most]
        if not over:
            return None

        def listed(amounts: Millis) -> str:
            return ",".join(f"{name}={written(name, amounts.get(name, 0))}" for name in over)

        why = (
            f"exceeded quota, requested: {listed(usage)}, used: {listed(self.used)}, "
            f"limited: {listed(self.hard)}"
        )
        fix = f"Raise {' and '.join(over)} in {self}, or use less of it in the namespace."
        return AdmissionRefusal(RefusalReason.QUOTA, kind, str(self), why, fix, over[0])


class QuotaUsage(Struct, frozen=True):
    """The LimitRanges and quotas by namespace. Objects must have their defaults and namespace."""

    limit_ranges: Mapping[str, Sequence[LimitRange]]
    quotas: Mapping[str, Sequence[Quota]]
    now: float = 0
    provided: Mapping[str, Sequence[str]] = {}
    """The extended resources that each DeviceClass provides. Its claims count as those too."""

    @classmethod
    def of_empty_namespaces(cls, manifests: Iterable[Manifest], now: float = 0) -> "QuotaUsage":
        ranges, quotas = defaultdict(list), defaultdict(list)
        for each in manifests:
            if each.kind == "LimitRange":
                ranges[each.namespace].append(LimitRange(each.body))
            elif each.kind == "ResourceQuota":
                quotas[each.namespace].append(Quota.of(each.body))
        return cls(dict(ranges), dict(quotas), now)

    @classmethod
    def of(cls, world: World) -> "QuotaUsage":
        """The usage with every existing object charged, and no less than each `status.used`."""
        total = cls.of_empty_namespaces(world.manifests("LimitRange"), world.now)
        held: dict[str, list[Manifest]] = {e.namespace: [] for e in world.manifests(QUOTA)}
        for kind in (QUOTA, *POD_PATHS, *CLAIM_KINDS) if held else ():
            for manifest in world.manifests(kind):
                if (own := held.get(manifest.namespace)) is not None:
                    own.append(manifest)
        known = world.memo.get(QUOTA, {})
        total = replace(total, provided=_provided(world) if held else {})
        counts = {
            name: _count(own, world, total.provided, known.get(name)) for name, own in held.items()
        }
        world.memo[QUOTA] = counts
        return replace(total, quotas={name: each.quotas for name, each in counts.items()}).copy()

    def copy(self) -> "QuotaUsage":
        quotas = {key: [each.copy() for each in own] for key, own in self.quotas.items()}
        return replace(self, quotas=quotas)

    def guards(self, namespace: str) -> bool:
        return namespace in self.quotas or namespace in self.limit_ranges

    def refusals(self, kind: str, body: Object) -> Iterator[AdmissionRefusal]:
        """An object's refusals, in the order in which the API server finds them."""
        for limit_range in self.limit_ranges.get(body["metadata"]["namespace"], ()):
            yield from limit_range.refusals(kind, body)
        if quotas := self._covering(kind, body):
            if kind == "Pod":
                yield from filter(None, (each.unmet_demand(body["spec"]) for each in quotas))
            asked = usage(kind, body, self.now, self.provided)
            yield from filter(None, (each.excess(kind, asked) for each in quotas))

    def refusal(self, kind: str, body: Object) -> AdmissionRefusal | None:
        return next(self.refusals(kind, body), None)

    def admit(self, kind: str, body: Object) -> AdmissionRefusal | None:
        """Charges an object, unless it is refused."""
        if (refusal := self.refusal(kind, body)) is None:
            self.charge(kind, body)
        return refusal

    def charge(self, kind: str, body: Object, times: int = 1) -> None:
        for quota in self._covering(kind, body):
            quota.charge(usage(kind, body, self.now, self.provided), times)

    def release(self, kind: str, body: Object) -> None:
        self.charge(kind, body, -1)

    def _covering(self, kind: str, body: Object) -> list[Quota]:
        quotas = self.quotas.get(body["metadata"]["namespace"], ())
        return [each for each in quotas if each.covers(kind, body)]


class _Counted(NamedTuple):
    """A namespace's quotas. A loaded cluster counts again only where something has changed."""

    quotas: Sequence[Quota]
    counted: list[object]
    as_of: float | None
    """The time of the count, if a pod is terminating, since its charge expires."""


def _provided(world: World) -> dict[str, Sequence[str]]:
    return {
        each.name: (IMPLICIT_RESOURCE_PREFIX + each.name, resource)
        for each in world.manifests(devices.CLASS)
        if world.features.dra_extended_resource
        and (resource := dig(each.body, "spec", "extendedResourceName"))
    }


def _count(
    manifests: list[Manifest],
    world: World,
    provided: Mapping[str, Sequence[str]],
    known: _Counted | None,
) -> _Counted:
    counted = [each.body for each in manifests]
    if replaced := world.replaced:
        counted += (replaced[each].body for each in manifests if each in replaced)
    if known and known.counted == [provided, *counted] and known.as_of in (None, world.now):
        return known
    total = replace(QuotaUsage.of_empty_namespaces(manifests, world.now), provided=provided)
    [quotas], superseded = total.quotas.values(), []
    for manifest in manifests:
        old = replaced.get(manifest, manifest)
        if manifest.kind != QUOTA and has_been_created(old.body):
            total.charge(manifest.kind, old.body)
            if manifest.kind == "Pod" and not has_been_created(manifest.body):
                superseded.append(old.body)
    for quota, manifest in zip(quotas, (e for e in manifests if e.kind == QUOTA), strict=True):
        if scopes_of(replaced.get(manifest, manifest).body) == quota.scopes:
            for name, told in in_millis(dig(manifest.body, "status", "used")).items():
                quota.used[name] = max(told, quota.used.get(name, 0))
    for body in superseded:
        total.release("Pod", body)
    runs_out = any("deletionTimestamp" in body["metadata"] for body in counted)
    return _Counted(quotas, [provided, *counted], world.now if runs_out else None)


def has_been_created(body: Object) -> bool:
    """Whether an object was dumped, or is written with a phase or a node."""
    return bool(is_stored(body) or dig(body, "status", "phase") or dig(body, "spec", "nodeName"))
