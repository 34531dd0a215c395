"""A scripted server that also answers kopf."""

from aiohttp import web

from tests.kube.watch.scripted import Server

PODS = {"name": "pods", "singularName": "pod", "kind": "Pod", "namespaced": True}
DISCOVERY = {
    "/api": {"versions": ["v1"]},
    "/apis": {"groups": []},
    "/api/v1": {
        "resources": [
            PODS | {"verbs": ["list", "watch", "patch"]},
            {"name": "namespaces", "singularName": "", "kind": "Namespace", "namespaced": False},
        ]
    },
}


class ServerForKopf(Server):
    """kopf's lists and watches go to `self.kopf`, so that a test can script the two streams."""

    def __init__(self, *pods):
        super().__init__(*pods)
        self.kopf = Server(*pods)

    async def handle(self, request):
        if request.path in DISCOVERY:
            return web.json_response(DISCOVERY[request.path])
        if "spec.nodeName=" in request.query.get("fieldSelector", ""):
            return await self.kopf.handle(request)
        return await super().handle(request)

    def send_on_both(self, *chunks):
        self.send(*chunks)
        self.kopf.send(*chunks)
