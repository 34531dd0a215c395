"""Rules with careless steps, for test_steps.py."""

import asyncio
import threading
import time
from pathlib import Path

from scheduler import Follow, node_filter


class Gate:
    """Holds the pod `gated` until a file exists."""

    refresh_seconds = 0.1

    def __init__(self, file):
        self.file, self.is_open = Path(file), False

    async def refresh(self):
        was_open, self.is_open = self.is_open, self.file.exists()
        return self.is_open != was_open

    def hold(self, pod, view):
        if pod.name == "gated" and not self.is_open:
            time.sleep(0.06)
            return "the gate is shut"
        return None

    async def post_bind(self, pod, node_name):
        threading.Event().wait()


class Drained:
    follows = Follow("DrainPolicy", "rules.example.com/v1")
    nodes = ()

    def on_change(self, objects):
        self.nodes = [each["spec"]["node"] for each in objects]

    @node_filter("node(s) were drained")
    def filter(self, pod, node):
        return node.name not in self.nodes


class Broken:
    """Has no data until a file exists, and raises what a pod's label names."""

    refresh_seconds = 3600

    def __init__(self, file):
        self.file = Path(file)

    async def refresh(self):
        self.file.read_text()

    def filter(self, pod, view):
        if name := pod.labels.get("raise"):
            raise {"cancelled": asyncio.CancelledError, "interrupt": KeyboardInterrupt}[name]
