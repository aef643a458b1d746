"""`baton agents` and `baton erase`."""

from typing import Annotated

import typer

from baton.cli.connection import AsJson, connected
from baton.cli.options import User, Yes
from baton.cli.terminal import one_line, print_names, say
from baton_client import Client


@connected
def agents(client: Client, as_json: AsJson = False) -> None:
    """List the agents. The first is the default."""
    print_names(list(client.agents()), as_json)


@connected
def erase(
    client: Client,
    name: Annotated[str, typer.Argument(metavar="TENANT", help="The one in --tenant, once more.")],
    user: User = None,
    yes: Yes = False,
) -> None:
    """Remove a user's sessions, memory and schedules, or all that the tenant has, for good.

    The audit trail stays, with pseudonyms. So do the sessions with members that a user wrote in.
    """
    whose = one_line(f"the user {user} of {name}" if user else f"the whole tenant {name}")
    if not yes:
        typer.confirm(f"Erase {whose}?", abort=True)
    kept = client.erase(name, user=user).kept_sessions
    say(f"Erasing {whose}. It goes on in the background.")
    say(f"The audit trail stays, with a pseudonym for {'that' if user else 'each'} user.")
    if kept:
        say("They wrote in these sessions, which have members and so are not erased:", "yellow")
        for session_id in kept:
            say(f"  {session_id}")
        say("Remove their words from each with `baton sessions redact SESSION`,", "yellow")
        say("or all of it with `baton sessions delete SESSION --purge`.", "yellow")
