"""The API server's account of a failure, without the objects that it quotes.

Our errors end up in pods' conditions, in Events and in the log, whose readers may have no right to
read the object. The server quotes whole specs, with a driver's parameters or a container's env.
"""

import re

import msgspec

_LONGEST = 1000

# The first line of a cause reads `Invalid value: <value>: field is immutable`. A value is quoted,
# bracketed or one word, so it cannot pass for either of these.
_KIND_OF_FAULT = re.compile(r"[A-Z][a-z]+( [a-z]+)?(?=: |$)")
_EXPLANATION = re.compile(r": [a-z]+( [-a-z0-9,]+)+$")
# In any other text: JSON, a Go struct or map, a diff, or the value of a field.
_QUOTED = re.compile(r'(\{|map\[|\n@@ |(?<= value: )["\[]).*', re.DOTALL)


class _Cause(msgspec.Struct):
    field: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    kind: str = ""
    name: str = ""
    causes: list[_Cause] = []


class Status(msgspec.Struct):
    message: str
    reason: str = ""
    details: _Details | None = None

    def describe(self) -> str:
        """One line, which names the fields at fault but not their values."""
        text, details = _QUOTED.sub("(content omitted)", self.message), self.details
        if self.reason == "Invalid" and details and any(each.field for each in details.causes):
            subject = f'{details.kind} "{details.name}"' if details.name else "The request"
            text = f"{subject} is invalid: {'; '.join(dict.fromkeys(map(_fault, details.causes)))}"
        return " ".join(text.split())[:_LONGEST]


def _fault(cause: _Cause) -> str:
    line = cause.message.partition("\n")[0]
    kind, explanation = _KIND_OF_FAULT.match(line), _EXPLANATION.search(line)
    return f"{cause.field}: {kind[0] if kind else 'Invalid'}{explanation[0] if explanation else ''}"
