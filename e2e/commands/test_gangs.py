"""The commands on a gang whose PodGroup they may not read."""

from e2e.commands.offline import offline
from e2e.support.objects import node
from e2e.support.pod_groups import members
from scheduler.sandbox.nodes import add_nodes

WHY = "not allowed to list and watch podgroups.scheduling.x-k8s.io"


def test_a_member_waits_if_its_pod_group_may_not_be_read(
    api, advise, answer, log_in, reader_role, tmp_path
):
    rules = [r for r in reader_role["rules"] if "scheduling.x-k8s.io" not in r["apiGroups"]]
    role = reader_role | {"metadata": {"name": "no-pod-groups"}, "rules": rules}
    limited = log_in(role, "ClusterRoleBinding", "no-pod-groups")
    add_nodes(api, [node("a")])

    plan = answer("plan", objects=members("job", 1), kubeconfig=limited)
    assert (plan["exit"], [each["node"] for each in plan["placements"]]) == (1, [None])
    assert any(WHY in note for note in plan["notes"])

    api.create_all(members("job", 1))
    (snapshot := tmp_path / "snapshot.json").write_text(
        advise("snapshot", kubeconfig=limited).stdout
    )
    for found in (
        answer("explain", "job-0", kubeconfig=limited),
        offline("explain", "job-0", "-f", snapshot),
    ):
        assert f"its PodGroup cannot be read: {WHY}" in found["message"]
    [cause] = answer("pending", kubeconfig=limited)["causes"]
    assert cause["group"]["awaits"] == "definition"
