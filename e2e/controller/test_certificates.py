"""Certificates and impersonation, on an API server whose authority is an intermediate."""

import asyncio
import base64
import json

import pytest
import trustme

from e2e.support.cluster import new_control_plane
from scheduler.controller.operator.session import KopfSession
from scheduler.kube import login
from scheduler.kube.client import Client
from scheduler.kube.errors import ApiError, NoReplyError
from scheduler.kube.login import Login
from scheduler.kube.watch.watches import Watches
from tests.kube.support import kubeconfig
from tests.kube.watch.scripted import Cache

ROOT, USERS = trustme.CA(), trustme.CA()
INTERMEDIATE = ROOT.create_child_ca()
SERVER_NAME = "api.test"
FILES = {"client-certificate": "user.crt", "client-key": "user.key"}


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    USERS.cert_pem.write_to_path(users := folder / "users.crt")
    issued = INTERMEDIATE.issue_cert(SERVER_NAME)
    issued.private_key_and_cert_chain_pem.write_to_path(server := folder / "server.pem")
    flags = f"--client-ca-file={users}", f"--tls-sni-cert-key={server},{server}"
    with new_control_plane(*flags) as control_plane:
        yield control_plane


@pytest.fixture
def connect(control_plane, tmp_path):
    def connect(user, authority=ROOT):
        authority.cert_pem.write_to_path(tmp_path / "ca.crt")
        cluster = {"certificate-authority": "ca.crt", "tls-server-name": SERVER_NAME}
        path = kubeconfig(tmp_path / "kubeconfig", control_plane.url, user, cluster=cluster)
        return Client(Login(path), timeout=60)

    return connect


def issue(name, authority=USERS):
    issued = authority.issue_cert(f"{name}.test", common_name=name)
    return issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()


def store(folder, certificate, key):
    (folder / "user.crt").write_bytes(certificate)
    (folder / "user.key").write_bytes(key)


async def who_am_i(client):
    reply = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return reply["status"]["userInfo"]


async def my_name(client):
    return (await who_am_i(client))["username"]


async def test_an_intermediate_authority_is_trusted_but_not_its_sibling(control_plane, connect):
    user = {"token": control_plane.token}
    async with connect(user, INTERMEDIATE) as client:
        assert await my_name(client) == "admin"
    async with connect(user, ROOT.create_child_ca()) as client:
        with pytest.raises(NoReplyError, match="its certificate is not trusted"):
            await my_name(client)


async def test_a_certificate_logs_in_from_the_kubeconfig_or_from_a_plugin(connect):
    certificate, key = issue("jo")
    embedded = {
        "client-certificate-data": base64.b64encode(certificate).decode(),
        "client-key-data": base64.b64encode(key).decode(),
    }
    status = {"clientCertificateData": certificate.decode(), "clientKeyData": key.decode()}
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "printf",
        "args": ["%s", json.dumps({"status": status})],
    }
    for user in embedded, {"exec": plugin}:
        async with connect(user) as client:
            assert await my_name(client) == "jo"


async def test_a_rotated_certificate_is_taken_up_once_its_key_has_followed(
    connect, tmp_path, monkeypatch
):
    monkeypatch.setattr(login, "FILE_PERIOD", 0)
    store(tmp_path, *issue("first"))
    async with connect(FILES) as client:
        for old, new in ("first", "second"), ("second", "third"), ("third", "fourth"):
            assert await my_name(client) == old
            certificate, key = issue(new)
            (tmp_path / "user.crt").write_bytes(certificate)
            assert await my_name(client) == old
            (tmp_path / "user.key").write_bytes(key)
            assert await my_name(client) == new


async def test_kopf_s_session_takes_up_a_rotated_certificate(
    control_plane, connect, tmp_path, monkeypatch
):
    monkeypatch.setattr(login, "FILE_PERIOD", 0)
    role = "--clusterrole=cluster-admin", "--user=allowed"
    control_plane.kubectl("create", "clusterrolebinding", "allowed", *role)
    store(tmp_path, *issue("forbidden"))
    async with connect(FILES) as client:
        server, session = KopfSession(client, Watches(client, Cache(), []).pending_pods).open()
        async with session:
            listing = asyncio.ensure_future(session.get(f"{server}/api/v1/pods"))
            assert not (await asyncio.wait([listing], timeout=1))[0]
            store(tmp_path, *issue("allowed"))
            assert (await (await asyncio.wait_for(listing, 30)).json())["kind"] == "PodList"


async def test_a_refused_certificate_is_read_again_at_once(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(login, "RENEWAL_PAUSE", 0)
    store(tmp_path, *issue("jo", trustme.CA()))
    async with connect(FILES) as client:
        with pytest.raises(ApiError, match="refused our credentials"):
            await my_name(client)
        store(tmp_path, *issue("jo"))
        assert await my_name(client) == "jo"


async def test_a_rotated_authority_is_taken_up(control_plane, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(login, "FILE_PERIOD", 0)
    async with connect({"token": control_plane.token}, trustme.CA()) as client:
        with pytest.raises(NoReplyError, match="its certificate is not trusted"):
            await my_name(client)
        ROOT.cert_pem.write_to_path(tmp_path / "ca.crt")
        assert await my_name(client) == "admin"


async def test_the_server_sees_whom_we_impersonate_as_it_does_from_kubectl(
    control_plane, connect, tmp_path
):
    extra = {"scopes": ["view", "edit"], "example.com/100% tëam": ["blue"]}
    user = {"as": "jo", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra}
    async with connect({"token": control_plane.token} | user) as client:
        ours = await who_am_i(client)
    whoami = f"--kubeconfig={tmp_path / 'kubeconfig'}", "auth", "whoami", "--output=json"
    assert ours == json.loads(control_plane.kubectl(*whoami))["status"]["userInfo"]
    assert (ours["username"], ours["uid"], ours["extra"]) == ("jo", "7", extra)
