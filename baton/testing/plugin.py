"""The `baton` fixture. pytest finds it through the package's entry point."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from baton.clashes import clash_behind

if TYPE_CHECKING:
    from baton.testing.deployment import Deployment


@pytest.fixture
def baton(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Deployment"]]:
    """`baton()` starts an empty local stack for this test. It takes `deployed`'s arguments."""
    try:
        from baton.testing.deployment import deployed
    except ImportError as error:
        missing = f"{error.name} is missing. Install Baton with its [local] extra."
        pytest.fail(clash_behind(str(error), Path.cwd()) or missing, pytrace=False)

    def start(*arguments: Any, **options: Any) -> "Deployment":
        return exits.enter_context(deployed(*arguments, **{"project": request.path, **options}))

    with ExitStack() as exits:
        yield start


def pytest_collectreport(report: pytest.CollectReport) -> None:
    """A test file that cannot be imported never reaches the fixture."""
    if report.failed and (advice := clash_behind(report.longreprtext, Path.cwd())):
        report.sections.append(("Baton", advice))


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """A saved case or a backup holds files that a user or a model wrote. None may run here."""
    indexes = (collection_path / name for name in ("case.json", "session.json"))
    return (any(map(Path.exists, indexes)) and (collection_path / "files.json").exists()) or None
