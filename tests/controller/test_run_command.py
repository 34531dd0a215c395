"""What `py-scheduler run` says when it cannot start."""

import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner
from prometheus_client import CollectorRegistry

from scheduler.cli.run import run
from scheduler.cli.sandbox import sandbox
from scheduler.controller.monitoring.server import ListenError, serve
from tests.kube.support import kubeconfig

HEADER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize("exists", [False, True])
def test_no_kubeconfig_or_no_server_is_one_sentence(tmp_path, closed_port, exists):
    path, server = tmp_path / "config", f"https://127.0.0.1:{closed_port}"
    expected = f"Cannot read the kubeconfig {path}: No such file or directory."
    if exists:
        kubeconfig(path, server)
        expected = f"Cannot reach the API server at {server}: connection refused."
    command = [sys.executable, "-m", "scheduler", "run", "--kubeconfig", path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"Error: {expected}\n")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("profiles: [{schedulerName: default-scheduler}]", "set its schedulerName to py-scheduler"),
        ("leaderElection: {resourceName: kube-scheduler}", "remove leaderElection.resourceName"),
        ("extenders: [{urlPrefix: x}]", "extenders"),
    ],
)
@pytest.mark.parametrize("command", [run, sandbox])
def test_a_configuration_that_would_do_harm_is_refused_with_advice(tmp_path, command, text, advice):
    (tmp_path / "config.yaml").write_text(HEADER + text)
    arguments = ["--config", tmp_path / "config.yaml"]
    result = CliRunner().invoke(command, arguments, env={"KUBECONFIG": str(tmp_path / "absent")})
    assert result.exit_code == 2
    assert advice in result.stderr


@pytest.mark.parametrize("address", ["8080", ":8080", "localhost", "localhost:99999", "http://a:1"])
def test_a_bad_address_shows_a_good_one(tmp_path, address):
    result = CliRunner().invoke(run, ["--listen", address, "--kubeconfig", tmp_path / "absent"])
    assert result.exit_code == 2
    assert "give HOST:PORT" in result.stderr


async def test_a_port_in_use_is_one_sentence():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ListenError, match=f"127.0.0.1:{port}: Address already in use.$"):
            async with serve("127.0.0.1", port, CollectorRegistry(), health=list, readiness=list):
                pass
