from tests.cli.conftest import advise, answer

__all__ = ["advise", "answer"]
