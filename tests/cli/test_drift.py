import pytest

from tests.cli.objects import NODES, annotated, asks, running
from tests.inputs.manifests import (
    HOST,
    ZONE,
    apart,
    expression,
    near,
    needs_nodes,
    rather,
    selecting,
    spread,
)

WEB_IN_ZONE = selecting(key=ZONE, app="web")
APART = {"affinity": apart(WEB_IN_ZONE)}
SPREAD = {"topologySpreadConstraints": spread(WEB_IN_ZONE)}
CAPPED = APART | {"annotations": annotated(max_per_domain=f"{ZONE}=2")}


def web(*nodes, **fields):
    return [running(f"web-{n}", on, app="web", **fields) for n, on in enumerate(nodes)]


DRIFTED = {
    f"nodeSelector wants {ZONE}=b but the node has {ZONE}=a": web("a1", nodeSelector={ZONE: "b"}),
    "wants ssd Exists but the node has no label ssd": web(
        "a1", affinity=needs_nodes([expression("ssd", "Exists")])
    ),
    f"{HOST}=a1 holds no pod with app=db (in default)": [
        *web("a1", affinity=near(selecting(app="db"))),
        running("db", "a2"),
    ],
    f"{ZONE}=a holds pod default/new with app=web": [
        *web("a1", **APART),
        running("new", "a2", app="web"),
    ],
    f"{ZONE}=a holds 2 pods with app=web against 0 in {ZONE}=b, and maxSkew is 1": [
        *web("a1", **SPREAD),
        running("new", "a2", app="web"),
    ],
}
SOUND = {
    "a pod does not repel itself": web("a1", "b1", **APART),
    "the first of a series needs no company": web("a1", affinity=near(WEB_IN_ZONE)),
    "a skew within the limit": web("a1", "a2", "b1", **SPREAD),
    "a cap that is reached but not passed": web("a1", "a2", **CAPPED),
    "a spread that may yield": web(
        "a1", "a2", annotations=annotated(relax_spread_after="1m"), **SPREAD
    ),
    "a soft spread": web(
        "a1", "a2", topologySpreadConstraints=spread(WEB_IN_ZONE, "ScheduleAnyway")
    ),
    "a preference": web("a1", "a2", affinity=rather(apart(WEB_IN_ZONE))),
    "too little room": web("a1", containers=asks(cpu=9)),
    "a pod without a node": web(None, "gone", nodeSelector={ZONE: "c"}),
    "a finished pod": [web("a1", nodeSelector={ZONE: "c"})[0] | {"status": {"phase": "Failed"}}],
}


@pytest.mark.parametrize("detail", DRIFTED)
def test_what_no_longer_holds_is_said(detail, answer, advise):
    found = answer("drift", NODES + DRIFTED[detail])
    [violation] = found["violations"]
    assert (violation["pod"], violation["node"]) == ("default/web-0", "a1")
    assert (violation["detail"], found["exit"]) == (detail, 1)
    assert detail in advise("drift", NODES + DRIFTED[detail]).stdout


@pytest.mark.parametrize("case", SOUND)
def test_no_drift(case, answer):
    found = answer("drift", NODES + SOUND[case])
    assert (found["violations"], found["exit"]) == ([], 0)


def test_a_cap_that_is_passed(answer):
    found = answer("drift", NODES + web("a1", "a1", "a2", "b1", **CAPPED))
    assert [each["node"] for each in found["violations"]] == ["a1", "a1", "a2"]


def test_a_namespace_narrows_the_list_and_must_exist(answer, advise):
    pods = web("a1", "a1", nodeSelector={ZONE: "b"})
    for each, namespace in zip(pods, "xy", strict=True):
        each["metadata"]["namespace"] = namespace
    assert len(answer("drift", NODES + pods)["violations"]) == 2
    assert [v["pod"] for v in answer("drift", NODES + pods, "-n", "y")["violations"]] == ["y/web-1"]
    assert advise("drift", NODES + pods, "-n", "z").exit_code == 2


def test_a_profile_s_added_affinity_binds_only_its_own_pods(answer, profile):
    added = needs_nodes([expression(ZONE, "In", "b")])["nodeAffinity"]
    config = profile(pluginConfig=[{"name": "NodeAffinity", "args": {"addedAffinity": added}}])
    pods = [running("ours", "a1", schedulerName="py-scheduler"), running("theirs", "a1")]
    assert [v["pod"] for v in answer("drift", NODES + pods, config)["violations"]] == [
        "default/ours"
    ]
