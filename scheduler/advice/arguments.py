"""Resolves the names that a user types: `shop`, `web`, `shop/web` or `deploy/web`."""

from scheduler.inputs.cluster.objects import ClusterObjects
from scheduler.inputs.errors import InputError
from scheduler.inputs.manifest import POD_PATHS, READ_KINDS, Manifest, is_stored
from scheduler.inputs.workload_kind import OPERATOR_KINDS
from scheduler.inputs.workloads import controller_of
from scheduler.model.wording import closest, quoted, some_of

_SHORT_NAMES = {
    "po": "Pod",
    "deploy": "Deployment",
    "rs": "ReplicaSet",
    "rc": "ReplicationController",
    "sts": "StatefulSet",
    "ds": "DaemonSet",
    "cj": "CronJob",
    "ro": "Rollout",
}


def require_namespace(objects: ClusterObjects, namespace: str | None) -> None:
    """Refuses an unknown namespace, since a misspelt `-n` would give an empty, passing result."""
    found = objects.get("Namespace", "", namespace or "")
    if not namespace or (found and (found.file or is_stored(found.body))):
        return
    if not any(
        each.namespace == namespace for kind in POD_PATHS for each in objects.manifests(kind)
    ):
        raise InputError(f"there is no namespace {namespace}")


def where_searched(namespace: str | None, objects: ClusterObjects) -> str:
    is_one = objects.reader or namespace
    return f"namespace {namespace or objects.namespace}" if is_one else "the files"


def kind_named(word: str) -> str | None:
    """Returns the kind that kubectl means by `deploy`, `Deployment` or `deployments.apps`."""
    word = word.lower().partition(".")[0]
    spelt_out = (
        kind
        for kind in (*POD_PATHS, *OPERATOR_KINDS)
        if word in (kind.lower(), READ_KINDS[kind].plural)
    )
    return next(spelt_out, _SHORT_NAMES.get(word))


def find_workload(argument: str, namespace: str | None, objects: ClusterObjects) -> Manifest:
    """`argument` is `[KIND/][NAMESPACE/]NAME`. A pod counts as a workload, but comes last."""
    *prefixes, name = argument.strip().replace(" ", "/").split("/")
    kind = kind_named(prefixes[0]) if prefixes else None
    prefixes = prefixes[1:] if kind else prefixes
    if not name or len(prefixes) > 1 or "" in prefixes:
        raise InputError(f"{quoted(argument)} is not NAME, KIND/NAME or NAMESPACE/NAME")
    if prefixes and namespace not in (None, prefixes[0]):
        raise InputError(f"{argument} is not in namespace {namespace}, the one that was given")
    namespace = prefixes[0] if prefixes else namespace

    known = [m for each in ([kind] if kind else POD_PATHS) for m in objects.manifests(each)]
    known += () if kind else objects.operators.by_workload.values()
    named = [each for each in known if each.name == name]
    found = [each for each in named if each.namespace == (namespace or objects.namespace)]
    found = found or [each for each in named if each.file and not namespace]
    found = [each for each in found if each.kind != "Pod" and not controller_of(each.body)] or found
    if len(found) > 1:
        raise InputError(
            f"{argument} could be {some_of(map(str, found), 6)}: write KIND/NAMESPACE/NAME"
        )
    if found:
        return found[0]
    if unread := [each for each in ([kind] if kind else POD_PATHS) if not objects.is_whole(each)]:
        raise InputError(f"cannot find {argument}: you may not list every {', '.join(unread)}")
    tops = [each for each in known if not controller_of(each.body)]
    close = closest(name, (each.name for each in tops))
    meant = named or [each for each in tops if each.name == close]
    hint = f". Did you mean {some_of(map(str, meant))}?" if meant else ""
    where = where_searched(namespace, objects)
    raise InputError(f"there is no {kind or 'workload'} {name} in {where}{hint}")
