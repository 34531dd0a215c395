"""Single changes to a pod's claims, or to other pods', that would let it fit."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from scheduler.advice.explain.assessed_pod import AssessedPod
from scheduler.advice.explain.report import Suggestion
from scheduler.model import devices
from scheduler.model.devices.claims import ResourceClaim
from scheduler.model.devices.common import DeviceToleration
from scheduler.model.devices.requests import ClaimSpec, Option
from scheduler.model.quantity import format_nano
from scheduler.plugins.devices.selectors import shorten
from scheduler.plugins.interface import Cause
from scheduler.simulation.assessment import PluginFailedError
from scheduler.simulation.state import ClusterState

_MOST_TRIED = 40
_MOST_HOLDERS_TRIED = 8

Change = tuple[str, ClaimSpec]


def find_device_changes(assessed: AssessedPod) -> list[Suggestion]:
    """Finds the changes that help, on the most nodes first. Freeing devices comes last."""
    pod, engine = assessed.pod, assessed.simulation.engine
    cluster, assessment = engine.cluster, assessed.assessment
    if not assessed.rejections(Cause.DEVICES):
        return []
    in_the_way = cluster.claims_in_the_way(pod, assessment.rejected_only_by("DynamicResources"))
    holders = [] if assessment.refusal else [*islice(in_the_way, _MOST_HOLDERS_TRIED)]

    def fitting(changed: ResourceClaim) -> list[str]:
        # With one selector dropped, the next may be evaluated on devices where it raises.
        with suppress(PluginFailedError), engine.transaction(cache_only=True):
            engine.put(devices.CLAIM, changed)
            return engine.assess(pod).nodes
        return []

    found: list[Suggestion] = []
    for claim in cluster.unallocated_claims(pod):
        source = next(each for each in pod.claims.references if each.claim == claim.name)
        owner = f"template {source.template}" if source.template else f"claim {claim.name}"
        for steps in islice(_graded_changes(claim.spec, cluster), _MOST_TRIED):
            tried = (
                Suggestion(f"{text} of {owner}", fitting(replace(claim, spec=spec)))
                for text, spec in steps
            )
            found += islice((each for each in tried if each.nodes), 1)
    found.sort(key=lambda each: -len(each.nodes))
    for claim in holders:
        if held := cluster.describe_allocation(claim):
            with engine.disregarding_users_of(claim):
                if nodes := fitting(replace(claim, allocation=None, reserved_for=())):
                    return [*found, Suggestion(f"Free {held}", nodes)]
    return found


def _graded_changes(spec: ClaimSpec, cluster: ClusterState) -> Iterator[list[Change]]:
    """Yields, for each kind of change to a claim, its steps from the smallest up."""
    traits = cluster.device_traits()
    taints = dict.fromkeys(taint for each in traits for taint in each.taints)
    for option in spec.options:

        def changed(text: str, option: Option = option, **fields: object) -> Change:
            return f"{text} request {option.name}", _with(spec, option, replace(option, **fields))

        if not cluster.device_classes.get(option.device_class):
            for other in islice(cluster.device_classes, _MOST_TRIED // 4):
                yield [changed(f"Name the class {other.name} in", device_class=other.name)]
        counts = range(min(option.count or 0, 33) - 1, 0, -1)
        yield [changed(f"Lower the count from {option.count} to {n} in", count=n) for n in counts]
        for expression in option.selectors:
            rest = tuple(each for each in option.selectors if each != expression)
            yield [changed(f"Drop the selector `{shorten(expression)}` from", selectors=rest)]
        for taint in (each for each in taints if each.repels(option.tolerations)):
            tolerations = (
                *option.tolerations,
                DeviceToleration(taint.key, "", taint.value, taint.effect),
            )
            yield [changed(f"Tolerate {taint} in", tolerations=tolerations)]
        for name, amount in option.capacity:
            values = {has.value for each in traits for key, has in each.capacity if key == name}
            lower = sorted((value for value in values if value < amount), reverse=True)[:8]
            yield [
                changed(
                    f"Lower {name} from {format_nano(amount)} to {format_nano(value)} in",
                    capacity=tuple(sorted((dict(option.capacity) | {name: value}).items())),
                )
                for value in lower
            ]
    for constraint in spec.constraints:
        others = tuple(each for each in spec.constraints if each != constraint)
        yield [(f"Drop {constraint} from the constraints", replace(spec, constraints=others))]


def _with(spec: ClaimSpec, old: Option, new: Option) -> ClaimSpec:
    requests = tuple(
        replace(request, options=tuple(new if each is old else each for each in request.options))
        for request in spec.requests
    )
    return replace(spec, requests=requests)
