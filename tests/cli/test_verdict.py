"""The first line, the exit code, `ok` and the page's headline come from one verdict."""

from pathlib import Path

import pytest

from scheduler import load
from tests.cli.objects import asks, deployment, running, taint, waiting
from tests.inputs.manifests import HOST, container, node, pod, thing, workload

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
INPUTS = [
    ([EXAMPLES / "shop"], "web"),
    ([EXAMPLES / "shop", EXAMPLES / "stuck.yaml"], "search"),
    ([EXAMPLES / "gpus"], "train"),
    ([EXAMPLES / "gpu-packing/cluster.yaml", EXAMPLES / "gpu-packing/jobs.yaml"], None),
    ([EXAMPLES / "cheapest-node/cluster.yaml"], None),
    *(
        ([EXAMPLES / "shop/cluster.yaml", each], None)
        for each in sorted(ROOT.glob("manifests/examples/*.yaml"))
        if each.stem != "kustomization"
    ),
    *(([each], "subject") for each in sorted(ROOT.glob("tests/cases/*.yaml"))),
]
SSD_NODE = EXAMPLES / "ssd-node.yaml"
PACKING = EXAMPLES / "gpu-packing/config.yaml"


def questions(cluster, name):
    """Each command with the library's answer to it."""
    for command in "plan", "pending", "lint", "drift":
        yield [command], getattr(cluster, command)()
    yield ["plan", "--rollout"], cluster.plan(rollout=True)
    yield ["plan", "--add-nodes", SSD_NODE], cluster.plan(add_nodes=SSD_NODE)
    yield ["plan", "--compare-config", PACKING], cluster.plan(compare_config=PACKING)
    if name:
        yield ["explain", name], cluster.explain(name)
    if name not in (None, "subject"):
        yield ["capacity", name], cluster.capacity(name)
        yield ["plan", "--without-each", HOST], cluster.plan(without_each=HOST)


@pytest.mark.parametrize(("files", "name"), INPUTS, ids=[files[-1].stem for files, _ in INPUTS])
def test_every_reader_has_the_one_verdict(files, name, advise):
    options = [word for each in files for word in ("-f", each)]
    for command, result in questions(load(*files), name):
        verdict, printed = result._report.verdict, advise(*command, *options)
        assert printed.stdout.splitlines()[0] == verdict.headline, command
        assert result.to_text().splitlines()[0] == verdict.headline
        found = result.to_dict()
        assert (found["ok"], found["headline"]) == (result.ok, verdict.headline)
        assert (printed.exit_code, result.ok) == ((1, False) if verdict.failures else (0, True))


def first_line(result):
    return result.exit_code, result.stdout.splitlines()[0]


URGENT = [deployment("vip", 1, containers=asks(cpu=3), priority=100)]
BATCH = running("batch-0", "n1", owner="ReplicaSet/batch", containers=asks(cpu=3))


def test_a_new_workload_that_leaves_a_running_pod_without_a_node_fails(advise):
    assert first_line(advise("plan", [node("n1", cpu=4), BATCH], URGENT)) == (
        1,
        "1 running pod of ReplicaSet default/batch would be left without a node. "
        "Of the files, 1 pod would be placed.",
    )


def test_an_evicted_pod_whose_replacement_finds_a_node_is_no_failure(answer):
    pinned = deployment("vip", 1, containers=asks(cpu=3), priority=100, nodeSelector={HOST: "n1"})
    found = answer("plan", [node("n1", cpu=4), node("n2", cpu=4), BATCH], [pinned])
    assert (found["exit"], len(found["victims"])) == (0, 1)


def test_an_evicted_pod_without_a_controller_is_lost(advise):
    alone = running("alone", "n1", containers=asks(cpu=3))
    code, line = first_line(advise("plan", [node("n1", cpu=4), alone], URGENT))
    assert (code, line.partition(",")[0]) == (1, "1 running pod would be lost")


def test_a_pod_that_was_pending_decides_a_plain_plan_and_no_what_if(advise):
    cluster = [node("n1"), node("n2"), waiting(containers=asks(cpu=99))]
    assert advise("plan", cluster).exit_code == 1
    for what_if in ["--without", "n2"], [[deployment("new", 1)]]:
        code, line = first_line(advise("plan", cluster, *what_if))
        assert code == 0
        assert line.endswith("1 more had no node before, and would get none.")


def test_a_displaced_pod_decides_beside_the_files_workloads(advise):
    cluster = [node("n1", cpu=4), node("n2", cpu=1), BATCH]
    assert advise("plan", cluster, [deployment("new", 1)], "--without", "n1").exit_code == 1


@pytest.mark.parametrize(
    ("spec", "taints", "why"),
    [
        ({"containers": asks(cpu=5)}, [], "cpu is 1 short"),
        ({"nodeSelector": {"disk": "ssd"}}, [], "disk=ssd"),
        ({}, [taint("out", effect="NoExecute")], "does not tolerate"),
    ],
)
@pytest.mark.parametrize("make", [workload, pod])
def test_a_pod_that_its_kubelet_would_fail(advise, make, spec, taints, why):
    files = [node("n1", cpu=4, taints=taints)], [make("web", nodeName="n1", **spec)]
    result = advise("plan", *files)
    assert result.exit_code == 1
    assert result.stdout.startswith("1 pod would be failed by its kubelet")
    assert why in result.stdout
    assert advise("explain", "web", *files).exit_code == 1


def test_a_kubelet_gives_a_host_port_to_one_replica(answer):
    listening = [container(ports=[{"containerPort": 80, "hostPort": 80}])]
    found = answer("plan", [node("n1"), deployment("web", 2, nodeName="n1", containers=listening)])
    assert [each["node"] for each in found["placements"]] == ["n1", None]


def test_a_kubelet_takes_the_pinned_replicas_that_fit_whatever_a_scheduler_would_say(answer):
    pinned = deployment("web", 3, nodeName="n1", containers=asks(cpu=2))
    found = answer("plan", [node("n1", cpu=4, taints=[taint("reserved")]), pinned])
    assert [each["node"] for each in found["placements"]] == ["n1", "n1", None]


def job(name, hook=None, cpu=3):
    built = workload(name, "Job", containers=asks(cpu=cpu)) | {"apiVersion": "batch/v1"}
    built["metadata"]["annotations"] = {"helm.sh/hook": hook} if hook else {}
    return built


PORTAL = deployment("portal", 1, containers=asks(cpu=3))


@pytest.mark.parametrize(
    ("jobs", "is_running", "code"),
    [
        ([job("migrate", "pre-install,pre-upgrade"), job("seed", "pre-install")], False, 0),
        ([job("migrate", "pre-install,pre-upgrade")], True, 1),
        ([job("seed", "pre-install")], True, 0),
        ([job("migrate", "pre-install", cpu=5)], False, 1),
        ([job("warm", "post-install")], False, 1),
        ([job("warm", "post-install", cpu=1), job("tell", "post-install", cpu=1)], False, 0),
        ([job("plain")], False, 1),
    ],
)
def test_helm_s_hooks_run_in_turn(answer, jobs, is_running, code):
    old = [running("portal-x", "n1", owner="Deployment/portal", containers=asks(cpu=3))]
    files = [node("n1", cpu=4), *old * is_running], [PORTAL, *jobs]
    assert answer("plan", *files)["exit"] == code


def test_explain_sees_a_hook_when_it_runs(answer):
    files = [node("n1", cpu=4)], [PORTAL, job("migrate", "pre-install")]
    assert answer("explain", "job/migrate", *files)["exit"] == 0


@pytest.mark.parametrize(("cpu", "suspend", "code"), [(4, False, 0), (5, False, 1), (5, True, 0)])
def test_each_cron_job_s_next_job_is_judged(answer, cpu, suspend, code):
    spec = {
        "schedule": "@daily",
        "suspend": suspend,
        "jobTemplate": {"spec": job("a", cpu=cpu)["spec"]},
    }
    cron_jobs = [thing("CronJob", name, "batch/v1", spec=spec) for name in ("a", "b")]
    assert answer("plan", [node("n1", cpu=4)], cron_jobs)["exit"] == code


def test_explain_fails_a_pod_that_fits_but_is_gated(advise):
    result = advise("explain", "web", [node("n1"), pod(schedulingGates=[{"name": "wait"}])])
    code, line = first_line(result)
    assert (code, line.startswith("No scheduler looks at the pod")) == (1, True)
