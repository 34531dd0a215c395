"""The page's headlines are the verdicts of the library and the commands."""

import pytest

from scheduler import load
from tests.cli.objects import asks, running, waiting
from tests.inputs.manifests import node


@pytest.mark.parametrize(
    "pod",
    [
        running("web", "n1"),
        running("web", "n1", owner="ReplicaSet/web"),
        waiting("no room", containers=asks(cpu=9)),
        waiting(schedulingGates=[{"name": "later"}]),
    ],
)
async def test_each_view_has_the_verdict_of_its_question(serve, pod):
    objects = node("n1"), node("n2"), pod
    page, cluster = await serve(*objects), load(*objects)
    for view, result in [
        (await page.view("pending"), cluster.pending()),
        (await page.view("pod", pod="default/web"), cluster.explain("web")),
        (await page.view("what-if", without=["n1"]), cluster.without("n1").plan()),
    ]:
        shown = view["answer"]["succeeds"], view["answer"]["verdict"]
        assert shown == (result.ok, result.to_text().splitlines()[0])
