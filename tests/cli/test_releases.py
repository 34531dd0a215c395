import pytest

from tests.inputs.manifests import container, node, pod

RULE = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}}
NEEDY = pod(containers=[container(restartPolicy="Never", restartPolicyRules=[RULE])])


def nodes(*versions):
    built = [node(f"n{number}") for number in range(len(versions))]
    for each, version in zip(built, versions, strict=True):
        each["status"]["nodeInfo"] = {"kubeletVersion": version}
    return built


@pytest.mark.parametrize("command", [("plan",), ("explain", "web")], ids=["plan", "explain"])
@pytest.mark.parametrize(
    ("versions", "flags", "fits"),
    [
        (["fake"], [], True),
        (["v1.35.4"], [], True),
        (["v1.35.4", "v1.36.1-eks-a737599"], [], False),
        (["v1.36.1"], ["--kubernetes-version=1.35"], True),
        (["v1.35.4"], ["--kubernetes-version=1.36"], False),
        (["v1.35.4"], ["--feature-gates=NodeDeclaredFeatures=true"], False),
    ],
)
def test_files_are_of_their_newest_kubelets_release(advise, command, versions, flags, fits):
    result = advise(*command, [*nodes(*versions), NEEDY], *flags)
    assert result.exit_code == (0 if fits else 1)
    assert ("didn't match Pod's required features" in result.stdout) != fits


def test_a_newer_release_is_warned_of_once(advise):
    result = advise("plan", [*nodes("v1.39.0", "v1.39.1"), NEEDY])
    assert result.exit_code == 1
    assert result.stderr.count("takes 1.39.1 for 1.37") == 1


@pytest.mark.parametrize(
    "command", ["run", "explain", "pending", "plan", "capacity", "lint", "drift"]
)
@pytest.mark.parametrize(
    ("flag", "advice"),
    [("--kubernetes-version=latest", "such as 1.37"), ("--feature-gates=Novelty", "Name=true")],
)
def test_a_mistaken_flag_is_exit_2(advise, command, flag, advice):
    result = advise(command, flag)
    assert (result.exit_code, advice in result.stderr) == (2, True)


@pytest.mark.parametrize("command", [("plan",), ("explain", "web")], ids=["plan", "explain"])
def test_a_field_that_is_passed_over_is_named(advise, command):
    result = advise(*command, [node("a"), pod(novelty=True)])
    assert (result.exit_code, "does not know spec.novelty" in result.stdout) == (0, True)
