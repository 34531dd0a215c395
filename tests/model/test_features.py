import pytest

from scheduler.model.features import TABLE, Features, Release
from scheduler.model.overrides import Overrides, parse_gates, parse_release
from tests.builders import features_of


def enabled(features):
    return {name for name in TABLE if getattr(features, name)}


@pytest.mark.parametrize(
    ("version", "release"),
    [
        ({"gitVersion": "v1.33.4-eks-e386d34", "minor": "33+"}, Release(33, 4)),
        ({"gitVersion": "v1.34.1+k3s1"}, Release(34, 1)),
        ({"gitVersion": "v1.32.9-gke.1010000"}, Release(32, 9)),
        ({"gitVersion": "v1.37.0-rc.1"}, Release(37, 0)),
        ({"gitVersion": "v0.0.0-master+$Format:%H$", "major": "1", "minor": "36+"}, Release(36)),
        (
            {"gitVersion": "v1.36.2", "emulationMajor": "1", "emulationMinor": "35"},
            Release(36, 2, 35),
        ),
        ({"gitVersion": "v1.36.2", "emulationMajor": "1", "emulationMinor": "36"}, Release(36, 2)),
        ({"gitVersion": "custom"}, None),
    ],
)
def test_a_servers_version_is_read_however_its_vendor_spells_it(version, release):
    assert Release.of_server(version) == release


def test_kubelets_are_compared_by_number_and_odd_ones_passed_over():
    assert Release.of_kubelets(["v1.9.3", "v1.35.10", "v1.35.2", "fake", None]) == Release(35, 10)
    assert Release.of_kubelets(["fake"]) is None


def test_emulation_turns_back_gates_but_not_ungated_changes():
    features = Features.of(Release(36, 2, emulated_minor=35))
    assert not features.node_declared_features
    assert features.balance_scores_improvement


@pytest.mark.parametrize(("given", "nearest"), [("1.41", "1.37"), ("v1.28.3", "1.31")])
def test_an_unknown_release_is_the_nearest_known_with_one_warning(given, nearest):
    overrides, found = Overrides(), parse_release(given)
    assert enabled(overrides.features(found)) == enabled(features_of(nearest))
    (warning,) = overrides.warnings(found)
    assert warning.endswith(f"takes {found} for {nearest}.")


def test_the_flag_outranks_what_was_found_and_1_34_is_the_last_resort():
    assert Overrides(Release(32)).features(Release(37, 1)).release == Release(32)
    assert Overrides().features(Release(37, 1)).release == Release(37, 1)
    assert Overrides().features(None).release == Release(34)


def test_a_backported_change_follows_the_patch():
    hidden = [features_of(each).message_hides_taint for each in ("1.34.1", "1.34.3", "1.34")]
    assert hidden == [False, True, True]


@pytest.mark.parametrize(
    ("release", "gates", "expected"),
    [
        ("1.34", "", False),
        ("1.34", "StorageCapacityScoring=true", True),
        ("1.34", " kube:StorageCapacityScoring = True ,", True),
        ("1.34", "AllAlpha=true", True),
        ("1.34", "StorageCapacityScoring=false,AllAlpha=true", False),
        ("1.32", "AllAlpha=true", False),
        ("1.37", "", True),
        ("1.37", "AllBeta=false", False),
    ],
)
def test_gates_are_spelt_as_upstreams(release, gates, expected):
    assert features_of(release, gates).storage_capacity_scoring is expected


def test_a_locked_gate_stays_on_and_a_foreign_one_is_only_mentioned():
    overrides = Overrides(gates=parse_gates(["NodeDeclaredFeatures=false", "NodeSwap=true"]))
    assert not overrides.features(Release(36)).node_declared_features
    assert overrides.features(Release(37)).node_declared_features
    foreign, locked = overrides.warnings(Release(37))
    assert "NodeSwap" in foreign
    assert "NodeDeclaredFeatures stays on" in locked


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ("VolumeLimitScaling", "Name=true"),
        ("VolumeLimitScaling=yes", "Name=true"),
        ("VolumeLimitsScaling=true", "Did you mean VolumeLimitScaling"),
        ("volumelimitscaling=true", "Did you mean VolumeLimitScaling"),
    ],
)
def test_a_mistaken_gate_is_refused(gates, message):
    with pytest.raises(ValueError, match=message):
        parse_gates([gates])
