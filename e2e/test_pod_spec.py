"""Every field of PodSpec is read, or is listed as having no bearing on placement.

A newer Kubernetes that adds a field fails this test until somebody has decided which it is.
"""

import copy

import pytest

from scheduler.model.gangs import GangSpec
from scheduler.model.pod import NeedsSpec, PodSpec
from scheduler.model.request import RequestSpec
from scheduler.model.rules import RulesSpec
from scheduler.model.unknown_fields import known_fields, unread_fields
from scheduler.model.volumes import READ_SOURCES, parse_volumes

CORE = "io.k8s.api.core.v1."

# Inside these, an unknown key is passed over in silence, so the product has no list of them.
ONLY_THE_KUBELET_READS = {
    "AWSElasticBlockStoreVolumeSource": "fsType partition readOnly",
    "AzureDiskVolumeSource": "cachingMode diskName fsType kind readOnly",
    "CinderVolumeSource": "fsType readOnly secretRef",
    "ContainerRestartRule": "exitCodes",
    "GCEPersistentDiskVolumeSource": "fsType partition",
    "ImageVolumeSource": "pullPolicy",
    "ISCSIVolumeSource": """
        chapAuthDiscovery chapAuthSession fsType initiatorName iscsiInterface lun portals secretRef
        targetPortal""",
    "PortworxVolumeSource": "fsType readOnly",
    "RBDVolumeSource": "fsType keyring secretRef user",
    "VolumeMount": "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr",
}


class Watched(dict):
    """Notes which keys are read."""

    def __init__(self, values):
        super().__init__(values)
        self.read = set()

    def __getitem__(self, key):
        self.read.add(key)
        return super().__getitem__(key)

    def get(self, key, default=None):
        self.read.add(key)
        return super().get(key, default)


def type_of(field):
    """The name of the object type that a field holds, alone or in a list."""
    field = field.get("items", field)
    return field.get("allOf", [field])[0].get("$ref", "").rpartition("/")[2]


def fields_of_volumes(schemas):
    """Volumes have no struct, so this watches the parser at work on each source."""
    tree = {"name": None}
    for source in READ_SOURCES:
        name = type_of(schemas[f"{CORE}Volume"]["properties"][source])
        values = Watched(dict.fromkeys(schemas[name]["properties"], "x"))
        parse_volumes("pod", [{"name": "volume", source: values}])
        tree[source] = dict.fromkeys(values.read)
    return tree


def undecided_fields(schemas):
    def walk(name, known):
        short = name.rpartition(".")[2]
        unread = {*unread_fields(short), *ONLY_THE_KUBELET_READS.get(short, "").split()}
        for field, schema in schemas[name]["properties"].items():
            if field not in known.keys() | unread:
                yield f"{short}.{field}"
            elif known.get(field) is not None:
                yield from walk(type_of(schema), known[field])

    known = {}
    for shape in GangSpec, NeedsSpec, PodSpec, RulesSpec, RequestSpec:
        for field, inner in known_fields(shape).items():
            known[field] = inner and (known.get(field) or {}) | inner
    return set(walk(f"{CORE}PodSpec", known | {"volumes": fields_of_volumes(schemas)}))


@pytest.fixture(scope="module")
def schemas(control_plane):
    return control_plane.api.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]


def test_every_field_is_read_or_known_to_be_irrelevant(schemas):
    assert undecided_fields(schemas) == set()


@pytest.mark.parametrize(
    "name",
    [
        *("PodSpec", "Container", "ContainerPort", "ResourceRequirements", "Toleration"),
        *("Affinity", "NodeSelectorTerm", "NodeSelectorRequirement", "PodAffinityTerm"),
        *("TopologySpreadConstraint", "Volume", "PersistentVolumeClaimVolumeSource"),
    ],
)
def test_a_new_field_is_noticed(schemas, name):
    newer = copy.deepcopy(schemas)
    newer[CORE + name]["properties"]["novelty"] = {"type": "string"}
    assert undecided_fields(newer) == {f"{name}.novelty"}
