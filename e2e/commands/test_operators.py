"""An operator's workload in a live cluster, read with the shipped ClusterRole."""

from e2e.commands.offline import offline
from e2e.support.objects import node, pod_spec
from e2e.support.waiting import wait_until
from scheduler.sandbox.nodes import add_nodes

ANY_FIELDS = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "pytorchjobs.kubeflow.org"},
    "spec": {
        "group": "kubeflow.org",
        "names": {"kind": "PyTorchJob", "plural": "pytorchjobs"},
        "scope": "Namespaced",
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": ANY_FIELDS}],
    },
}


def test_a_training_job_is_read_live_and_kept_in_a_snapshot(api, advise, answer, tmp_path):
    def is_served():
        try:
            return api.path("kubeflow.org/v1/PyTorchJob")
        except KeyError:
            return None

    api.apply(DEFINITION)
    wait_until(is_served, "PyTorchJobs to be served")
    add_nodes(api, [node("a")])
    spec = pod_spec(cpu=1000)
    spec["containers"][0]["env"] = [{"name": "TOKEN", "value": "SECRET"}]
    job = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "tune"}}
    workers = {"replicas": 2, "template": {"spec": spec}}
    api.create(job | {"spec": {"pytorchReplicaSpecs": {"Worker": workers}}})

    stored = advise("snapshot").stdout
    (snapshot := tmp_path / "snapshot.json").write_text(stored)
    assert "SECRET" not in stored
    for found in (
        answer("explain", "pytorchjob/tune"),
        offline("explain", "pytorchjob/tune", "-f", snapshot),
    ):
        assert found["pod"] == f"{api.namespace}/tune-worker-0"
        assert "Insufficient cpu" in found["message"]
    assert "no-group" in [each["rule"] for each in answer("lint")["findings"]]
