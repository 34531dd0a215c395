"""A short seeded run against the real kube-scheduler, and proof that it could fail."""

import pytest

from e2e.parity.__main__ import describe
from e2e.parity.builders import node, pod, scenario
from e2e.parity.case import Case, configuration_of
from e2e.parity.gates import wrong_gates
from e2e.parity.generate.clusters import generate
from e2e.parity.generate.dice import manifest
from e2e.parity.ours import replay
from e2e.parity.reduce import reduce
from e2e.parity.scenario import LONG_AGO, Nominate
from e2e.parity.session import play
from e2e.parity.stage import PeerControlPlane
from e2e.parity.tally import Tally
from e2e.support.devices import gpu_claim, gpu_class, gpus_on, using
from e2e.support.versions import needs_1_34
from scheduler.model.selectors import ZONE
from scheduler.model.storage import BIND_COMPLETED

SEEDS = range(15)


@pytest.fixture(scope="module")
def control_plane():
    with PeerControlPlane() as control_plane:
        yield control_plane


def test_random_clusters_get_the_peers_answers(control_plane):
    tally, mismatches = Tally(control_plane.features), []
    for seed in SEEDS:
        for result in play(control_plane, generate(seed)):
            tally.add(result)
            if result.is_mismatch:
                mismatches.append(describe(seed, result))
    print(tally)
    assert not mismatches, "\n".join(mismatches)
    # The peer breaks ties at random, so the rarest may decide nothing in a run this short.
    assert len(tally.idle_plugins) <= 2


def test_our_table_of_gates_is_the_peers(control_plane):
    listed, release = control_plane.switchable_gates, control_plane.release
    assert wrong_gates(listed, release) == []
    promoted = listed | {"StorageCapacityScoring": ("BETA", True)}
    assert wrong_gates(promoted, release) == ["StorageCapacityScoring"]


def with_plugins(**plugins):
    """Gives our side other plugins than the peer has."""
    return lambda profiles: configuration_of([each | {"plugins": plugins} for each in profiles])


TAINT = [{"key": "dedicated", "effect": "NoSchedule"}]
ROOMY = scenario(
    node("node-0", "4"),
    node("node-1", "8"),
    node("node-2", "16", taints=TAINT),
    pod("subject", "1"),
)
FULL = scenario(
    node("node-0", "2"),
    pod("old", "1", "2020-01-01T00:00:00Z", nodeName="node-0"),
    pod("young", "1", "2021-01-01T00:00:00Z", nodeName="node-0"),
    pod("subject", "1", priority=10),
)
NO_TAINT_FILTER = with_plugins(filter={"disabled": [{"name": "TaintToleration"}]})


@pytest.mark.parametrize(
    ("cluster", "configure", "fields"),
    [
        (ROOMY, configuration_of, set()),
        (ROOMY, with_plugins(score={"enabled": [{"name": "TaintToleration"}]}), {"scores"}),
        (ROOMY, NO_TAINT_FILTER, {"node", "feasible", "scores"}),
        (FULL, configuration_of, set()),
        (
            FULL,
            with_plugins(postFilter={"disabled": [{"name": "*"}]}),
            {"nominated", "victims"},
        ),
    ],
    ids=["same", "another weight", "a filter fewer", "same victims", "no preemption"],
)
def test_a_wrong_answer_is_a_mismatch(control_plane, cluster, configure, fields):
    (result,) = play(control_plane, cluster, configure)
    assert result.differences.keys() == fields
    assert result.is_mismatch == bool(fields)


def test_a_mismatch_is_reduced_to_a_case_that_needs_no_server(control_plane, tmp_path):
    (result,) = play(control_plane, ROOMY, NO_TAINT_FILTER)
    reduced = reduce(control_plane, result.case, 600, NO_TAINT_FILTER)
    assert [obj["metadata"]["name"] for obj in reduced.objects] == ["default", "node-2", "subject"]

    path = tmp_path / "case.yaml"
    path.write_text(reduced.to_yaml())
    case = Case.read(path)
    assert "1 node(s) had untolerated taint(s)" in case.peer.message
    assert replay(case) == {}
    case.profiles[0]["plugins"] = {"filter": {"disabled": [{"name": "TaintToleration"}]}}
    assert replay(case)["node"] == ("", "node-2")


def test_on_purpose_a_terminating_victim_frees_no_place_in_a_spread(control_plane):
    """The peer evicts only the pod that is leaving anyway, after which the skew is the same."""
    web = {"labels": {"app": "web"}}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": web["labels"]}
    cluster = scenario(
        node("node-0", "4", {ZONE: "a"}),
        node("node-1", "4", {ZONE: "b"}, taints=TAINT),
        pod("staying", "1", LONG_AGO, web, nodeName="node-0", priority=5),
        pod("leaving", "1", LONG_AGO, web | {"deletionTimestamp": LONG_AGO}, nodeName="node-0"),
        pod("subject", "1", None, web, priority=10, topologySpreadConstraints=[spread]),
    )
    (result,) = play(control_plane, cluster)
    assert result.differences == {"victims": (["default/leaving"], ["default/staying"])}
    assert not result.is_mismatch


def test_on_purpose_an_in_tree_volume_is_judged_by_its_own_zone(control_plane):
    """The peer asks for the CSI driver's zone label instead, which this node lacks."""
    traits = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    size = {"storage": "1Gi"}
    migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    cluster = scenario(
        node("node-0", "4", {ZONE: "a"}),
        manifest("CSINode", "node-0", None, {"annotations": migrated}, spec={"drivers": []}),
        manifest(
            "PersistentVolume",
            "disk",
            metadata={"labels": {ZONE: "a"}},
            spec=traits | {"capacity": size, "awsElasticBlockStore": {"volumeID": "vol-1"}},
        ),
        manifest(
            "PersistentVolumeClaim",
            "data",
            "default",
            {"annotations": {BIND_COMPLETED: "yes"}},
            spec=traits | {"volumeName": "disk", "resources": {"requests": size}},
        ),
        pod(
            "subject", "1", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
        ),
    )
    (result,) = play(control_plane, cluster)
    assert "didn't match PersistentVolume's node affinity" in result.case.peer.message
    assert result.answer.outcome.node == "node-0"


@needs_1_34("Older servers have no resource.k8s.io/v1")
def test_on_purpose_a_nominee_keeps_its_device(control_plane):
    """The peer gives it away, so that the nominee's victims have gone for nothing."""
    claims = [gpu_claim(name) for name in ("nominee", "subject")]
    for each in claims:
        each["metadata"]["namespace"] = "default"
    cluster = scenario(
        node("node-0", "4"),
        *(gpu_class(), gpus_on("node-0", 1), *claims),
        pod("nominee", "1", priority=10, resourceClaims=using("nominee")),
        pod("subject", "1", resourceClaims=using("subject")),
        first=[Nominate("default", "nominee", "node-0")],
    )
    (result,) = play(control_plane, cluster)
    assert result.differences["node"] == ("node-0", "")
    assert not result.is_mismatch
