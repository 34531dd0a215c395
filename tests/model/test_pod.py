import pytest

from scheduler.model.pod import parse_pod
from tests.builders import REQUIRED, apart, container, features_of, mounts, pod, term
from tests.model.request_cases import CPU_REQUESTS, RESIZES

MIB = 2**20


@pytest.mark.parametrize(("subject", "millicores"), CPU_REQUESTS.values(), ids=CPU_REQUESTS)
def test_request(subject, millicores):
    assert parse_pod(subject).request.amounts["cpu"] == millicores


def test_fractions_are_summed_before_they_are_rounded():
    halves = pod(containers=[container(memory="500m"), container("b", memory="500m")])
    assert parse_pod(halves).request.amounts["memory"] == 1


def test_scores_assume_a_request_for_each_container_that_makes_none():
    subject = pod(containers=[container(), container("b"), container("c", cpu=0)])
    assert parse_pod(subject).request.scored_placed == {"cpu": 200, "memory": 600 * MIB}


def test_replicas_share_one_compiled_form():
    first, second = (parse_pod(pod(name, cpu=1, affinity=apart(term("web")))) for name in "ab")
    assert first.rules is second.rules
    assert first.request is second.request


def test_an_unknown_operator_leaves_the_request_readable():
    read = parse_pod(pod(cpu=1, tolerations=[{"key": "tier", "operator": "Matches", "value": "1"}]))
    assert "tolerations[0].operator" in read.unreadable
    assert (read.request.amounts["cpu"], read.closes_node) == (1000, False)


BAD_TERM = term("db") | {"labelSelector": {"matchExpressions": [{"key": "a", "operator": "Like"}]}}
UNREADABLE_PARTS = {
    "a toleration": {"tolerations": [{"operator": "Matches"}]},
    "a spread constraint": {"topologySpreadConstraints": [{"whenUnsatisfiable": "Wait"}]},
    "another term": {"affinity": apart(BAD_TERM, term("web"))},
    "the node affinity": {"affinity": apart(term("web")) | {"nodeAffinity": {REQUIRED: []}}},
    "another volume": {"volumes": [{"name": "v", "rbd": {"pool": "p"}}, *mounts("data")]},
    "the request": {"overhead": {"cpu": "lots"}},
    "the priority": {"priority": "high"},
    "a condition": {"status": {"conditions": [{"type": "Ready", "lastTransitionTime": "then"}]}},
}


@pytest.mark.parametrize("part", UNREADABLE_PARTS.values(), ids=UNREADABLE_PARTS)
def test_an_unreadable_part_of_a_placed_pod_hides_no_other(part):
    whole = {"on": "a", "cpu": 1, "affinity": apart(term("web")), "volumes": mounts("data")}
    sound, read = parse_pod(pod(**whole)), parse_pod(pod(**whole | part))
    assert read.unreadable
    assert read.rules.anti_affinity == sound.rules.anti_affinity
    assert (read.node_name, read.volumes) == ("a", sound.volumes)
    assert read.request == sound.request or read.closes_node


# The cores that a placed pod holds in 1.35, 1.36 and 1.37.


@pytest.mark.parametrize(("subject", "cores"), RESIZES.values(), ids=RESIZES)
def test_a_resize_by_release(subject, cores):
    read = [parse_pod(subject, features_of(release)) for release in ("1.35", "1.36", "1.37")]
    assert tuple(each.request.amounts["cpu"] / 1000 for each in read) == cores


def test_1_31_scores_a_placed_pods_sidecar_only_as_a_step_of_its_start_up():
    subject = pod(cpu=1, initContainers=[container("proxy", sidecar=True, cpu=2)])
    read = [parse_pod(subject, features_of(release)) for release in ("1.31", "1.32")]
    assert [each.request.scored_placed["cpu"] for each in read] == [2000, 3000]
