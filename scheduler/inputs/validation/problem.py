"""Something wrong with one field."""

from typing import NamedTuple

from scheduler.documents.document import FieldPath

INVALID_FIELD = "invalid-field"
UNKNOWN_FIELD = "unknown-field"
DISABLED_FIELD = "disabled-field"
DUPLICATE_FIELD = "duplicate-field"


class Problem(NamedTuple):
    path: FieldPath
    message: str
    """The text that follows the field's name, such as `is required`."""
    fix: str
    rule: str = INVALID_FIELD
    """The name under which `lint` reports it."""

    def under(self, *path: str | int) -> "Problem":
        return self._replace(path=path + self.path)
