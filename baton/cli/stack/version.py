"""`baton --version`."""

from typing import Annotated

import typer

from baton.cli import source


def _show(asked: bool) -> None:
    if asked:
        typer.echo(f"baton {source.described('store_adapter', '__version__')}")
        raise typer.Exit


def option(
    version: Annotated[
        bool, typer.Option("--version", callback=_show, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
