"""A real Kubernetes control plane on loopback, whose data dies with it."""

import json
import secrets
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from scheduler.kube.errors import ClusterError
from scheduler.sandbox.api import Api
from scheduler.sandbox.errors import SandboxError
from scheduler.sandbox.kubelet import Kubelet
from scheduler.sandbox.process import LOOPBACK, Process, free_port
from scheduler.sandbox.programs import KUBERNETES_VERSION, fetch_kubernetes

# etcd asks for no credentials, so it listens on a socket in the private folder and not on a port.
# It insists on the form HOST:PORT, which it takes as a file name.
_ETCD_SOCKET = "etcd:0"


class ControlPlane:
    """Entering starts etcd and the API server. The other parts start on request.

    Leaving kills them all and removes the folder, which only the user can read.
    """

    def __init__(
        self, version: str = KUBERNETES_VERSION, api_server_flags: Sequence[str] = ()
    ) -> None:
        self.programs = fetch_kubernetes(version)
        self.processes: dict[str, Process] = {}
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.token = secrets.token_urlsafe(32)
        self.api_server_flags = api_server_flags

    def __enter__(self) -> Self:
        with ExitStack() as self._cleanup:
            folder = tempfile.TemporaryDirectory(prefix="py-scheduler-sandbox-")
            self.folder = Path(self._cleanup.enter_context(folder))
            self.ca_file = self.folder / "apiserver.crt"
            self.api = Api(self.url, self.token, self.ca_file)
            (self.folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
            self.kubeconfig = self.write_kubeconfig(self.folder / "kubeconfig")
            self._start_etcd()
            self.start_api_server()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self, name: str, command: Sequence[str | Path], cwd: Path | None = None) -> Process:
        """Runs a program until the control plane ends."""
        process = Process(name, command, self.folder / f"{name}.log", cwd=cwd)
        self._cleanup.callback(process.kill)
        self.processes[name] = process
        return process

    def stop(self, name: str) -> None:
        self.processes.pop(name).kill()

    def start_api_server(self) -> Process:
        """Also starts it again after `stop`, with the same port, credentials and data."""
        # The server writes this key for its own certificate before it needs one to sign tokens.
        key = self.folder / "apiserver.key"
        server = self._start_program(
            "kube-apiserver",
            f"--etcd-servers=unix://{_ETCD_SOCKET}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--cert-dir={self.folder}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--endpoint-reconciler-type=none",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            *self.api_server_flags,
        )
        server.wait_for(lambda: key.exists() and self._serves("/readyz"))
        server.wait_for(lambda: self._serves("/api/v1/namespaces/default"))
        return server

    def start_controller_manager(self, *flags: str) -> Process:
        manager = self._start_program(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--root-ca-file={self.ca_file}",
            f"--flex-volume-plugin-dir={self.folder / 'flex-volumes'}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            # Simulated nodes send no heartbeats, so this controller would declare them unreachable.
            "--controllers=*,-node-lifecycle-controller",
            *flags,
        )
        # Pods are refused until their namespace has this account.
        manager.wait_for(lambda: self.api.find("ServiceAccount", "default"))
        return manager

    def start_kube_scheduler(self, *flags: str) -> Process:
        """With `--config`, the file must name `self.kubeconfig` under `clientConnection`."""
        return self._start_program(
            "kube-scheduler",
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            *flags,
        )

    def start_kubelet(self) -> Kubelet:
        kubelet = Kubelet(self.api)
        self._cleanup.callback(kubelet.stop)
        return kubelet

    def write_kubeconfig(
        self, path: Path, user: dict[str, str] | None = None, server: str | None = None
    ) -> Path:
        """Writes the administrator's kubeconfig, or one for another `user` entry or address."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user or {"token": self.token}}],
        }
        path.touch(mode=0o600)
        path.write_text(json.dumps(kubeconfig, indent=2))
        return path

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        command = [
            self.programs / "kubectl",
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.folder / 'kubectl-cache'}",
            *arguments,
        ]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise SandboxError(f"kubectl failed: {done.stderr.strip()}")
        return done.stdout

    def _start_etcd(self) -> None:
        etcd = self._start_program(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls=unix://{_ETCD_SOCKET}",
            f"--advertise-client-urls=unix://{_ETCD_SOCKET}",
            "--listen-peer-urls=unix://etcd-peers:0",
            "--enable-grpc-gateway=false",
            f"--quota-backend-bytes={8 << 30}",
            "--unsafe-no-fsync",
        )
        etcd.wait_for((self.folder / _ETCD_SOCKET).exists)

    def _start_program(self, name: str, *flags: str) -> Process:
        return self.start(name, [self.programs / name, *flags], cwd=self.folder)

    def _serves(self, path: str) -> bool:
        try:
            self.api.send("GET", path)
        except ClusterError:
            return False
        return True
