"""The `baton` fixture. pytest finds it through the package's entry point."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from baton.testing.deployment import Deployment


@pytest.fixture
def baton() -> Iterator[Callable[..., "Deployment"]]:
    """`baton(definition, env=..., **settings)` starts an empty local stack for this test."""
    try:
        from baton.testing.deployment import deployed
    except ModuleNotFoundError as error:
        advice = f"{error.name} is missing. Install Baton with its [local] extra."
        pytest.fail(advice, pytrace=False)

    def start(*arguments: Any, **options: Any) -> "Deployment":
        return exits.enter_context(deployed(*arguments, **options))

    with ExitStack() as exits:
        yield start
