"""The Pod Security Standards, as the API server enforces them by a namespace's labels.

Exemptions and cluster-wide defaults are in the API server's own configuration, which no client can
read. The fields that are read here are not validated, so any of them may have the wrong type.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from scheduler.documents.document import FieldPath, field_name
from scheduler.inputs.errors import AdmissionRefusal, RefusalReason
from scheduler.inputs.manifest import dig
from scheduler.kube.resources import Object
from scheduler.model.features import Release
from scheduler.model.wire import Labels
from scheduler.model.wording import some_of

ENFORCE = "pod-security.kubernetes.io/enforce"
ENFORCE_VERSION = f"{ENFORCE}-version"

_VERSION = re.compile(r"v1\.(0|[1-9][0-9]{0,3})")
_APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_CONFINED = ("RuntimeDefault", "Localhost")
_BASELINE_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
_RESTRICTED_VOLUMES = (
    *("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
)
# These two tables are keyed by the minor version from which the values are allowed.
_SELINUX_TYPES = {
    0: ("", "container_t", "container_init_t", "container_kvm_t"),
    31: ("container_engine_t",),
}
_SYSCTLS = {
    0: (
        *("kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.tcp_syncookies"),
        *("net.ipv4.ping_group_range", "net.ipv4.ip_unprivileged_port_start"),
    ),
    27: ("net.ipv4.ip_local_reserved_ports",),
    29: (
        *("net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_keepalive_intvl"),
        *("net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_fin_timeout"),
    ),
    32: ("net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem"),
    37: ("net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_notsent_lowat"),
}
_HANDLERS = (
    *(("livenessProbe",), ("readinessProbe",), ("startupProbe",)),
    *(("lifecycle", "postStart"), ("lifecycle", "preStop")),
)


class _Violation(NamedTuple):
    path: FieldPath
    demand: str = ""
    """The value that the field must have. Empty if the field is forbidden as it stands."""

    def __str__(self) -> str:
        name = field_name(self.path[1:] if self.path[0] == "spec" else self.path)
        return f"demands {self.demand} in {name}" if self.demand else f"forbids {name}"


def pod_security_refusal(
    pod: Object, namespace_labels: Labels, release: Release
) -> AdmissionRefusal | None:
    """The refusal of a pod by the level that its namespace enforces, if there is one."""
    level = namespace_labels.get(ENFORCE, "privileged")
    if level == "privileged":
        return None
    pinned = _VERSION.fullmatch(namespace_labels.get(ENFORCE_VERSION, ""))
    checks = _Checks(pod, min(int(pinned[1]), release.minor) if pinned else release.minor)
    found = dict.fromkeys(checks.baseline())
    # The API server takes a level that it does not know for the strictest.
    if level != "baseline":
        level = "restricted"
        found |= dict.fromkeys(checks.restricted())
    if not found:
        return None
    return AdmissionRefusal(
        RefusalReason.POD_SECURITY,
        "Pod",
        "Pod Security",
        f"the {level} level {some_of(map(str, found), 5)}",
        f"Change the pod, or the label {ENFORCE} of Namespace {pod['metadata']['namespace']}.",
        path=next(iter(found)).path,
    )


class _Checks:
    def __init__(self, pod: Object, version: int) -> None:
        self._pod, self._version = pod, version
        self._containers = [
            *self._items("spec", "initContainers"),
            *self._items("spec", "containers"),
        ]
        self._pod_context: FieldPath = ("spec", "securityContext")
        self._container_contexts = [(*each, "securityContext") for each in self._containers]
        self._contexts = [self._pod_context, *self._container_contexts]
        self._trusts_user_namespace = version >= 35 and self._at("spec", "hostUsers") is False

    def baseline(self) -> Iterator[_Violation]:
        for field in ("hostNetwork", "hostPID", "hostIPC"):
            yield from self._unset("spec", field)
        for volume in self._items("spec", "volumes"):
            if self._at(*volume, "hostPath") is not None:
                yield _Violation((*volume, "hostPath"))
        for container in self._containers:
            for port in self._items(*container, "ports"):
                yield from self._unset(*port, "hostPort")
            for handler in _HANDLERS if self._version >= 34 else ():
                yield from self._unset(*container, *handler, "httpGet", "host")
                yield from self._unset(*container, *handler, "tcpSocket", "host")
        for context in self._container_contexts:
            yield from self._unset(*context, "privileged")
            for capability in self._items(*context, "capabilities", "add"):
                yield from self._among(_BASELINE_CAPABILITIES, *capability)
            if not self._trusts_user_namespace:
                yield from self._among(("Default",), *context, "procMount")
        for context in self._contexts:
            yield from self._unset(*context, "windowsOptions", "hostProcess")
            yield from self._unset(*context, "seLinuxOptions", "user")
            yield from self._unset(*context, "seLinuxOptions", "role")
            yield from self._among(self._by_now(_SELINUX_TYPES), *context, "seLinuxOptions", "type")
            yield from self._among(_CONFINED, *context, "appArmorProfile", "type")
            if self._version >= 19:
                yield from self._among(_CONFINED, *context, "seccompProfile", "type")
        for sysctl in self._items(*self._pod_context, "sysctls"):
            yield from self._among(self._by_now(_SYSCTLS), *sysctl, "name")
        for key, profile in (self._at("metadata", "annotations") or {}).items():
            if key.startswith(_APP_ARMOR_ANNOTATION) and not profile.startswith("localhost/"):
                yield from self._among(("", "runtime/default"), "metadata", "annotations", key)

    def restricted(self) -> Iterator[_Violation]:
        for volume in self._items("spec", "volumes"):
            sources = self._at(*volume).keys() - {"name", *_RESTRICTED_VOLUMES}
            yield from (_Violation((*volume, source)) for source in sorted(sources))
        for context in self._container_contexts:
            yield from self._among(("Default",), *context, "procMount")
        if not self._trusts_user_namespace:
            yield from self._demanded("true", (True,), "runAsNonRoot")
            for context in self._contexts if self._version >= 23 else ():
                if self._at(*context, "runAsUser") == 0:
                    yield _Violation((*context, "runAsUser"), "a user other than 0")
        if self._version < 25 or self._at("spec", "os", "name") != "windows":
            yield from self._restricted_on_linux()

    def _restricted_on_linux(self) -> Iterator[_Violation]:
        if self._version >= 19:
            yield from self._demanded(" or ".join(_CONFINED), _CONFINED, "seccompProfile", "type")
        for context in self._container_contexts:
            if self._version >= 8 and self._at(*context, "allowPrivilegeEscalation") is not False:
                yield _Violation((*context, "allowPrivilegeEscalation"), "false")
            if self._version >= 22:
                dropped = (*context, "capabilities", "drop")
                if "ALL" not in (self._at(*each) for each in self._items(*dropped)):
                    yield _Violation(dropped, "ALL")
                for capability in self._items(*context, "capabilities", "add"):
                    yield from self._among(("NET_BIND_SERVICE",), *capability)

    def _demanded(
        self, demand: str, allowed: tuple[object, ...], *field: str
    ) -> Iterator[_Violation]:
        """Every container needs an allowed value, which it may inherit from the pod."""
        is_inherited = self._at(*self._pod_context, *field) is not None
        for context in self._contexts:
            value = self._at(*context, *field)
            may_be_unset = is_inherited or context == self._pod_context
            if value not in allowed and not (value is None and may_be_unset):
                yield _Violation((*context, *field), demand)

    def _unset(self, *path: str | int) -> Iterator[_Violation]:
        if self._at(*path):
            yield _Violation(path)

    def _among(self, allowed: tuple[str, ...], *path: str | int) -> Iterator[_Violation]:
        if self._at(*path) not in (None, *allowed):
            yield _Violation(path)

    def _by_now(self, table: dict[int, tuple[str, ...]]) -> tuple[str, ...]:
        return tuple(each for since in table if since <= self._version for each in table[since])

    def _at(self, *path: str | int) -> Any:
        return dig(self._pod, *path)

    def _items(self, *path: str | int) -> list[FieldPath]:
        items = self._at(*path)
        return [(*path, index) for index in range(len(items))] if isinstance(items, list) else []
