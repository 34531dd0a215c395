"""A small synchronous client for the sandbox's API server. Objects are plain dicts."""

import copy
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from scheduler.kube.errors import ApiError, NoReplyError
from scheduler.kube.resources import Object

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_CONNECTIONS = 16


class _Resource(NamedTuple):
    root: str
    plural: str
    namespaced: bool


class Api:
    """Safe to share among threads. A kind is written `Pod`, or in full `v1/Pod`."""

    def __init__(self, url: str, token: str, ca_file: Path) -> None:
        self.url = url
        self.namespace = "default"
        self._token = token
        self._resources: dict[str, _Resource] = {}
        self._pool = urllib3.PoolManager(
            maxsize=_CONNECTIONS, ca_certs=str(ca_file), retries=False, timeout=120
        )

    def within(self, namespace: str) -> Self:
        """Returns the same client with another default namespace; "" lists across all of them."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def create(self, obj: Object) -> Object:
        return self.request("POST", self._collection_of(obj), obj)

    def create_all(self, objects: Iterable[Object]) -> list[Object]:
        """Creates concurrently, and so in no particular order."""
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            return list(pool.map(self.create, objects))

    def apply(self, obj: Object) -> Object:
        path = f"{self._collection_of(obj)}/{obj['metadata']['name']}"
        patch_type = "application/apply-patch+yaml"
        return self.request("PATCH", path, obj, patch_type, fieldManager="sandbox", force="true")

    def get(self, kind: str, name: str) -> Object:
        return self.request("GET", self.path(kind, name))

    def find(self, kind: str, name: str) -> Object | None:
        try:
            return self.get(kind, name)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def items(self, kind: str, **query: str) -> list[Object]:
        """Lists a kind. Items get the `kind` and `apiVersion` that the server leaves out."""
        reply = self.request("GET", self.path(kind), **query)
        header = {"apiVersion": reply["apiVersion"], "kind": reply["kind"].removesuffix("List")}
        return [header | item for item in reply["items"]]

    def patch(
        self, kind: str, name: str, patch: Object, subresource: str = "", how: str = MERGE_PATCH
    ) -> Object:
        return self.request("PATCH", self.path(kind, name, subresource), patch, how)

    def delete(self, kind: str, name: str = "", **options: Any) -> Object:
        """Deletes an object, or with no name the whole collection. `options` are DeleteOptions."""
        return self.request("DELETE", self.path(kind, name), options)

    def watch(self, kind: str, **query: str) -> Iterator[tuple[str, Object]]:
        """Yields (event type, object), starting with what exists unless given a resourceVersion."""
        # With no version the server waits for its cache to reach etcd's latest revision. This etcd
        # reports no progress, so for a quiet kind that wait ends in an error.
        query = {"watch": "true", "resourceVersion": "0"} | query
        url = f"{self.url}{self.path(kind)}?{urlencode(query)}"
        try:
            with self._pool.request(
                "GET", url, headers=self._headers(), preload_content=False, timeout=None
            ) as response:
                if response.status != 200:
                    raise _refusal(response)
                for line in response:
                    event = msgspec.json.decode(line)
                    yield event["type"], event["object"]
        except urllib3.exceptions.HTTPError as error:
            raise NoReplyError(str(error), sent=True) from error

    def request(
        self, method: str, path: str, body: object = None, how: str = JSON, /, **query: str
    ) -> Object:
        reply = self.send(method, f"{path}?{urlencode(query)}", body, {"Content-Type": how})
        return msgspec.json.decode(reply, type=Object)

    def send(
        self, method: str, path: str, body: object = None, headers: dict[str, str] | None = None
    ) -> bytes:
        try:
            response = self._pool.request(
                method,
                self.url + path,
                body=None if body is None else msgspec.json.encode(body),
                headers=self._headers() | (headers or {}),
            )
        except urllib3.exceptions.HTTPError as error:
            raise NoReplyError(str(error), sent=True) from error
        if response.status >= 400:
            raise _refusal(response)
        return response.data

    def serves(self, kind: str) -> bool:
        if kind not in self._resources:
            self._resources.update(self._discover())
        return kind in self._resources

    def path(self, kind: str, name: str = "", subresource: str = "") -> str:
        if not self.serves(kind):
            raise KeyError(kind)
        resource = self._resources[kind]
        scope = f"namespaces/{self.namespace}" if resource.namespaced and self.namespace else ""
        parts = resource.root, scope, resource.plural, quote(name, safe=":"), subresource
        return "/".join(filter(None, parts))

    def _collection_of(self, obj: Object) -> str:
        api = self.within(obj["metadata"].get("namespace", self.namespace))
        return api.path(f"{obj['apiVersion']}/{obj['kind']}")

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}"}

    def _discover(self) -> dict[str, _Resource]:
        found: dict[str, _Resource] = {}
        for root in "/api", "/apis":
            reply = msgspec.json.decode(self.send("GET", root, headers={"Accept": _DISCOVERY}))
            for group in reply["items"]:
                for version in group["versions"]:
                    name = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for each in version.get("resources", ()):
                        kind = each["responseKind"]["kind"]
                        namespaced = each["scope"] == "Namespaced"
                        resource = _Resource(f"{root}/{name}", each["resource"], namespaced)
                        found[f"{name}/{kind}"] = resource
                        found.setdefault(kind, resource)
        return found


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    return ApiError(response.status, f"{response.status}: {response.data.decode(errors='replace')}")
