"""What `plan --rollout` and `lint` make of our annotations."""

import pytest

from tests.cli.objects import NODES, annotated, asks, deployment, running
from tests.inputs.manifests import ZONE, selecting, spread


def group(name, size):
    return annotated(group=name, group_size=str(size))


class TestRollout:
    @pytest.fixture
    def rollout(self, answer):
        """Of three running members of group g, one on each node."""

        def check(annotations, cpu=1, **limits):
            fields = {"containers": asks(cpu=cpu)}
            old = [
                running(name, name, owner="Deployment/web", annotations=group("g", 3), **fields)
                for name in ("a1", "a2", "b1")
            ]
            outer = {"strategy": {"rollingUpdate": limits}}
            new = deployment("web", 3, annotations=annotations, outer=outer, **fields)
            found = answer("plan", NODES + old, [new], "--rollout")
            return found["rollouts"][0] | {"placed": [p["node"] for p in found["placements"]]}

        return check

    @pytest.mark.parametrize(
        ("annotations", "fields", "starts", "reason"),
        [
            (group("g", 3), {}, True, "a surge pod fits"),
            (group("g", 2), {}, False, "has the size 3 in the old pods and 2"),
            (group("g", 2), {"maxUnavailable": "100%"}, True, "a surge pod fits"),
            (group("h", 3), {}, False, "needs 3 new pods at once"),
            (group("h", 3), {"maxSurge": 2, "maxUnavailable": 1}, True, "a surge pod fits"),
            (group("h", 3), {"maxSurge": "100%"}, True, "a surge pod fits"),
            (group("h", 3), {"maxSurge": "100%", "cpu": 3}, False, "do not fit together"),
        ],
    )
    def test_a_group(self, annotations, fields, starts, reason, rollout):
        found = rollout(annotations, **fields)
        assert (found["canStart"], reason in found["reason"]) == (starts, True)
        assert all(found["placed"])

    def test_no_node_is_asked_for_when_the_template_is_at_fault(self, rollout):
        assert rollout(annotated(preferences="hard"))["fix"].startswith("Correct the pod template")


@pytest.mark.parametrize(
    "constraints",
    [
        spread(selecting(key="rack", app="web")),
        spread(selecting(key=ZONE, app="web"), minDomains=3),
    ],
)
def test_lint_agrees_with_plan_on_spread_that_yields(constraints, answer):
    web = deployment(
        "web",
        6,
        annotations=annotated(relax_spread_after="1m"),
        schedulerName="py-scheduler",
        topologySpreadConstraints=constraints,
    )
    assert answer("plan", [*NODES, web])["exit"] == 0
    [finding] = answer("lint", [*NODES, web])["findings"]
    assert (finding["severity"], "relax-spread-after" in finding["message"]) == ("warning", True)
