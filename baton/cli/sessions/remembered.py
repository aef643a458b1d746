"""The tools that a session always allows."""

from typing import Annotated

import typer

from baton.cli.connection import AsJson, SessionId, connected
from baton.cli.terminal import one_line, print_json, say
from baton_client import Client


@connected
def remembered(client: Client, session_id: SessionId, as_json: AsJson = False) -> None:
    """List the tools that a session always allows."""
    tools = client.session(session_id).info().remembered
    if as_json:
        print_json(tools)
        return
    for tool in tools:
        say(one_line(tool))


@connected
def forget(
    client: Client,
    session_id: SessionId,
    tool: Annotated[str, typer.Argument(help="One of `baton sessions remembered`.")],
) -> None:
    """Make a remembered tool need approval again."""
    client.session(session_id).forget(tool)
