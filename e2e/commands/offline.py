"""Runs a command with no cluster in reach."""

import json

from click.testing import CliRunner

from scheduler.cli.main import main


def offline(*arguments, objects=()):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
    words = [*map(str, arguments), "-o", "json", *(["-f", "-"] if objects else [])]
    result = CliRunner(env={"KUBECONFIG": "/nonexistent"}).invoke(main, words, input=text)
    assert result.exit_code in (0, 1), (result.stderr, result.exception)
    return json.loads(result.stdout) | {"exit": result.exit_code}
