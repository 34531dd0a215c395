import json

import pytest
from click.testing import CliRunner

from e2e.support.cluster import MANIFESTS, read_objects, service_account_token
from e2e.support.waiting import wait_until
from scheduler.cli.main import main
from scheduler.kube.reader import ClusterReader
from scheduler.kube.resources import POD

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def log_in(control_plane, api, tmp_path):
    """Returns the kubeconfig of a new account that has one role, in the namespace or everywhere."""

    def log_in(role, binding_kind, name=None):
        name = name or f"{api.namespace}-{binding_kind.lower()}"
        api.apply(role)
        api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
        api.create(
            {
                "apiVersion": f"{RBAC}/v1",
                "kind": binding_kind,
                "metadata": {"name": name},
                "roleRef": {
                    "apiGroup": RBAC,
                    "kind": role["kind"],
                    "name": role["metadata"]["name"],
                },
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": api.namespace}],
            }
        )
        token = service_account_token(api, api.namespace, name)
        path = control_plane.write_kubeconfig(tmp_path / name, {"token": token})
        with ClusterReader(path) as reader:
            wait_until(lambda: reader.can("list", POD, api.namespace), "the role to take effect")
        return path

    return log_in


@pytest.fixture
def reader_role():
    [role] = read_objects(MANIFESTS / "base" / "reader-role.yaml")
    return role


@pytest.fixture
def advise(api, log_in, reader_role, tmp_path):
    """Runs a command in the test's namespace, by default with only the shipped ClusterRole."""
    reader = log_in(reader_role, "ClusterRoleBinding")

    def run(*arguments, objects=(), kubeconfig=reader):
        words = [*arguments, "-n", api.namespace, "--kubeconfig", str(kubeconfig)]
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
        words += ["-f", "-"] if objects else []
        return CliRunner().invoke(main, words, input=text, catch_exceptions=False)

    return run


@pytest.fixture
def answer(advise):
    """A command's JSON, with its exit code under `exit`."""

    def run(*arguments, **options):
        result = advise(*arguments, "-o", "json", **options)
        assert result.exit_code in (0, 1), result.stderr
        return json.loads(result.stdout) | {"exit": result.exit_code, "stderr": result.stderr}

    return run
