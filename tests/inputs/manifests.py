"""Manifests as a user writes them. A test states only what differs."""

import json

from scheduler import testing
from scheduler.inputs.manifest import PREFERRED, REQUIRED
from tests import builders

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"

# Rules are written alike in a manifest and for the engine.
apart, near = builders.apart, builders.near
expression, needs_nodes = builders.expression, builders.requires_nodes


def thing(kind, name, api_version="v1", *, metadata=None, **fields):
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def container(name="main", **fields):
    return {"name": name, "image": "pause", **fields}


def pod(name="web", **fields):
    """For the default scheduler."""
    usual = {"labels": {"app": name}, "schedulerName": None, "containers": [container()]}
    return testing.pod(name, **usual | fields)


def workload(name="web", kind="Deployment", *, outer=None, **spec):
    """`outer` holds fields of the workload's own spec; the other keywords go to its pods'."""
    built = testing.deployment(name, **{"schedulerName": None, "containers": [container()]} | spec)
    del built["spec"]["replicas"]
    return built | {"kind": kind, "spec": built["spec"] | (outer or {})}


def node(name, zone=None, **fields):
    """With only a capacity, from which the API server would fill in what is allocatable."""
    built = testing.node(name, zone=zone, **fields)
    del built["status"]["allocatable"]
    return built


def dumped(obj, uid=None):
    """As `kubectl get` gives it."""
    marks = {"uid": uid or f"uid-{obj['metadata']['name']}", "resourceVersion": "7"}
    return obj | {"metadata": obj["metadata"] | marks}


def prefers_nodes(*expressions, weight=10):
    term = {"weight": weight, "preference": {"matchExpressions": list(expressions)}}
    return {"nodeAffinity": {PREFERRED: [term]}}


def selecting(*expressions, key=HOST, fields=None, **labels):
    selector = {"matchLabels": labels, "matchExpressions": list(expressions)}
    return {"topologyKey": key, "labelSelector": selector, **(fields or {})}


def rather(affinity):
    """The preferred form of `near` or `apart`."""
    [(field, terms)] = affinity.items()
    return {field: {PREFERRED: [{"weight": 10, "podAffinityTerm": t} for t in terms[REQUIRED]]}}


def spread(term, when="DoNotSchedule", **fields):
    return [{"maxSkew": 1, "whenUnsatisfiable": when, **term, **fields}]


def save(folder, *objects, name="input.json"):
    path = folder / name
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=2))
    return str(path)
