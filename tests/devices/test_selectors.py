import subprocess
import sys

import pytest

from scheduler.model.devices.slices import parse_slice
from scheduler.plugins.devices.expression_text import find_reads
from scheduler.plugins.devices.selectors import SelectorError, compile_selector
from tests.devices.objects import attribute, device, device_slice

GPU = device(
    "gpu-0",
    {"memory": "80Gi", "other.io/slots": "1500m"},
    model="a100",
    cores=108,
    healthy=True,
    firmware={"version": "1.10.0-rc.1+build5"},
    cut="a\0b",
    **{"other.io/rack": "r1"},
)
MEMORY = "device.capacity['gpu.example.com'].memory"
FIRMWARE = attribute("firmware")


def evaluate(expression, without_nul=True):
    attributes = {k: v for k, v in GPU["attributes"].items() if k != "cut" or not without_nul}
    [parsed] = parse_slice(device_slice("n", [GPU | {"attributes": attributes}])).devices
    return compile_selector(expression).matches(parsed.description)


@pytest.mark.parametrize(
    "expression",
    [
        "device.driver == 'gpu.example.com' && !device.allowMultipleAllocations",
        f"{attribute('model')} == 'a100' && {attribute('cores')} > 100 && {attribute('healthy')}",
        attribute("healthy"),
        "has(device.driver) && has( device.attributes ) && has(device.allowMultipleAllocations)",
        "has(device.capacity) && 'has(device.driver)'.endsWith(')')",
        "device.attributes['other.io']['rack'].startsWith('r')",
        f"{attribute('model')}.upperAscii().matches('^A[0-9]+$')",
        f"{MEMORY} == quantity('81920Mi') && {MEMORY} != quantity('80G')",
        f"{MEMORY}.compareTo(quantity('40Gi')) == 1 && {MEMORY}.isLessThan(quantity('1Ei'))",
        f"{MEMORY}.sub(quantity('79Gi')).add(1).asInteger() == 1073741825",
        "!device.capacity['other.io'].slots.isInteger() && sign(quantity('-1n')) == -1",
        "device.capacity['other.io'].slots.asApproximateFloat() == 1.5",
        "isQuantity('1.5e3') && !isQuantity('1 Gi') && !isQuantity(' 1') && !isQuantity('1K')",
        f"{FIRMWARE}.isGreaterThan(semver('1.9.0')) && {FIRMWARE}.isLessThan(semver('1.10.0'))",
        f"{FIRMWARE} == semver('1.10.0-rc.1') && {FIRMWARE} != '1.10.0-rc.1+build5'",
        f"{FIRMWARE}.major() == 1 && {FIRMWARE}.minor() == 10 && {FIRMWARE}.patch() == 0",
        "semver('v01.2', true) == semver('1.2.0') && !isSemver('v1.2') && isSemver('v1', true)",
        "cel.bind(g, device.attributes['gpu.example.com'], g.cores == 108 && g.healthy)",
        "cel.bind(d, device, d.driver.size() > 0)",
        f"{attribute('?absent')}.orValue('x') == 'x' && has({attribute('model')})",
        "device.attributes['no.such.domain'].?x.orValue(1) == 1",
        "device.attributes[?'no.such.domain'].hasValue()",
        "!has(device.capacity['no.' + 'such'].x) && device.attributes[['x'][0]].size() == 0",
        "!('no.such' in device.attributes) && device.attributes['no.such'] == {}",
        "device.attributes['gpu.example.com'].exists(name, name == 'cores')",
        "'device.attributes[' == 'device.attributes' + '[' // device.capacity[",
        f"{attribute('absent')} == 1 || true",
    ],
)
def test_an_expression_and_its_negation(expression):
    assert evaluate(expression)
    assert not evaluate(f"!({expression}\n)")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (f"{attribute('absent')} == 1", "CEL runtime error: no such key: absent"),
        (f"!{attribute('absent')}", "CEL runtime error: no such key: absent"),
        ("device.attributes['no.such'].x", "CEL runtime error: no such key: x"),
        (attribute("cores"), "CEL runtime error: CEL result of type int could not be converted"),
        (f"{attribute('model')} > 1", "CEL runtime error: no such overload"),
        (f"{FIRMWARE}.isLessThan(quantity('1'))", "CEL runtime error: no such overload"),
        (f"{FIRMWARE} > '1.0.0'", "CEL runtime error: no such overload"),
        ("quantity('lots') == quantity('1')", "CEL runtime error: 'lots' is not a quantity"),
        ("quantity('1m').asInteger() == 0", "CEL runtime error: cannot convert value to integer"),
        ("dyn(optional.of(true))", "CEL runtime error"),
        (
            "lists.range(999).all(a, lists.range(999).all(b, true))",
            "CEL runtime error: Iteration budget exceeded",
        ),
        (f"{MEMORY} >= quantity('1Gi')", "CEL compile error: 1:43: found no matching overload"),
        ("device.driver ==", "CEL compile error: 1:17: Syntax error"),
        ("device.driver", "CEL compile error: must evaluate to bool, not string"),
        ("isURL(device.driver)", "CEL compile error: 1:6: undeclared reference to 'isURL'"),
        ("true" + " " * 10_240, "CEL compile error: it is longer than 10240 bytes"),
    ],
    ids=lambda value: value[:40],
)
def test_a_failure_is_neither_a_match_nor_a_mismatch(expression, message):
    with pytest.raises(SelectorError) as raised:
        evaluate(expression)
    assert str(raised.value).startswith(message)


def test_a_string_is_not_cut_at_its_nul():
    with pytest.raises(SelectorError, match="holds a NUL"):
        evaluate(f"{attribute('cut')} == 'a'", without_nul=False)
    assert evaluate(attribute("healthy"), without_nul=False)


@pytest.mark.parametrize(
    ("expression", "attributes", "nothing_else"),
    [
        (
            "device.attributes['d'].a == device.attributes[\"d\"][?'b'].value()",
            {"d/a", "d/b"},
            True,
        ),
        ("device.driver == 'device'", set(), True),
        ("device.attributes['d'].size() > device.attributes['d'].a", {"d/a"}, False),
        ("device.attributes[device.driver].a", set(), False),
        ("device.attributes['d']['a' + 'b']", set(), False),
        (".device.attributes['d'].a", set(), False),
    ],
)
def test_what_an_expression_reads(expression, attributes, nothing_else):
    reads = find_reads(expression)
    assert (reads.attributes, reads.nothing_else) == (attributes, nothing_else)


def test_a_cluster_without_devices_does_not_load_the_allocator():
    program = """
import sys, scheduler, scheduler.testing as build
cluster = scheduler.load(build.node("a"), build.pod("web"))
assert cluster.plan().ok and cluster.explain("web").ok
late = "plugins.devices.allocator", "plugins.devices.matching", "cache.devices.table"
print(*(name for name in late if f"scheduler.{name}" in sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


def test_the_library_is_not_loaded_before_a_selector_is_met():
    program = """
import sys, scheduler.cli.run, scheduler.cli.questions, scheduler.controller.service
from scheduler.plugins.devices.selectors import compile_selector
print('cel_expr_python' in sys.modules, 'semver' in sys.modules)
compile_selector('true')
print('cel_expr_python' in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "False",
        "False",
        "True",
    ]
