"""Files that each begin with a byte-order mark, joined with `cat`."""

import json

import pytest
import yaml

from scheduler.inputs.errors import InputError
from scheduler.inputs.reading.files import read_files
from tests.inputs.manifests import node

FORMS = {
    "dashes first": lambda each: f"---\n{yaml.dump(each)}",
    "dashes last": lambda each: f"{yaml.dump(each)}---\n",
    "a comment first": lambda each: f"# A node.\n---\n{yaml.dump(each)}",
    "no last newline": lambda each: f"---\n{yaml.dump(each)}".rstrip(),
    "CRLF": lambda each: f"---\n{yaml.dump(each)}".replace("\n", "\r\n"),
    "JSON": json.dumps,
}
NODES = [node("a"), node("b")]


def joined(folder, form, encoding="utf-8-sig"):
    (folder / "joined").write_bytes(b"".join(form(each).encode(encoding) for each in NODES))
    return [each.body for each in read_files([str(folder / "joined")]).manifests]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_they_are_read_as_if_they_had_no_marks(tmp_path, form, encoding):
    assert joined(tmp_path, form, encoding) == NODES


@pytest.mark.parametrize("form", [yaml.dump, lambda each: yaml.dump(each).rstrip()])
def test_without_a_separator_the_error_asks_for_one(tmp_path, form):
    with pytest.raises(InputError, match="---"):
        joined(tmp_path, form)
