"""The project as it is shipped, in a clean environment outside the checkout (make install-test)."""

import json
import os
import re
import shutil
import subprocess
import sys
from zipfile import ZipFile

import pytest

from e2e.support.cluster import ROOT
from e2e.support.sandbox import Sandbox

pytestmark = pytest.mark.install


def wheel(folder):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT]
    subprocess.run(command, check=True)
    return next(folder.glob("*.whl")).as_uri()


def git_url(_):
    # An older pip refuses a URL without a host.
    return ROOT.as_uri().replace("file://", "git+file://localhost")


def installed(folder, *requirements):
    """The `bin` of a new environment."""
    programs = folder / "venv" / "bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", *requirements], check=True)
    return programs


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)


SCRIPT = """
import json, sys
import scheduler
from cheapest_node import CheapestNode
from scheduler.testing import node, pod

assert scheduler.__file__.startswith(sys.prefix)
nodes = [node(name, labels={"example.com/price": name[1:]}) for name in ("a9", "b2")]
best: list[str] = scheduler.load(nodes, pod("web"), rules=[CheapestNode()]).explain("web").best
assert best == ["b2"]
plan: scheduler.Plan = scheduler.load("rule/cluster.yaml", config="rule/config.yaml").plan()
print(json.dumps(plan.to_dict()))
"""


def test_the_wheel_has_the_pages_files(tmp_path):
    static = {each.relative_to(ROOT).as_posix() for each in ROOT.glob("scheduler/ui/static/*")}
    wheel(tmp_path)
    with ZipFile(*tmp_path.glob("*.whl")) as archive:
        assert "scheduler/ui/static/index.html" in static <= set(archive.namelist())


def test_the_wheel_runs_a_rule_and_the_library(tmp_path):
    rule = shutil.copytree(ROOT / "examples" / "cheapest-node", tmp_path / "rule")
    programs = installed(tmp_path, wheel(tmp_path), rule)
    (tmp_path / "script.py").write_text(SCRIPT)
    flags = ["-f", "rule/cluster.yaml", "--config", "rule/config.yaml", "-o", "json"]

    of_script = json.loads(subprocess.check_output([programs / "python", "script.py"]))
    of_command = json.loads(subprocess.check_output([programs / "py-scheduler", "plan", *flags]))

    assert of_script == of_command
    assert [each["node"] for each in of_script["placements"]] == ["spot"]

    # A user's type checker sees the wheel's types: it passes the script, and finds the slip.
    (tmp_path / "script.py").write_text(f"{SCRIPT}plan.placement\n")
    mypy = [sys.executable, "-m", "mypy", "--python-executable", programs / "python", "--strict"]
    report = subprocess.run(
        [*mypy, "--disable-error-code=import-untyped", "script.py"], stdout=subprocess.PIPE
    )
    [error] = [line for line in report.stdout.decode().splitlines() if ": error: " in line]
    assert '"Plan" has no attribute "placement"' in error


def test_the_lowest_kopf_of_our_range_passes_the_tests_of_kopf(tmp_path):
    lowest = re.search(r'"kopf>=([\d.]+),', (ROOT / "pyproject.toml").read_text())[1]
    install = ["pip", "install", "--quiet", "--no-deps", "--target", tmp_path, f"kopf=={lowest}"]
    subprocess.run([sys.executable, "-m", *install], check=True)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, check=True)

    python("-c", f"import kopf; assert kopf.__version__ == {lowest!r}")
    python("-m", "pytest", "tests/controller/test_kopf.py", "e2e/controller/test_kopf.py")


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_sandbox_binds_a_pod(source, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    programs = installed(tmp_path, f"py-scheduler[sandbox] @ {source(tmp_path)}")

    with Sandbox(tmp_path, program=[programs / "py-scheduler"]) as sandbox:
        sandbox.wait_ready()
        assert "Fetching kubernetes" in sandbox.output
        assert "py-scheduler/decision" in sandbox.run_printed_example()

        sandbox.popen.terminate()
        assert sandbox.popen.wait(60) == 0
        assert sandbox.leftovers() == []
