import asyncio

import pytest

from scheduler.kube.errors import ApiError
from scheduler.kube.watch.pager import Pager
from tests.kube.support import until

HEAD = b'{"kind":"PodList","metadata":{"resourceVersion":"7","continue":"%s"},"items":[{"a'


class Pages:
    """Each begins at once, and ends when the test says."""

    def __init__(self, head=HEAD):
        self.head, self.asked = head, []

    async def fetch(self, token, peek):
        self.asked.append((token, ending := asyncio.get_running_loop().create_future()))
        peek(self.head % str(int(token) + 1).encode())
        return await ending


async def test_it_keeps_one_page_ahead_and_no_more():
    pages = Pages()
    pager = Pager(pages.fetch)
    for count, token in enumerate("12"):
        page = asyncio.create_task(pager.page_after(token))
        await until(lambda count=count: len(pages.asked) == count + 2)
        pages.asked[count][1].set_result(token)
        assert await page == token
    pager.close()
    assert [token for token, _ in pages.asked] == ["1", "2", "3"]
    assert pages.asked[-1][1].cancelled()


async def test_a_page_that_fails_can_be_asked_for_again():
    pages = Pages()
    pager = Pager(pages.fetch)
    page = asyncio.create_task(pager.page_after("1"))
    await until(lambda: len(pages.asked) == 2)
    pages.asked[0][1].set_exception(ApiError(500, "broken"))
    with pytest.raises(ApiError):
        await page
    page = asyncio.create_task(pager.page_after("1"))
    await until(lambda: len(pages.asked) == 4)
    pages.asked[2][1].set_result("whole")
    assert (await page, pages.asked[1][1].cancelled()) == ("whole", True)
    pager.close()


async def test_a_word_in_an_object_is_not_taken_for_the_token():
    pages = Pages(b'{"items":[{"metadata":{"labels":{"continue":"%s"')
    page = asyncio.create_task(Pager(pages.fetch).page_after("1"))
    await until(lambda: pages.asked)
    pages.asked[0][1].set_result("only")
    assert (await page, len(pages.asked)) == ("only", 1)
