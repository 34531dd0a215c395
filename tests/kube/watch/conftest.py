from tests.kube.watch.fixtures import short_pauses, watching

__all__ = ["short_pauses", "watching"]
