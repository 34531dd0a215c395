import pytest

from scheduler.model.annotations import AnnotatedGang, PodOptions, parse_duration, parse_options


def options(**annotations):
    named = {f"py-scheduler/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return parse_options(named, {"zone", "rack"})


def test_every_annotation_is_read_and_the_decision_ignored():
    assert options(
        max_per_domain=" zone=2, rack = 3",
        preferences="strict",
        relax_spread_after="2m",
        group="training",
        group_size="5",
        decision="anything",
    ) == PodOptions((("zone", 2), ("rack", 3)), True, 120, AnnotatedGang("training", 5))


@pytest.mark.parametrize(
    ("annotations", "fault"),
    [
        ({"max_per_domain": "zone=0"}, "max-per-domain is malformed: '0' is not a whole number"),
        ({"max_per_domain": "zone"}, "not of the form"),
        ({"max_per_domain": "zone=1,zone=2"}, "given twice"),
        ({"max_per_domain": "host=2"}, "no required anti-affinity term on 'host'"),
        ({"max_per_domain": "zone=" + "9" * 5000}, "longer than 1024"),
        ({"preferences": "Strict"}, "preferences is malformed"),
        ({"relax_spread_after": "120"}, "not a duration"),
        ({"group": "a"}, "needs py-scheduler/group-size"),
        ({"group_size": "2"}, "needs py-scheduler/group beside"),
        ({"group": "a", "group_size": "2001"}, "from 1 to 2000"),
        ({"group": "a\x1b[2J", "group_size": "2"}, "printable"),
        ({"preference": "strict"}, "unknown (is it py-scheduler/preferences?)"),
    ],
)
def test_a_malformed_annotation_is_named_and_counts_as_absent(annotations, fault):
    parsed = options(**annotations)
    [(_, sentence)] = parsed.faults
    assert fault in sentence
    assert parsed == PodOptions(faults=parsed.faults)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("+2m", 120), ("1m500ms", 60.5)],
)
def test_go_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "m", "-1s", "1d", "1 s", "1m30", "9999999999h"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)
