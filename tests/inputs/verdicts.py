"""Objects with the field that the API server refuses in each, or None if it accepts the object.

The unit tests hold our validation to this table, and e2e holds the table to the real server.
"""

from tests.inputs.manifests import (
    ZONE,
    apart,
    container,
    expression,
    near,
    needs_nodes,
    node,
    pod,
    prefers_nodes,
    rather,
    selecting,
    spread,
    workload,
)

WEB = selecting(app="web")


def on_nodes(*arguments):
    return pod(affinity=needs_nodes([expression(*arguments)]))


def by_field(*arguments):
    return pod(affinity=needs_nodes({"matchFields": [expression(*arguments)]}))


def tolerating(**toleration):
    return pod(tolerations=[toleration])


def asking(**resources):
    return pod(containers=[container(resources=resources)])


def listening(*ports, **spec):
    return pod(containers=[container(ports=list(ports))], **spec)


def spreading(term=WEB, **fields):
    return pod(topologySpreadConstraints=spread(term, **fields))


def rolling(**update):
    return workload(outer={"strategy": {"rollingUpdate": update}})


def keyed(*expressions, labels=None, **fields):
    return pod(affinity=apart(selecting(*expressions, fields=fields, **(labels or {}))))


VERDICTS = {
    "a boolean among values": (on_nodes("ssd", "In", True), "values[0]"),
    "a number among values": (on_nodes("cores", "Gt", 4), "values[0]"),
    "an unknown operator": (on_nodes("disk", "Equals", "ssd"), "operator"),
    "In without values": (on_nodes("disk", "In"), "values"),
    "Exists with values": (on_nodes("disk", "Exists", "ssd"), "values"),
    "Gt with two values": (on_nodes("cores", "Gt", "1", "2"), "values"),
    "Gt on a word": (on_nodes("cores", "Gt", "many"), None),
    "a required Gt on a negative number": (on_nodes("cores", "Gt", "-1"), "values[0]"),
    "a preferred value that no label can have": (
        pod(affinity=prefers_nodes(expression("a", "In", "x y"))),
        None,
    ),
    "a key with a space": (on_nodes("my disk", "Exists"), "key"),
    "a key with two slashes": (on_nodes("a.io/b/c", "Exists"), "key"),
    "a key of 63 characters": (on_nodes("a.io/" + "k" * 63, "Exists"), None),
    "a key of 64 characters": (on_nodes("a.io/" + "k" * 64, "Exists"), "key"),
    "no terms": (pod(affinity=needs_nodes()), "nodeSelectorTerms"),
    "an empty term": (pod(affinity=needs_nodes({})), None),
    "a null term": (pod(affinity=needs_nodes(None)), None),
    "matchLabels in a node term": (pod(affinity=needs_nodes({"matchLabels": {}})), "matchLabels"),
    "matchFields on the name": (by_field("metadata.name", "In", "n1"), None),
    "matchFields on two names": (by_field("metadata.name", "In", "n1", "n2"), "values"),
    "matchFields on another field": (by_field("spec.podCIDR", "In", "x"), "key"),
    "weight 0": (pod(affinity=prefers_nodes(weight=0)), "weight"),
    "weight 100": (pod(affinity=prefers_nodes(weight=100)), None),
    "weight 101": (pod(affinity=prefers_nodes(weight=101)), "weight"),
    "a weight in quotes": (pod(affinity=prefers_nodes(weight="5")), "weight"),
    "an empty topologyKey": (pod(affinity=near(selecting(key=""))), "topologyKey"),
    "a preferred empty topologyKey": (
        pod(affinity=rather(apart(selecting(key="")))),
        "topologyKey",
    ),
    "no labelSelector": (pod(affinity=near({"topologyKey": ZONE})), None),
    "Gt in a labelSelector": (keyed(expression("a", "Gt", "1")), "operator"),
    "a bad value in a labelSelector": (keyed(expression("a", "In", "x y")), "values[0]"),
    "a namespace in capitals": (keyed(namespaces=["Prod"]), "namespaces[0]"),
    "matchLabelKeys": (keyed(matchLabelKeys=["app"]), None),
    "matchLabelKeys without a selector": (
        pod(affinity=near({"topologyKey": ZONE, "matchLabelKeys": ["app"]})),
        "matchLabelKeys",
    ),
    "matchLabelKeys that repeats the selector": (
        keyed(labels={"app": "web"}, matchLabelKeys=["app"]),
        "matchLabelKeys[0]",
    ),
    "mismatchLabelKeys that repeats the selector": (
        keyed(expression("app", "Exists"), mismatchLabelKeys=["app"]),
        None,
    ),
    "a key to match and to mismatch": (
        keyed(matchLabelKeys=["app"], mismatchLabelKeys=["app"]),
        "matchLabelKeys[0]",
    ),
    "maxSkew 0": (spreading(maxSkew=0), "maxSkew"),
    "an unknown whenUnsatisfiable": (spreading(when="Never"), "whenUnsatisfiable"),
    "minDomains on a hard constraint": (spreading(minDomains=3), None),
    "minDomains on a soft one": (spreading(when="ScheduleAnyway", minDomains=3), "minDomains"),
    "an unknown taints policy": (spreading(nodeTaintsPolicy="honor"), "nodeTaintsPolicy"),
    "a spread key that is no label key": (spreading(topologyKey="my zone"), None),
    "one constraint twice": (
        pod(topologySpreadConstraints=spread(WEB) * 2),
        "topologySpreadConstraints[1]",
    ),
    "tolerating everything": (tolerating(operator="Exists"), None),
    "a toleration with no key": (tolerating(value="x"), "operator"),
    "Exists with a value": (tolerating(key="k", operator="Exists", value="x"), "value"),
    "an unknown effect": (tolerating(key="k", effect="NoScheduling"), "effect"),
    "tolerationSeconds without NoExecute": (tolerating(key="k", tolerationSeconds=5), "effect"),
    "a boolean in nodeSelector": (pod(nodeSelector={"ssd": True}), "ssd"),
    "a number as a label": (pod(metadata={"labels": {"version": 2}}), "version"),
    "a number as an annotation": (pod(metadata={"annotations": {"size": 2}}), "size"),
    "a name in capitals": (pod("Web"), "name"),
    "quantities as numbers": (asking(requests={"cpu": 0.5, "memory": 1000000}), None),
    "GB as a suffix": (asking(requests={"memory": "1GB"}), "memory"),
    "a negative request": (asking(requests={"cpu": "-1"}), "cpu"),
    "a request above its limit": (asking(requests={"cpu": 2}, limits={"cpu": "1500m"}), "cpu"),
    "an unknown resource": (asking(requests={"mem": "1Gi"}), "mem"),
    "a GPU without a limit": (asking(requests={"a.io/gpu": 1}), "[a.io/gpu]"),
    "a GPU as a limit alone": (asking(limits={"a.io/gpu": 1}), None),
    "half a GPU": (asking(limits={"a.io/gpu": "500m"}), "[a.io/gpu]"),
    "huge pages alone": (asking(limits={"hugepages-2Mi": "4Mi"}), "resources"),
    "cpu directly under resources": (asking(cpu=1), "cpu"),
    "a port out of range": (listening({"containerPort": 80, "hostPort": 70000}), "hostPort"),
    "a protocol in lower case": (listening({"containerPort": 80, "protocol": "tcp"}), "protocol"),
    "one host port twice": (
        listening({"containerPort": 80, "hostPort": 80}, {"containerPort": 81, "hostPort": 80}),
        "hostPort",
    ),
    "another host port on the host's network": (
        listening({"containerPort": 80, "hostPort": 81}, hostNetwork=True),
        "hostPort",
    ),
    "a gate twice": (pod(schedulingGates=[{"name": "a"}] * 2), "schedulingGates[1]"),
    "negative replicas": (workload(outer={"replicas": -1}), "replicas"),
    "a selector that misses its template": (
        workload(outer={"selector": {"matchLabels": {"app": "db"}}}),
        "selector",
    ),
    "an empty workload selector": (workload(outer={"selector": {}}), "selector"),
    "affinity on the Deployment": (workload(outer={"affinity": {}}), "affinity"),
    "no surge and none unavailable": (rolling(maxSurge=0, maxUnavailable="0%"), "maxUnavailable"),
    "a count in quotes": (rolling(maxSurge="1"), "maxSurge"),
    "percentages": (rolling(maxSurge="200%", maxUnavailable="100%"), None),
    "a taint without an effect": (node("n", taints=[{"key": "k"}]), "effect"),
    "one taint twice": (node("n", taints=[{"key": "k", "effect": "NoExecute"}] * 2), "taints[1]"),
}
