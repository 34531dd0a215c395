"""The requests by which a scheduler changes ResourceClaims.

Each names the version that it was decided on, so it fails with 409 if the claim has changed, and
takes effect at most once however often it is sent.

The server stores a driver's opaque parameters as the bytes that it was sent, and refuses any write
that changes those bytes. Every kind of patch does change them if they hold a space or a `<`, since
the server applies it to the claim rewritten as compact JSON. Only protobuf, which kube-scheduler
speaks, carries them unchanged. JSON does not show which claims are like that, so a write is tried
as a patch, which takes one request, and repeated as an update in protobuf if it is refused.
"""

from collections.abc import Sequence

import msgspec

from scheduler.kube import protobuf
from scheduler.kube.client import STRATEGIC_PATCH, Client
from scheduler.kube.errors import ApiError
from scheduler.kube.resources import POD, Object, path_of
from scheduler.kube.timestamps import timestamp
from scheduler.kube.writes import WRITE_TIMEOUT
from scheduler.model import devices
from scheduler.model.devices.claims import (
    FINALIZER,
    FOR_EXTENDED_RESOURCES,
    Consumer,
    NewAllocation,
    ResourceClaim,
    parse_resource_claim,
)
from scheduler.model.devices.pod_claims import RequestMapping
from scheduler.model.kinds import KINDS
from scheduler.model.pod import Pod

# A merge patch would drop the nulls in a driver's parameters.
_JSON_PATCH = "application/json-patch+json"
# The server gives up before we do, so that a write cannot land long after.
_IN_TIME = f"?timeout={WRITE_TIMEOUT - 1}s"

_VERSION = "/metadata/resourceVersion"
_FINALIZERS = "/metadata/finalizers"
_RESERVED_FOR = "/status/reservedFor"
# The fields that we write beside stored parameters, by their numbers in Kubernetes' .proto files.
_PROTOBUF_PATHS = {_VERSION: (1, 6), _FINALIZERS: (1, 14), _RESERVED_FOR: (3, 2)}
_CONSUMER_FIELDS = {"apiGroup": 1, "resource": 3, "name": 4, "uid": 5}


def _path(claim: ResourceClaim, subresource: str = "") -> str:
    return path_of(KINDS[devices.CLAIM], claim.namespace, claim.name, subresource)


async def read_claim(client: Client, claim: ResourceClaim) -> ResourceClaim | None:
    """What the server has under the claim's name."""
    try:
        return parse_resource_claim(await client.get(_path(claim)))
    except ApiError as error:
        if error.status == 404:
            return None
        raise


async def protect(client: Client, claim: ResourceClaim) -> ResourceClaim:
    """Adds the finalizer, so that the claim cannot vanish while its devices are in use."""
    return await _write(client, claim, "", {_FINALIZERS: [*claim.finalizers, FINALIZER]})


async def reserve(
    client: Client, claim: ResourceClaim, pod: Pod, allocation: NewAllocation | None, now: float
) -> ResourceClaim:
    fields: Object = {}
    if allocation:
        # A server without the feature drops the time.
        fields["/status/allocation"] = allocation.to_json() | {
            "allocationTimestamp": timestamp(now)
        }
    consumers = list(claim.reserved_for)
    if not claim.is_reserved_for(pod.uid):
        consumers.append(Consumer("pods", pod.name, pod.uid))
    return await _write(client, claim, "status", fields | _reserved_for(consumers))


async def unreserve(client: Client, claim: ResourceClaim, pod: Pod) -> ResourceClaim:
    others = [consumer for consumer in claim.reserved_for if consumer.uid != pod.uid]
    return await _write(client, claim, "status", _reserved_for(others))


def _reserved_for(consumers: list[Consumer]) -> Object:
    return {_RESERVED_FOR: msgspec.to_builtins(consumers)}


async def deallocate(client: Client, claim: ResourceClaim) -> ResourceClaim:
    return await _write(client, claim, "status", {"/status": {}})


async def create_claim(client: Client, claim: ResourceClaim, pod: Pod) -> ResourceClaim:
    """Creates the claim for a pod's extended resources."""
    owner = {
        "apiVersion": "v1",
        "kind": "Pod",
        "name": pod.name,
        "uid": pod.uid,
        "controller": True,
    }
    requests = [
        {"name": each.name, "exactly": {"deviceClassName": each.device_class, "count": each.count}}
        for each in claim.spec.options
    ]
    body = {
        "apiVersion": devices.API_VERSION,
        "kind": devices.CLAIM,
        "metadata": {
            "name": claim.name,
            "annotations": {FOR_EXTENDED_RESOURCES: "true"},
            "finalizers": [FINALIZER],
            "ownerReferences": [owner],
        },
        "spec": {"devices": {"requests": requests}},
    }
    path = path_of(KINDS[devices.CLAIM], claim.namespace) + _IN_TIME
    return parse_resource_claim(await client.request("POST", path, body))


async def delete_claim(client: Client, claim: ResourceClaim) -> None:
    others = [each for each in claim.finalizers if each != FINALIZER]
    claim = await _write(client, claim, "", {_FINALIZERS: others})
    if not claim.terminating:
        unchanged = {"uid": claim.uid, "resourceVersion": claim.resource_version}
        await client.send("DELETE", _path(claim) + _IN_TIME, {"preconditions": unchanged})


async def name_claim_in_pod(
    client: Client, pod: Pod, claim: ResourceClaim, mappings: Sequence[RequestMapping]
) -> None:
    """Tells the kubelet which of the claim's requests serve which container."""
    listed = [
        {"containerName": container, "resourceName": resource, "requestName": request}
        for container, resource, request in mappings
    ]
    status = {"resourceClaimName": claim.name, "requestMappings": listed}
    patch = {"metadata": {"uid": pod.uid}, "status": {"extendedResourceClaimStatus": status}}
    await client.send(
        "PATCH", path_of(POD, pod.namespace, pod.name, "status"), patch, STRATEGIC_PATCH
    )


async def _write(
    client: Client, claim: ResourceClaim, subresource: str, fields: Object
) -> ResourceClaim:
    fields = {_VERSION: claim.resource_version, **fields}
    patch = [{"op": "add", "path": path, "value": value} for path, value in fields.items()]
    url = _path(claim, subresource) + _IN_TIME
    try:
        reply = await client.request("PATCH", url, patch, _JSON_PATCH)
    except ApiError as error:
        if error.status != 422 or fields.keys() - _PROTOBUF_PATHS.keys():
            raise
        stored = await client.get_protobuf(_path(claim))
        for path, value in fields.items():
            items = value if isinstance(value, list) else [value]
            stored = protobuf.with_field(stored, _PROTOBUF_PATHS[path], [*map(_encode, items)])
        reply = await client.request("PUT", url, stored, protobuf.CONTENT_TYPE)
    return parse_resource_claim(reply)


def _encode(item: str | Object) -> bytes:
    """A string, or an entry of `reservedFor`."""
    if isinstance(item, str):
        return item.encode()
    return b"".join(protobuf.field(_CONSUMER_FIELDS[key], item[key].encode()) for key in item)
