"""The configuration that a cluster answers by."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from scheduler.inputs.errors import InputError
from scheduler.inputs.reading.sources import as_json
from scheduler.library.arguments import Config, path_of

if TYPE_CHECKING:
    from scheduler.engine.configuration import Configuration


class Settings:
    """A configuration, checked at once. The default is made on demand, as lint needs no engine."""

    def __init__(self, config: Config | None = None, rules: Iterable[object] = ()) -> None:
        self.name = "the other configuration" if isinstance(config, Mapping) else str(config)
        if isinstance(rules, str) or not isinstance(rules, Iterable):
            raise InputError(f"rules must be a list of rules, not {type(rules).__name__}")
        self._config, self._rules = config, [*rules]
        self.scheduler_names: tuple[str, ...] | None = None
        """The profiles' names, or None for the default configuration."""
        if config is not None or self._rules:
            self.scheduler_names = tuple(each.name for each in self.configuration.profiles)

    @cached_property
    def configuration(self) -> "Configuration":
        from scheduler.engine.configuration import Configuration

        if self._config is None and not self._rules:
            return Configuration()
        from scheduler import config as file

        try:
            if isinstance(self._config, Mapping):
                read = file.parse_configuration(as_json(self._config, "config"), "config")
            elif self._config is not None:
                read = file.load_configuration(Path(path_of(self._config, "config")))
            else:
                read = Configuration()
            return file.with_plugins(read, self._rules)
        except file.ConfigurationError as error:
            raise InputError(*str(error).splitlines()) from None
