"""What the controller manager would do for ResourceClaims: make them for pods, and free them."""

from typing import NamedTuple

from msgspec.structs import replace

from scheduler.cache.devices.inventory import DeviceChoices
from scheduler.inputs.api_server.creation import invented_uid
from scheduler.inputs.cluster.objects import ClusterObjects
from scheduler.inputs.manifest import dig, is_stored
from scheduler.kube.resources import Object
from scheduler.model import devices
from scheduler.model.devices.claims import ResourceClaim, parse_claim_template
from scheduler.model.devices.requests import ClaimSpec
from scheduler.model.wire import UnreadableError
from scheduler.simulation.simulator import Placed, Simulator


class GivenDevice(NamedTuple):
    claim: str
    request: str
    driver: str
    pool: str
    device: str


def devices_given(placed: Placed) -> list[GivenDevice]:
    """The devices of a placed pod, including those of claims that were allocated before."""
    return [
        GivenDevice(choice.claim.name, use.request, *use.device)
        for choices in placed.reservations.values()
        if isinstance(choices, DeviceChoices)
        for choice in choices.claims
        if (allocation := choice.allocation or choice.claim.allocation)
        for use in allocation.uses
    ]


def with_claims_made(pod: Object, objects: ClusterObjects, engine: Simulator) -> Object:
    """A pending pod with a status that names a claim for each of its templates that exists."""
    if not (entries := pod["spec"].get("resourceClaims")) or pod["spec"].get("nodeName"):
        return pod
    statuses = {each["name"]: each for each in dig(pod, "status", "resourceClaimStatuses") or ()}
    for entry in entries:
        if entry["name"] not in statuses and (claim := _claim_for(entry, pod, objects, engine)):
            engine.put(devices.CLAIM, claim)
            statuses[entry["name"]] = {"name": entry["name"], "resourceClaimName": claim.name}
    status = pod.get("status", {}) | {"resourceClaimStatuses": list(statuses.values())}
    return pod | {"status": status}


def _claim_for(
    entry: Object, pod: Object, objects: ClusterObjects, engine: Simulator
) -> ResourceClaim | None:
    namespace, owner = pod["metadata"]["namespace"], pod["metadata"]["uid"]
    template_name = entry.get("resourceClaimTemplateName", "")
    template = objects.get(devices.CLAIM_TEMPLATE, namespace, template_name)
    # What the cluster has not made so far, it is not expected to make now.
    if template is None or (is_stored(pod) and is_stored(template.body)):
        return None
    claims, name = engine.cluster.devices.claims, f"{pod['metadata']['name']}-{entry['name']}"
    uid = invented_uid(devices.CLAIM, namespace, f"{owner}/{entry['name']}")
    if uid in claims.by_uid:
        return claims.by_uid[uid]
    if claims.get(name, namespace):
        name += f"-{uid[:5]}"
    try:
        spec, unreadable = parse_claim_template(template.body), None
    except UnreadableError as error:
        spec, unreadable = ClaimSpec(), str(error)
    return ResourceClaim(uid, namespace, name, spec, owner_uid=owner, unreadable=unreadable)


def free_claims(pod_uid: str, engine: Simulator) -> None:
    """Releases a deleted pod's claims. A claim is deallocated when its last user leaves."""
    inventory = engine.cluster.devices
    for claim in inventory.used_by(pod_uid):
        others = tuple(each for each in claim.reserved_for if each.uid != pod_uid)
        if others or inventory.holders(claim):
            engine.put(devices.CLAIM, replace(claim, reserved_for=others))
        else:
            release_claim(claim, engine)


def release_claim(claim: ResourceClaim, engine: Simulator) -> None:
    if claim.for_extended_resources:
        engine.delete(devices.CLAIM, claim.uid)
    else:
        freed = replace(claim, allocation=None, reserved_for=(), reported=frozenset())
        engine.put(devices.CLAIM, freed)
