"""Why the API server would not create an object."""

from enum import StrEnum
from typing import NamedTuple

from scheduler.documents.document import FieldPath


class RefusalReason(StrEnum):
    QUOTA = "quota"
    """A quota is used up."""
    QUOTA_DEMAND = "quota-demand"
    """A quota demands a request or a limit that a container lacks."""
    LIMIT_RANGE = "limit-range"
    INVALID = "invalid"


class AdmissionRefusal(NamedTuple):
    ground: RefusalReason
    kind: str
    """The kind of the refused object: the pod, or something that it cannot do without."""
    by: str
    """The policy that refuses it, such as `ResourceQuota team-cap`."""
    why: str
    fix: str
    resource: str | None = None
    path: FieldPath = ()
    """The path from the refused object to the field at fault."""

    def __str__(self) -> str:
        what = {"Pod": "the pod", "PersistentVolumeClaim": "its claim"}.get(self.kind)
        return f"{self.by} refuses {what or f'its {self.kind}'}: {self.why}"

    def to_json(self) -> dict[str, str | None]:
        return {
            "ground": self.ground,
            "kind": self.kind,
            "by": self.by,
            "resource": self.resource,
            "message": self.why,
            "fix": self.fix,
        }
