"""Builders of gangs that our annotations define."""

from scheduler.model.selectors import HOSTNAME, ZONE
from tests.builders import apart, near, node, pod, spread, term

TOGETHER = near(term("job"))


def member(name, size, on=None, cpu=1, group="job", app=None, **fields):
    ours = {"group": group, "group-size": str(size)}
    return pod(str(name), on, app or group, cpu, ours=ours, **fields)


def members(size, **fields):
    return [member(number, size, **fields) for number in range(size)]


def random_case(rng, identical):
    nodes = [
        node(f"n{n}", rng.choice("xyz"), {"rack": rng.choice("pq")}, cpu=rng.randint(2, 7))
        for n in range(rng.randint(3, 6))
    ]
    size = rng.randint(2, 5)

    def rules(app):
        ties = [near(term(app)), near(term(app, "rack")), near(term(app, HOSTNAME))]
        repels = [{}, {}, apart(term(app, HOSTNAME)), apart(term(app, "rack"))]
        spreads = [[], [], [spread(app, rng.choice([HOSTNAME, "rack", ZONE]))]]
        return {
            "affinity": rng.choice(ties if identical else [*ties, {}, {}]) | rng.choice(repels),
            "topologySpreadConstraints": rng.choice(spreads),
        }

    if identical:
        return nodes, members(size, cpu=rng.randint(1, 3), **rules("job"))
    roles = {app: rules(rng.choice("ab")) for app in "ab"}
    apps = rng.choices("ab", k=size)
    return nodes, [
        member(n, size, cpu=rng.randint(1, 4), app=app, **roles[app]) for n, app in enumerate(apps)
    ]
