"""Asking the API server what we may do."""

from scheduler.kube.client import Client
from scheduler.kube.resources import AnyKind, membership_of
from scheduler.model.wire import Record

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Permission(Record, frozen=True):
    """A verb on a resource. No namespace means all of them."""

    verb: str
    kind: AnyKind
    subresource: str = ""
    namespace: str | None = None
    name: str = ""

    @property
    def target(self) -> str:
        """As RBAC writes it: `pods/binding`, `leases.coordination.k8s.io in kube-system`."""
        text = f"{self.kind.plural}.{membership_of(self.kind)}".rstrip(".")
        text += f"/{self.subresource}" if self.subresource else ""
        text += f" {self.name}" if self.name else ""
        return f"{text} in {self.namespace}" if self.namespace else text


async def is_allowed(client: Client, permission: Permission) -> bool:
    attributes = {
        "verb": permission.verb,
        "group": membership_of(permission.kind),
        "resource": permission.kind.plural,
        "subresource": permission.subresource,
        "namespace": permission.namespace if permission.kind.namespaced else None,
        "name": permission.name,
    }
    review = await client.request("POST", _REVIEWS, {"spec": {"resourceAttributes": attributes}})
    return bool(review.get("status", {}).get("allowed"))
