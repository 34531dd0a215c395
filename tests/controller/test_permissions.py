import asyncio

import pytest

from scheduler.cache.availability import Write
from scheduler.controller.checks import permissions
from scheduler.kube.errors import ApiError, ClusterError, NoReplyError

SLOW = NoReplyError("slow", sent=False, timed_out=True)


class Authorizer:
    """`failures` are its next answers, where they are not None."""

    def __init__(self, allows=lambda _: True, failures=()):
        self.allows, self.failures = allows, list(failures)
        self.asked = self.at_once = self.most_at_once = 0

    async def request(self, _method, _path, review):
        self.asked += 1
        self.at_once += 1
        self.most_at_once = max(self.at_once, self.most_at_once)
        await asyncio.sleep(0)
        self.at_once -= 1
        if self.failures and (failure := self.failures.pop(0)):
            raise failure
        return {"status": {"allowed": self.allows(review["spec"]["resourceAttributes"])}}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(permissions, "RETRY_PAUSES", (0, 0))


async def test_a_server_that_is_starting_gets_another_chance():
    answers = [True, False]
    server = Authorizer(lambda _: answers.pop(), [ApiError(403, "not yet")])
    await permissions.require(server, [permissions.TO_WATCH[0]])
    assert answers == []


async def test_slow_replies_are_asked_for_again_on_few_connections():
    server = Authorizer(failures=[SLOW] * 5 + [None, ApiError(503, "busy"), SLOW])
    await permissions.require(server, permissions.TO_WATCH)
    assert server.asked == len(permissions.TO_WATCH) + 7
    assert server.most_at_once == permissions.CONNECTIONS


@pytest.mark.parametrize("failure", [NoReplyError("absent", sent=False), SLOW])
async def test_a_server_that_is_absent_or_stays_slow_ends_the_start(monkeypatch, failure):
    monkeypatch.setattr(permissions, "SLOW_SERVER_PATIENCE", 0)
    server = Authorizer(failures=[failure] * 100)
    with pytest.raises(NoReplyError):
        await permissions.require(server, permissions.TO_WATCH)
    assert server.asked == 1


async def test_listing_without_watching_is_refused_at_the_start():
    server = Authorizer(lambda asked: (asked["verb"], asked["resource"]) != ("watch", "pods"))
    with pytest.raises(ClusterError, match=r"^Not allowed to watch pods: "):
        await permissions.require(server, permissions.TO_WATCH)


async def test_a_long_list_of_missing_permissions_is_cut_short():
    with pytest.raises(ClusterError, match=r"list/watch namespaces, .* and 1 more: "):
        await permissions.require(Authorizer(lambda _: False), permissions.TO_WATCH)


async def test_a_feature_s_write_is_reported_and_not_required():
    server = Authorizer(lambda asked: (asked["verb"], asked["resource"]) != ("delete", "pods"))
    await permissions.require(server, permissions.TO_WATCH + permissions.TO_SCHEDULE)
    assert await permissions.denied_writes(server) == {Write("delete", "Pod")}
