"""Devices as the reader role sees them in a cluster, and in a snapshot of it."""

from e2e.commands.offline import offline
from e2e.support.devices import DRIVER, allocate, gpu_claim, gpu_class, gpu_template, gpus_on, using
from e2e.support.objects import node, pod
from e2e.support.versions import needs_1_34
from e2e.support.waiting import wait_until
from scheduler.sandbox.nodes import add_nodes


@needs_1_34("Older servers have no resource.k8s.io/v1")
def test_explain_and_lint_read_claims_that_the_cluster_has_made(api, advise, answer, tmp_path):
    add_nodes(api, [node("a")])
    misspelt = [{"cel": {"expression": f"device.attributes['{DRIVER}'].modell == 'large'"}}]
    api.create_all([gpu_class(), gpus_on("a", 2), gpu_template("two", 2), gpu_claim("old")])
    api.create_all([gpu_claim("odd", selectors=misspelt), pod("old", resourceClaims=using("old"))])
    allocate(api, "old", "a", "gpu-0", pod="old")
    api.create(pod("new", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "two"}]))
    wait_until(lambda: "resourceClaimStatuses" in api.get("Pod", "new")["status"], "a claim")

    live = answer("explain", "new")
    [rejection] = live["nodes"][0]["rejections"]
    assert rejection["detail"].endswith(f"of the node's 2, 1 is held by pod {api.namespace}/old")
    assert live["changes"][0]["change"].startswith("Lower the count from 2 to 1")
    assert [each["rule"] for each in answer("lint")["findings"]] == ["unknown-device-attribute"]

    (snapshot := tmp_path / "snapshot.json").write_text(advise("snapshot").stdout)
    stored = offline("explain", "new", "-f", snapshot)
    assert (stored["nodes"], stored["changes"]) == (live["nodes"], live["changes"])
    assert '"uuid":{"string":"withheld"}' in snapshot.read_text()
