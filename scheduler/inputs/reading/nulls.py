"""Removes nulls from objects, so that later code need not expect them."""

from typing import Any

from scheduler.documents.document import MAX_DEPTH

# The API server reads a null in these as an empty string or a zero, not as an absent key.
_NULL_ENTRIES: dict[str | int, Any] = {
    **dict.fromkeys(("labels", "annotations", "nodeSelector", "matchLabels", "values"), ""),
    **dict.fromkeys(("requests", "limits"), "0"),
    "nodeSelectorTerms": {},
    "tolerations": {},
}


def clean_served(body: dict[str, Any]) -> None:
    """Removes nulls and managedFields, in place, from an object that an API server has sent."""
    body["metadata"].pop("managedFields", None)
    drop_nulls(body)


def drop_nulls(container: Any, depth: int = 1, null: Any = None) -> None:
    """Removes null fields and items in place, or puts `null` in their stead.

    Raises RecursionError past the limit on nesting.
    """
    if depth > MAX_DEPTH:
        raise RecursionError
    empty = []
    for key, value in container.items() if type(container) is dict else enumerate(container):
        if type(value) is str:
            continue
        if value is None:
            empty.append(key)
        elif type(value) is dict or type(value) is list:
            drop_nulls(value, depth + 1, _NULL_ENTRIES.get(key))
    while empty:
        key = empty.pop()
        if null is None:
            del container[key]
        else:
            container[key] = null
