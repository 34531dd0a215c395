import json

import pytest

from scheduler.testing import node
from tests.cli.conftest import advise, answer, profile  # noqa: F401
from tests.inputs.manifests import save
from tests.library.clusters import CLUSTER, PACKING, WEB


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, node("spare", zone="d"), name="node.json")
    (tmp_path / "other.json").write_text(json.dumps(PACKING))
    return save(tmp_path, *CLUSTER, name="cluster.json"), save(tmp_path, WEB, name="web.json")
