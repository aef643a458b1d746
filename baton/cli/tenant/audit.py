"""`baton audit`: who did what."""

from itertools import islice
from typing import Annotated

import typer

from baton.cli.connection import AsJson, connected
from baton.cli.options import FirstDay, LastDay, not_blank
from baton.cli.terminal import one_line, print_json, print_table
from baton_client import Client
from baton_client.models import AuditItem

_HEADINGS = ["Time (UTC)", "Action", "Outcome", "User", "Principal", "Session", "Tool or target"]

OfSession = Annotated[
    str | None, typer.Option(metavar="ID", callback=not_blank, help="It may have been purged.")
]
OfUser = Annotated[
    str | None, typer.Option(metavar="NAME", callback=not_blank, help="In whose name it was done.")
]


@connected
def audit(
    client: Client,
    session: OfSession = None,
    user: OfUser = None,
    start: FirstDay = None,
    end: LastDay = None,
    limit: Annotated[int, typer.Option(min=1, help="The most items to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List who did what, newest first.

    The principal is whom AWS or the token vouches for. Staff can name anyone as the user.
    """
    found = list(islice(client.audit(session_id=session, user=user, start=start, end=end), limit))
    if as_json:
        print_json(found)
        return
    print_table(_HEADINGS, map(_row, found), whole=True)


def _row(item: AuditItem) -> list[str | None]:
    """The mark and the role stand where no name can imitate them."""
    people = item.people and f"({', '.join(item.people)})"
    return [
        item.at[:19].replace("T", " "),
        item.action + " (restored)" * item.restored,
        item.outcome,
        f"{item.role}: {one_line(item.user, 80)}" if item.user else item.role,
        item.principal,
        item.session_id,
        " ".join(filter(None, [item.tool, item.target, people or None])),
    ]
