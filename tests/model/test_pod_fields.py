import msgspec
import pytest

from scheduler.model.pod import parse_pod
from scheduler.model.pod_fields import decode_pod
from tests.builders import TERMINATING, apart, container, features_of, mounts, pod, spread, term
from tests.model.request_cases import CPU_REQUESTS, RESIZES

PODS = {name: subject for name, (subject, _) in (CPU_REQUESTS | RESIZES).items()} | {
    "rules": pod(
        affinity=apart(term("web")),
        topologySpreadConstraints=[spread("web")],
        nodeSelector={"disk": "ssd"},
        tolerations=[{"operator": "Exists"}],
        ours={"preferences": "strict"},
    ),
    "volumes": pod(
        volumes=[
            *mounts("data"),
            {"name": "scratch", "ephemeral": {}},
            {"name": "disk", "gcePersistentDisk": {"pdName": "one"}},
        ]
    ),
    "ports": pod(on="a", containers=[container(ports=[{"hostPort": 80}])], meta=TERMINATING),
    "an unreadable request": pod(on="a", cpu="lots"),
    "an unknown field": pod(novelty=1),
    "an image volume": pod(on="a", volumes=[{"name": "v", "image": {"reference": "model"}}]),
    "no containers": pod(on="a", containers=None),
}


def decoded(subject):
    return decode_pod(msgspec.json.encode(subject))


@pytest.mark.parametrize("subject", PODS.values(), ids=PODS)
def test_the_fields_that_are_kept_give_the_same_pod(subject):
    newest = features_of("1.37")
    assert parse_pod(decoded(subject), newest) == parse_pod(subject, newest)


def test_what_placement_does_not_read_is_left_out():
    containers = [container() | {"env": [{"name": "A"}]}]
    kept = decoded(pod(on="a", meta={"managedFields": [{}]}, containers=containers))
    assert "managedFields" not in kept["metadata"]
    assert "env" not in kept["spec"]["containers"][0]
