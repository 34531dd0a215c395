import json

import pytest
from click.testing import CliRunner

from scheduler.cli.main import main


@pytest.fixture
def advise(tmp_path, monkeypatch):
    """Runs a command. Each list among its arguments becomes a `-f` file of those objects."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-cluster"))
    # As in a pipe, there is no terminal to wrap the lines for.
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setattr("sys.__stdout__", None)

    def run(*arguments):
        words = []
        for number, argument in enumerate(arguments):
            if isinstance(argument, list):
                path = tmp_path / f"file-{number}.json"
                path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": argument}))
                words += ["-f", str(path)]
            else:
                words.append(str(argument))
        return CliRunner().invoke(main, words, catch_exceptions=False)

    return run


@pytest.fixture
def answer(advise):
    """A command's JSON, with its exit code under `exit`."""

    def run(*arguments):
        result = advise(*arguments, "-o", "json")
        assert result.exit_code in (0, 1), result.stderr
        return json.loads(result.stdout) | {"exit": result.exit_code}

    return run


@pytest.fixture
def profile(tmp_path):
    """The `--config` option for a configuration whose one profile has these fields."""

    def write(**fields):
        content = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": [{"schedulerName": "py-scheduler", **fields}],
        }
        (tmp_path / "config.json").write_text(json.dumps(content))
        return f"--config={tmp_path / 'config.json'}"

    return write


@pytest.fixture
def large_file(tmp_path):
    """Gives the `-f` option for these objects, in a file so large that `snapshot` streams it."""

    def write(objects):
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        (path := tmp_path / "file-1.json").write_text(text + " " * (8 << 20))
        return f"--filename={path}"

    return write
