"""What a scenario is. It expects the same in each way, so that the direct one proves the check itself."""

from collections.abc import Callable
from dataclasses import dataclass

from clients import Client
from user import User, Way


@dataclass(frozen=True)
class Scenario:
    name: str
    play: Callable[[User], None]
    ways: tuple[Way, ...] = tuple(Way)
    suits: Callable[[Client], bool] = lambda _: True


def expect(actual: object, expected: object, what: str) -> None:
    if actual != expected:
        raise AssertionError(f"{what}: expected {expected!r}, got {actual!r}")
