"""Options that several commands share."""

import json
from datetime import datetime
from typing import Annotated, Any

import typer

from baton_client import BatonError, Client, Session

# It comes with `"$(cat file.json)"`, from an editor on Windows.
_BYTE_ORDER_MARK = "\ufeff"

Resume = Annotated[
    str | None, typer.Option("--resume", "-r", metavar="SESSION", help="Go on with a session.")
]
Continue = Annotated[bool, typer.Option("--continue", "-c", help="Go on with the latest session.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def not_blank(name: str | None) -> str | None:
    """An unset shell variable must not turn "this user" into "everybody"."""
    if name is not None and not name.strip():
        raise typer.BadParameter("It is empty.")
    return name


def _day(name: str, text: str) -> Any:
    return typer.Option(name, formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=text)


FirstDay = Annotated[datetime | None, _day("--from", "The first day, in UTC.")]
LastDay = Annotated[datetime | None, _day("--to", "The last day, in UTC.")]
AgentName = Annotated[
    str | None, typer.Option(metavar="NAME", callback=not_blank, help="One of `baton agents`.")
]
User = Annotated[
    str | None, typer.Option(metavar="NAME", callback=not_blank, help="Whom the agent serves.")
]
Version = Annotated[
    str | None, typer.Option(metavar="NAME", callback=not_blank, help="A version of the agent.")
]
Key = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=not_blank,
        help="Your own name for a session. Go on with the one that has it, or else make it.",
    ),
]
Members = Annotated[
    list[str] | None,
    typer.Option("--member", metavar="NAME", help="Who may post to a new session. Repeat it."),
]
LastTurn = Annotated[
    str | None,
    typer.Option(metavar="TURN", help="Refuse if a turn after this would be cancelled or undone."),
]
AllTenants = Annotated[bool, typer.Option("--all-tenants", help="The whole deployment.")]
Metadata = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="For the agent's context. Repeat it, or give JSON."),
]


def json_object(text: str, option: str) -> dict[str, Any]:
    try:
        value = json.loads(text.removeprefix(_BYTE_ORDER_MARK))
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"It is not JSON: {error}", param_hint=option) from None
    if not isinstance(value, dict):
        raise typer.BadParameter("It must be a JSON object.", param_hint=option)
    return value


def pairs(given: list[str] | None, option: str) -> dict[str, Any] | None:
    """Each item is KEY=VALUE, or a JSON object."""
    found: dict[str, Any] = {}
    for each in given or []:
        key, equals, value = each.partition("=")
        if each.removeprefix(_BYTE_ORDER_MARK).lstrip().startswith("{"):
            found |= json_object(each, option)
        elif key and equals:
            found[key] = value
        else:
            raise typer.BadParameter("Give KEY=VALUE, or a JSON object.", param_hint=option)
    return found if given else None


def chosen_session(
    client: Client,
    resume: str | None,
    latest: bool,
    agent: str | None,
    user: str | None,
    metadata: list[str] | None,
    version: str | None,
    key: str | None,
    members: list[str] | None,
) -> Session:
    """A new session, unless one is named. `agent` and `user` also narrow what is the latest."""
    if resume is not None and (latest or agent or user):
        raise typer.BadParameter("--resume names a session: give no --continue, --agent or --user.")
    if version and (resume or latest):
        raise typer.BadParameter("--version is for a new session: give no --resume or --continue.")
    if (key or members) and (resume is not None or latest):
        raise typer.BadParameter("Give no --resume or --continue with --key or --member.")
    fields = pairs(metadata, "--metadata")
    if latest:
        if (newest := next(client.sessions(agent=agent, user=user), None)) is None:
            raise BatonError("There is no session to continue yet.")
        resume = newest.session_id
    if resume is None:
        session = client.create_session(
            agent=agent, user=user, metadata=fields, version=version, key=key, members=members
        )
    else:
        session = client.session(resume)
    if fields is not None and (resume or key):
        session.set_metadata(session.info().metadata | fields)
    return session
