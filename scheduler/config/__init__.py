"""Reads a KubeSchedulerConfiguration."""

from scheduler.config.document import ConfigurationError
from scheduler.config.plugin_loading import with_plugins
from scheduler.config.settings import load_configuration, parse_configuration

__all__ = ["ConfigurationError", "load_configuration", "parse_configuration", "with_plugins"]
