"""What is particular to the output of `kubectl cluster-info dump`."""

import re
from collections import Counter

LOGS_START = "==== START logs for container "
# The words come before the test for a line's start, which makes the search many times faster.
_LOGS = re.compile(rf"{LOGS_START}(?<=^{LOGS_START})(\S+ of pod \S+) ====\r?$", re.MULTILINE)
_TRAILER = re.compile(r"\nCluster info dumped to [^\n]*\s*\Z")
_LONGEST_TRAILER = 200
# Without --all-namespaces it dumps kube-system and the context's. Every cluster has four.
_NAMESPACES_BY_DEFAULT = 2


def without_logs(text: str) -> str:
    """The dump without its container logs. Line numbers are preserved."""
    parts: list[str] = []
    done = 0
    while start := _LOGS.search(text, done):
        # A log may lack its last newline, and a dump may be cut short.
        closing = f"==== END logs for container {start[1]} ===="
        end = text.find(closing, start.end())
        end = len(text) if end < 0 else end + len(closing)
        parts += text[done : start.start()], "\n" * text.count("\n", start.start(), end)
        done = end
    trailer = _TRAILER.search(text, max(done, len(text) - _LONGEST_TRAILER))
    return "".join([*parts, text[done : trailer.start() if trailer else len(text)]])


def lacks_namespaces(lists: Counter[str]) -> bool:
    """Whether these typed lists, by kind, are those of a dump made without `--all-namespaces`."""
    is_dump = lists["NodeList"] and lists["EventList"] == lists["PodList"] == lists["ServiceList"]
    return bool(is_dump) and 0 < lists["PodList"] <= _NAMESPACES_BY_DEFAULT
