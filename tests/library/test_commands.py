"""The library gives what the commands print, though it keeps its engine and they do not."""

import json

import pytest

import scheduler
from scheduler.testing import deployment, node
from tests.inputs.manifests import ZONE, save
from tests.library.clusters import CLUSTER, WEB

PACKING = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "profiles": [{"plugins": {"score": {"disabled": [{"name": "NodeResourcesFit"}]}}}],
}
QUESTIONS = {
    "explain huge": lambda cluster: cluster.explain("huge"),
    "explain default/urgent": lambda cluster: cluster.explain("default/urgent"),
    "explain astray --node a1": lambda cluster: cluster.explain("astray", nodes=["a1"]),
    "explain web": lambda cluster: cluster.explain("web"),
    "plan": lambda cluster: cluster.plan(),
    "plan --rollout": lambda cluster: cluster.plan(rollout=True),
    f"plan --without {ZONE}=b --without a1": lambda c: c.without(f"{ZONE}=b").without("a1").plan(),
    f"plan --without-each {ZONE}": lambda cluster: cluster.plan(without_each=ZONE),
    "plan --add-nodes node.json": lambda cluster: cluster.plan(add_nodes="node.json"),
    "plan --compare-config other.json": lambda cluster: cluster.plan(compare_config="other.json"),
    "plan --config other.json": lambda cluster: cluster.with_config(PACKING).plan(),
    "pending": lambda cluster: cluster.pending(),
    "capacity deploy/web": lambda cluster: cluster.capacity("deploy/web"),
    "lint": lambda cluster: cluster.lint(),
    "lint --fail-on info": lambda cluster: cluster.lint(fail_on="info"),
    "drift": lambda cluster: cluster.drift(),
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, node("spare", zone="d"), name="node.json")
    (tmp_path / "other.json").write_text(json.dumps(PACKING))
    return save(tmp_path, *CLUSTER, name="cluster.json"), save(tmp_path, WEB, name="web.json")


@pytest.mark.parametrize("command", QUESTIONS)
def test_a_result_is_what_the_command_prints(advise, files, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "0")
    words = [*command.split(), "-f", files[0], "-f", files[1]]
    as_text, as_json = advise(*words), advise(*words, "-o", "json")

    for cluster in scheduler.load(*files), scheduler.load(files[0]).apply(files[1]):
        result = QUESTIONS[command](cluster)
        cluster.without("c1").plan()

        assert result.to_dict() == json.loads(as_json.stdout)
        assert f"{result}\n" == f"{result!r}\n" == as_text.stdout
        assert result.ok == (as_text.exit_code == 0)
        assert result.input_notes == as_text.stderr.splitlines()


def test_the_full_text_is_that_of_all(advise, files, tmp_path):
    many = save(tmp_path, *(deployment(f"app-{number}") for number in range(15)))
    plan = scheduler.load(files[0], many).plan()

    assert (
        f"{plan.to_text(in_full=True)}\n"
        == advise("plan", "-f", files[0], "-f", many, "--all").stdout
    )
    assert plan.to_text(in_full=True) != str(plan)


def test_lint_reports_what_the_other_questions_refuse(answer, tmp_path):
    path = save(tmp_path, node("a"), deployment("web", nodeSelecter={"disk": "ssd"}))
    cluster = scheduler.load(path)

    with pytest.raises(scheduler.InputError, match="nodeSelecter"):
        cluster.plan()
    assert [each.rule for each in cluster.lint().findings] == ["unknown-field"]
    assert cluster.lint().to_dict() | {"exit": 1} == answer("lint", "-f", path)
    assert cluster.lint(ignore="unknown-field").ok


def test_a_snapshot_answers_as_it_does_for_the_command(advise, answer, files, tmp_path):
    (snapshot := tmp_path / "snapshot.json").write_text(advise("snapshot", "-f", files[0]).stdout)
    cluster = scheduler.load(snapshot).apply(files[1])

    for name in ("plan", "lint", "drift", "lint"):
        result = getattr(cluster, name)()
        printed = answer(name, "-f", snapshot, "-f", files[1])
        assert result.to_dict() | {"exit": int(not result.ok)} == printed
