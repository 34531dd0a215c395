"""No pod waits while it fits, whatever the order of events."""

import pytest

from tests.engine.stories import Story, play


@pytest.mark.parametrize("seed", range(20))
def test_no_pod_waits_while_it_fits(seed):
    play(Story(seed))
