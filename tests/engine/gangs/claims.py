"""The kinds of thing that a pod can claim, each with a `supply` and a way to `ask` for some."""

from tests import builders as b
from tests.devices import objects as d


class Gpus:
    @staticmethod
    def supply(on, count):
        """Where `on` is None, every node reaches them."""
        reach = {} if on else {"allNodes": True}
        return [d.device_class(), d.device_slice(on, d.gpus(count), **reach)]

    @staticmethod
    def ask(name, count):
        claim = d.resource_claim(name, d.request("gpu", count))
        return [claim], {"resourceClaims": d.uses(name)}

    @staticmethod
    def lose(stage, on):
        stage.apply(d.device_slice(on, []))


class MatchedGpus(Gpus):
    """A constraint takes the allocator past counting, to its search."""

    @staticmethod
    def supply(on, count):
        reach = {} if on else {"allNodes": True}
        return [d.device_class(), d.device_slice(on, d.gpus(count, numa=0), **reach)]

    @staticmethod
    def ask(name, count):
        claim = d.resource_claim(name, d.request("gpu", count), constraints=[d.same("numa")])
        return [claim], {"resourceClaims": d.uses(name)}


class Shares(Gpus):
    @staticmethod
    def supply(on, count):
        reach = {} if on else {"allNodes": True}
        shared = d.gpus(
            1, capacity={"memory": str(count)}, fields={"allowMultipleAllocations": True}
        )
        return [d.device_class(), d.device_slice(on, shared, **reach)]

    @staticmethod
    def ask(name, count):
        request = d.request(capacity={"requests": {"memory": str(count)}})
        return [d.resource_claim(name, request)], {"resourceClaims": d.uses(name)}


class Volumes:
    @staticmethod
    def supply(on, count):
        return [b.storage_class(), *(b.volume(f"{on}-{n}", on) for n in range(count))]

    @staticmethod
    def ask(name, count):
        names = [f"{name}-{n}" for n in range(count)]
        return [*map(b.claim, names)], {"volumes": b.mounts(*names)}

    @staticmethod
    def lose(stage, on):
        stage.delete(stage.objects.pop(("PersistentVolume", f"{on}-0")))
