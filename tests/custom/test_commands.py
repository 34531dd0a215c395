"""Rules in the library and in the commands, which only ask."""

import json
import subprocess
import sys
import threading

import yaml

import scheduler
from scheduler import Follow
from scheduler.testing import node, pod

CHATTY = """
import threading
print("on import")

class Chatty:
    refresh_seconds = 60

    async def refresh(self):
        print("in refresh")
        late = lambda: (threading.main_thread().join(), print("after the result"))
        threading.Thread(target=late, daemon=False).start()

    def filter(self, pod, view):
        print("in filter")
"""


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


class Switch:
    follows = Follow("ConfigMap", namespace="default", name="switch")

    def on_change(self, objects):
        self.state = objects[0]["data"].pop("state") if objects else "absent"

    def hold(self, pod, view):
        return f"the switch is {self.state}"


def test_a_rule_follows_the_files_and_each_what_if_has_its_own():
    def why(cluster):
        return cluster.explain("web").message.split()[-1]

    other = config_map("other", state="wrong")
    absent = scheduler.load(node("a"), pod("web"), other, rules=[Switch()])
    off = absent.apply(config_map("switch", state="off"))
    on = off.apply(config_map("switch", state="on"))
    assert [*map(why, (on, off, absent, on))] == ["on.", "off.", "absent.", "on."]
    assert absent.explain("web").input_notes == [
        'Plugin "Switch" follows ConfigMap default/switch, and there is none: add it to the input.'
    ]
    assert "Checked 3 objects; skipped 1 (1 ConfigMap)." in str(off.explain("web"))
    (cause,) = off.pending().causes
    assert (cause.kind, cause.summary) == ("held", "the switch is off")
    assert cause.fix.startswith("No node would help")


async def test_refresh_runs_once_its_failure_is_a_note_and_nothing_is_reported_as_bound():
    calls = []

    class Offline:
        refresh_seconds = 0.001

        async def refresh(self):
            calls.append(threading.current_thread())
            raise ConnectionError("no route")

        async def post_bind(self, pod, node_name):
            calls.append(pod)

    cluster = scheduler.load(node("a"), pod("web"), rules=[Offline()])
    plan = cluster.plan()
    (note,) = plan.input_notes
    assert note.startswith('The refresh of plugin "Offline" failed: ConnectionError: no route (')
    assert plan.placements == cluster.plan().placements == {"default/web": "a"}
    (thread,) = calls
    thread.join(60)
    assert not thread.is_alive()


def test_a_detail_that_raises_costs_only_itself():
    class Vague:
        def filter(self, pod, view):
            everywhere = view.requested("cpu") >= 0
            yield scheduler.Rejection(everywhere, "node(s) were odd", lambda row: 1 / row)

    text = str(scheduler.load(node("a"), pod("web"), rules=[Vague]).explain("web"))
    assert f"its detail failed: ZeroDivisionError: division by zero ({__file__}:" in text


def test_what_a_rule_prints_at_any_time_goes_to_standard_error(tmp_path):
    enabled = {"multiPoint": {"enabled": [{"name": "chatty.py:Chatty"}]}}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    (tmp_path / "chatty.py").write_text(CHATTY)
    (tmp_path / "config.yaml").write_text(yaml.dump(config | {"profiles": [{"plugins": enabled}]}))
    command = [sys.executable, "-m", "scheduler", "plan", "-f", "-", "-o", "json", "--config"]
    objects = yaml.safe_dump_all([node("a"), pod("web")])
    done = subprocess.run(
        [*command, tmp_path / "config.yaml"], input=objects, capture_output=True, text=True
    )
    assert json.loads(done.stdout)["placements"][0]["node"] == "a"
    assert {"on import", "in refresh", "in filter", "after the result"} <= {
        *done.stderr.splitlines()
    }


def test_those_who_use_no_rule_do_not_load_what_runs_one():
    program = """
import sys, scheduler, scheduler.testing as build
assert scheduler.load(build.node("a"), build.pod("web")).plan().ok
print(*{"asyncio", "scheduler.config.plugin_loading"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"
