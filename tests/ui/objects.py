"""Objects that the tests of the page share."""

from scheduler.testing import pod


def replica(name, on, **fields):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1"}
    return pod(name, on=on, metadata={"ownerReferences": [owner | {"controller": True}]}, **fields)
