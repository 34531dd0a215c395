"""The one error that the advising commands report as bad input."""

from collections.abc import Sequence

_SHOWN = 20


class InputError(Exception):
    """The command cannot work with what it was given. Each argument is a line for the user."""

    def __str__(self) -> str:
        return "\n".join(self.args)

    @classmethod
    def listing(cls, mistakes: Sequence[str]) -> "InputError":
        """One error for several mistakes, cut to what a screen holds."""
        if len(mistakes) == 1:
            return cls(mistakes[0])
        lines = [f"  {mistake}" for mistake in mistakes[:_SHOWN]]
        if len(mistakes) > _SHOWN:
            lines.append(f"  and {len(mistakes) - _SHOWN:,} more")
        return cls(f"the input has {len(mistakes):,} mistakes:", *lines)


class FailureNote(str):
    """A note that a user's rule could not do its job. A result that carries one is not `ok`."""
