import msgspec
import pytest

from scheduler.kube.status import Status


def invalid(field, message, name="c"):
    details = {"kind": "ResourceClaim", "name": name}
    details["causes"] = 2 * [{"field": field, "message": message}]
    return {"reason": "Invalid", "message": f"c is invalid: {message}", "details": details}


def describe(status):
    return msgspec.convert(status, Status).describe()


@pytest.mark.parametrize(
    ("cause", "said"),
    [
        ('Invalid value: {"A":"s3cret"}: field is immutable', "Invalid value: field is immutable"),
        ('Invalid value: "s3cret: and more of it"', "Invalid value"),
        ('Invalid value: core.Spec{A:"s3cret"}: may not be set', "Invalid value: may not be set"),
        ('Duplicate value: ["s3cret"]', "Duplicate value"),
        ("Invalid value: 5307", "Invalid value"),
        ('Unsupported value: "a": supported values: "s3cret"', "Unsupported value"),
        ('Forbidden: it is fixed\n@@ -1 +1 @@\n+ "A": s3cret too', "Forbidden: it is fixed"),
        ("Too many: 257: must have at most 256 items", "Too many: must have at most 256 items"),
        ("Required value", "Required value"),
        ("s3cret", "Invalid"),
    ],
)
def test_a_field_at_fault_is_named_without_its_value(cause, said):
    assert describe(invalid("spec", cause)) == f'ResourceClaim "c" is invalid: spec: {said}'


def test_a_refused_patch_does_not_show_the_patched_object():
    status = invalid("patch", 'Invalid value: "{\\"spec\\":1}": json: bad []string', name="")
    assert describe(status) == "The request is invalid: patch: Invalid value"


@pytest.mark.parametrize(
    "content",
    ['{"a":"s3cret"}', "map[a:s3cret]", "\n@@ -1 +1 @@\n+ s3cret", 'a: Invalid value: "s3cret"'],
)
def test_any_other_message_ends_where_it_starts_to_quote(content):
    said = describe({"message": f'admission webhook "w" denied the request: {content}'})
    assert said.startswith('admission webhook "w" denied the request: ')
    assert said.endswith("(content omitted)")
    assert "s3cret" not in said


def test_a_policys_own_words_are_kept():
    message = "pods \"p\" is forbidden: ValidatingAdmissionPolicy 'v' denied request: not today"
    details = {"name": "p", "causes": [{"message": message}]}
    assert describe({"reason": "Invalid", "message": message, "details": details}) == message
