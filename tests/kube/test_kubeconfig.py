import os

import pytest

from scheduler.kube import kubeconfig as module
from scheduler.kube.errors import LoginError
from scheduler.kube.kubeconfig import find_context
from tests.kube.support import kubeconfig

YAML = """\
current-context: main
contexts:
- name: main
  context: {cluster: main, user: main, namespace: shop, extensions: [{name: x, extension: {}}]}
clusters:
- name: main
  cluster: {server: "https://127.0.0.1:1"}
users:
- name: main
  user: {token: s3cret}
"""


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.fixture
def service_account(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("s3cret")
    (tmp_path / "namespace").write_text("ours\n")
    monkeypatch.setattr(module, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")


def list_files(monkeypatch, *paths):
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))


def test_the_first_current_context_wins_and_empty_or_missing_files_are_skipped(
    tmp_path, monkeypatch
):
    (tmp_path / "empty").touch()
    unset = kubeconfig(tmp_path / "unset", name="b", current="", context={"namespace": "of-b"})
    first = kubeconfig(tmp_path / "first", name="a", current="b")
    last = kubeconfig(tmp_path / "last", name="c")
    list_files(monkeypatch, tmp_path / "missing", tmp_path / "empty", unset, first, last)
    assert (find_context(None, None).name, find_context(None, None).namespace) == ("b", "of-b")
    assert (find_context(None, "c").name, find_context(None, "c").namespace) == ("c", "default")


def test_the_first_file_to_define_a_name_wins_and_anchors_its_paths(tmp_path, monkeypatch):
    user = {"tokenFile": "token", "exec": {"command": "./plugin"}}
    first = kubeconfig(tmp_path / "a/config", user=user, cluster={"certificate-authority": "ca"})
    list_files(monkeypatch, first, kubeconfig(tmp_path / "b/config"))
    context = find_context(None, None)
    assert context.cluster["certificate-authority"] == str(tmp_path / "a/ca")
    assert context.user == {
        "tokenFile": str(tmp_path / "a/token"),
        "exec": {"command": str(tmp_path / "a/plugin")},
    }


def test_the_flag_beats_the_variable_which_beats_home_and_then_the_pod_s_account(
    tmp_path, monkeypatch, service_account
):
    in_cluster = find_context(None, None)
    home = kubeconfig(tmp_path / ".kube/config", name="home")
    assert find_context(None, None).name == "home"
    assert find_context(None, None, pod_first=True) == in_cluster
    assert (in_cluster.cluster["server"], in_cluster.namespace) == ("https://[::1]:443", "ours")
    assert find_context(None, "home", pod_first=True).name == "home"
    home.write_text("preferences: {}")
    assert find_context(None, None) == in_cluster
    list_files(monkeypatch, kubeconfig(tmp_path / "variable", name="variable"))
    assert find_context(None, None).name == "variable"
    assert find_context(kubeconfig(tmp_path / "flag", name="flag"), None).name == "flag"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "config").write_text(YAML, encoding, newline="\r\n")
    context = find_context(tmp_path / "config", None)
    assert (context.namespace, context.user) == ("shop", {"token": "s3cret"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("", "has no current-context"),
        ("current-context: other", "has no context 'other'"),
        ("users:\n- user: {token: s3cret: [}", "not valid YAML at line 2"),
        ("users: s3cret", "is not a kubeconfig"),
        (YAML.replace("server", "sever"), "gives no server for the context 'main'"),
    ],
)
def test_a_bad_file_is_one_sentence_without_its_token(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(LoginError, match=cause) as caught:
        find_context(tmp_path / "config", None)
    assert "s3cret" not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_no_kubeconfig_anywhere_says_how_to_give_one():
    with pytest.raises(LoginError, match="pass --kubeconfig or set KUBECONFIG"):
        find_context(None, None)
