"""A control plane, a proxy and the controller's replicas, on which faults are tried in turn."""

import json
import secrets
import signal
import sys
from contextlib import ExitStack
from random import Random

import yaml

from e2e.faults import census, verdict
from e2e.faults.burst import LOCAL_DISKS, Burst, nodes
from e2e.faults.proxy import Proxy
from e2e.support.cluster import apply_rbac, clear, create_namespace, service_account_token
from e2e.support.controller import Controller
from e2e.support.waiting import wait_until

DEFAULT_LEASE = {}
# Any shorter, and a stall of a busy machine costs a healthy leader its Lease.
SHORT_LEASE = {"leaseDuration": "11s", "renewDeadline": "10s", "retryPeriod": "500ms"}
LONG_LEASE = {"leaseDuration": "120s", "renewDeadline": "100s"}
"""Outlasts every fault. A new process would forget whatever the old one had leaked."""

VOLUME_BINDER = "volume-binder"


def start_volume_binder(control_plane):
    """The one part of the controller manager that the bursts need."""
    command = [
        control_plane.programs / "kube-controller-manager",
        f"--kubeconfig={control_plane.kubeconfig}",
        f"--flex-volume-plugin-dir={control_plane.folder / 'flex-volumes'}",
        "--controllers=persistentvolume-binder-controller",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=500",
    ]
    control_plane.start(VOLUME_BINDER, command)


class Replica(Controller):
    """Has a token of its own, by which the proxy tells it from the others."""

    def __init__(self, rig):
        folder = rig.folder / secrets.token_hex(4)
        folder.mkdir()
        self._rig, self._token_file = rig, folder / "token"
        self.rotate_token()
        user = {"tokenFile": str(self._token_file)}
        kubeconfig = rig.control_plane.write_kubeconfig(folder / "kubeconfig", user, rig.proxy.url)
        arguments = "--log-level=debug", "--config", rig.config
        program = sys.executable, "-P", census.__file__
        super().__init__(kubeconfig, folder, *arguments, program=program)

    def rotate_token(self):
        self.token = service_account_token(self._rig.api)
        self._rig.tokens.append(self.token)
        fresh = self._token_file.with_suffix(".new")
        fresh.write_text(self.token)
        fresh.replace(self._token_file)

    def lists_of(self, kind):
        return sum(record["kind"] == kind for record in self._logged("Listed"))

    def live_blocks(self):
        taken = len(self._logged("Census"))
        self.popen.send_signal(signal.SIGUSR1)
        return wait_until(lambda: self._logged("Census")[taken:], "a census")[0]["blocks"]

    def _logged(self, event):
        """Parses only these lines, as a soak's log is long."""
        lines = self.log.split("\n")[:-1]
        return [json.loads(line) for line in lines if f'"event":"{event}"' in line]


class Rig:
    def __init__(self, control_plane, folder, *, lease, replicas=1, node_count=6, seed=0):
        self.control_plane, self.folder = control_plane, folder
        self.config = folder / "config.yaml"
        self.nodes = nodes(node_count)
        self.rng = Random(seed)
        self.replicas, self.tokens, self.takeovers = [], [], []
        self.rounds = 0
        self._lease, self._wanted = lease, replicas
        self._burst = None

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self.api = create_namespace(self.control_plane.api, f"faults-{secrets.token_hex(4)}")
            self._cleanup.callback(clear, self.api)
            apply_rbac(self.api)
            self.api.create(LOCAL_DISKS)
            header = {
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
            }
            self.config.write_text(yaml.safe_dump(header | {"leaderElection": self._lease}))
            self.proxy = self._cleanup.enter_context(Proxy(self.control_plane))
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        for replica in self.replicas:
            replica.kill()
        self._cleanup.close()

    def survive(self, fault, churn=False):
        """Strike in the middle of a burst, then check. With `churn`, it replaces the last."""
        self.restore(keep_pods=churn)
        self.rounds += 1
        self.proxy.seen.clear()
        self._burst = Burst(self.api, self.rng, f"r{self.rounds}", self._burst if churn else None)
        try:
            self._burst.begin()
            fault(self, self._burst)
            self._burst.finish()
            objects = self.settle(undisturbed=not (churn or fault.disturbs))
            verdict.prove_exact_room(self.api, self.leader(), self._burst, objects)
            for replica in self.replicas:
                verdict.assert_clean_log(replica, self.tokens)
            verdict.assert_no_names_in_metrics(self.leader(), objects)
        except BaseException:
            for replica in self.replicas:
                print(f"{replica.log_path} ends:", *replica.log.splitlines()[-30:], sep="\n")
            raise

    def settle(self, undisturbed=False):
        return verdict.settle(self.api, self.leader(), undisturbed)

    def leader(self):
        """Fails if a replica has ended that no fault was meant to end."""

        def leading():
            for replica in self.replicas:
                replica.check_alive()
            return [each for each in self.replicas if '"event":"Leading"' in each.log]

        [leader] = wait_until(leading, "a leader")
        return leader

    def retire(self, replica):
        """Take note that it has ended. The next round starts another, as a Deployment would."""
        self.replicas.remove(replica)
        verdict.assert_clean_log(replica, self.tokens)

    def restore_nodes(self):
        present = {each["metadata"]["name"] for each in self.api.items("Node")}
        self.api.create_all(each for each in self.nodes if each["metadata"]["name"] not in present)

    def restore(self, keep_pods=False):
        if self._burst and not keep_pods:
            self._burst.remove()
        self.restore_nodes()
        self.start_replicas()
        self.settle()

    def start_replicas(self):
        self.replicas += [Replica(self) for _ in range(self._wanted - len(self.replicas))]
        for replica in self.replicas:
            replica.wait_ready()
