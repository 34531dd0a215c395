"""What the API server of each release accepts, drops and adds."""

import pytest

from scheduler.inputs.errors import InputError
from scheduler.model.overrides import Overrides, parse_gates, parse_release
from tests.inputs import manifests as m
from tests.inputs.inputs import lint_files, read_objects

COMPARISONS = "TaintTolerationComparisonOperators=true"


def given(release, gates=""):
    return Overrides(parse_release(release), parse_gates([gates]))


@pytest.fixture
def create(tmp_path):
    """The spec of the pod `web` as it would be stored, and the notes."""

    def run(overrides, *objects):
        world = read_objects([m.save(tmp_path, m.node("a"), *objects)], overrides=overrides)
        return world.get("Pod", "default", "web").body["spec"], world.notes

    return run


def comparing(value="3", **spec):
    return m.pod(tolerations=[{"key": "grade", "operator": "Gt", "value": value}], **spec)


def test_a_comparison_needs_its_gate_and_a_canonical_integer(create):
    with pytest.raises(InputError, match=f"pass --feature-gates {COMPARISONS}"):
        create(given("1.37"), comparing())
    with pytest.raises(InputError, match="must be an integer with the operator Gt"):
        create(given("1.37", COMPARISONS), comparing("03"))
    spec, _ = create(given("1.37", COMPARISONS), comparing("-3"))
    assert spec["tolerations"][0]["value"] == "-3"


@pytest.mark.parametrize("existing", [m.dumped(comparing()), comparing(nodeName="a")])
def test_a_pod_that_exists_needs_no_gate(create, existing):
    spec, notes = create(given("1.34"), existing)
    assert (spec["tolerations"][0]["operator"], notes) == ("Gt", [])


def test_a_field_whose_gate_is_off_is_dropped_with_a_note_and_a_finding(create, tmp_path):
    web = m.pod(resources={"requests": {"cpu": 2}})
    spec, (note,) = create(given("1.33"), web)
    assert "resources" not in spec
    assert "has no effect in Kubernetes 1.33 without the feature gate PodLevelResources" in note
    (finding,) = lint_files([m.save(tmp_path, web)], None, (), given("1.33")).findings
    assert (finding.rule, str(finding.severity)) == ("disabled-field", "warning")
    assert "resources" in create(given("1.33", "PodLevelResources=true"), web)[0]


@pytest.mark.parametrize(
    ("resources", "before", "after"),
    [
        ({"limits": {"cpu": "4"}}, {"cpu": "4"}, {"cpu": "1"}),
        ({"requests": {"memory": "1Gi"}}, {"memory": "1Gi"}, {"memory": "1Gi", "cpu": "1"}),
    ],
)
def test_pod_level_requests_see_a_limit_ranges_defaults_from_1_37(create, resources, before, after):
    limits = [{"type": "Container", "defaultRequest": {"cpu": "1"}}]
    objects = m.thing("LimitRange", "small", spec={"limits": limits}), m.pod(resources=resources)
    stored = [create(given(each), *objects)[0]["resources"] for each in ("1.36", "1.37")]
    assert [each["requests"] for each in stored] == [before, after]


def test_the_fields_of_later_releases_are_valid(create):
    rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}}
    mount = {"name": "model", "mountPath": "/model", "bindMountOptions": ["noexec"]}
    web = m.pod(
        containers=[m.container(restartPolicyRules=[rule], volumeMounts=[mount])],
        volumes=[{"name": "model", "image": {"reference": "model:1", "pullPolicy": "Never"}}],
        schedulingGroup={"podGroupName": "job"},
        evictionResponders=[],
    )
    spec, notes = create(given("1.37"), web)
    assert (spec["schedulingGroup"], notes) == ({"podGroupName": "job"}, [])
