"""The library gives what the commands print, though it keeps its engine and they do not."""

import json

import pytest

import scheduler
from scheduler.testing import deployment, node
from tests.inputs.manifests import save
from tests.library.clusters import QUESTIONS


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
