"""The requests by which a scheduler reports on a PodGroup."""

import hashlib
import time

from scheduler.kube.client import MERGE_PATCH, Client
from scheduler.kube.errors import ApiError
from scheduler.kube.resources import EVENT, Object, path_of
from scheduler.kube.timestamps import micro_timestamp
from scheduler.model.gangs import VOLCANO, PodGroup
from scheduler.model.kinds import Kind

NOT_HONOURED = "FieldsNotHonoured"


async def patch_pod_group_status(
    client: Client, kind: Kind, group: PodGroup, status: Object
) -> None:
    # Volcano's CRD has no status subresource.
    path = path_of(kind, group.namespace, group.name, "" if kind.key == VOLCANO else "status")
    await client.send(
        "PATCH", path, {"metadata": {"uid": group.uid}, "status": status}, MERGE_PATCH
    )


async def warn_once(client: Client, kind: Kind, group: PodGroup, profile: str, note: str) -> None:
    """The Event's name follows from its note, so that the next leader does not say it again."""
    digest = hashlib.sha256(f"{group.uid} {note}".encode()).hexdigest()[:16]
    event = {
        "apiVersion": EVENT.api_version,
        "kind": EVENT.name,
        "metadata": {"name": f"{group.name[:236].rstrip('.-')}.{digest}"},
        "eventTime": micro_timestamp(time.time()),
        "reportingController": profile,
        "reportingInstance": profile[-128:],
        "type": "Warning",
        "reason": NOT_HONOURED,
        "action": "Scheduling",
        "note": note[:250],
        "regarding": {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "namespace": group.namespace,
            "name": group.name,
            "uid": group.uid,
        },
    }
    try:
        await client.send("POST", path_of(EVENT, group.namespace), event)
    except ApiError as error:
        if error.status != 409:
            raise
