"""`baton sessions`."""

import json
from itertools import islice
from typing import Annotated, Any

import typer

from baton.cli.connection import AsJson, SessionId, connected
from baton.cli.options import AgentName, User, Yes
from baton.cli.sessions import changes, remembered
from baton.cli.terminal import minute, one_line, print_json, print_table, read_secret, say
from baton_client import Client, Turn
from baton_client.models import Approval

app = typer.Typer(help="List, read, share, rewind, copy and delete sessions.", no_args_is_help=True)


@app.command("list")
@connected
def list_sessions(
    client: Client,
    agent: AgentName = None,
    user: User = None,
    tag: str | None = None,
    shared: Annotated[
        bool, typer.Option("--shared", help="Those that you are a reader or a member of.")
    ] = False,
    deleted: Annotated[bool, typer.Option("--deleted", help="Those to restore.")] = False,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """List sessions, the most recently active first."""
    matching = client.sessions(agent=agent, user=user, tag=tag, shared=shared, deleted=deleted)
    found = list(islice(matching, limit))
    if as_json:
        print_json(found)
        return
    rows = (
        (s.session_id, minute(time), s.agent, s.user, s.tag, s.title or s.first_prompt)
        for s in found
        for time in [s.expires_at if deleted and s.expires_at else s.updated_at]
    )
    print_table(
        [
            "Session",
            "Kept until (UTC)" if deleted else "Updated (UTC)",
            "Agent",
            "User",
            "Tag",
            "Title",
        ],
        rows,
    )


@app.command()
@connected
def show(client: Client, session_id: SessionId, as_json: AsJson = False) -> None:
    """Print a session's whole history, with who allowed or denied each call."""
    session = client.session(session_id)
    info = session.info()
    if as_json:
        print_json({**dict(info), "messages": list(session.messages())})
        return
    say(one_line(info.title or info.first_prompt or info.session_id), "bold")
    labels = {"agent": info.agent, "user": info.user, "tagged": info.tag}
    labels["forked from"] = info.forked_from
    labels["key"] = info.key
    labels["members"] = None if info.members is None else ", ".join(info.members) or "none"
    labels["shared with"] = ", ".join(info.shared_with)
    labels["always allows"] = ", ".join(info.remembered)
    about = "".join(f", {name} {one_line(value)}" for name, value in labels.items() if value)
    say(f"{info.turns} turns, ${info.cost_usd:.4f}{about}", "dim")
    found = list(session.turns())
    decisions = {each.tool_use_id: each for turn in found for each in turn.approvals}
    posters = {turn.turn_id: turn.posted_by or "operator" for turn in found}
    for message in session.messages():
        if message.type == "compaction":
            say("\n(earlier messages were summarised here)", "dim")
            continue
        person = "you" if info.members is None else posters.get(message.turn_id or "", "user")
        speaker = one_line(person) if message.type == "user" else "agent"
        mark = " (abandoned)" if message.abandoned else " (cut off)" if message.partial else ""
        for block in message.content:
            if "original_input" in block:  # the decision shows the approver's edit
                block = block | {"input": block["original_input"]}
            _show_block(speaker + mark, block, "dim" if mark else None)
            if decision := decisions.get(str(block.get("id"))):
                _show_decision(decision, block.get("input"))


def _show_decision(approval: Approval, asked: object) -> None:
    words = ["allowed" if approval.decision == "allow" else "denied"]
    if approval.by:
        words.append(f"by {approval.by}")
    if approval.input != asked:
        words.append(f"as {json.dumps(approval.input, ensure_ascii=False)}")
    if approval.reason:
        words.append(f"({approval.reason})")
    say(f"    {one_line(' '.join(words), 200)}", "yellow")


def _show_block(speaker: str, block: dict[str, Any], style: str | None) -> None:
    match block:
        case {"type": "text", "text": str(text)}:
            say(f"\n{speaker}> ", "bold", end="")
            say(text, style)
        case {"type": "thinking", "thinking": str(text)} if text:
            say(f"  {text}", "dim italic")
        case {"type": "tool_use", "name": name, "input": arguments}:
            say(f"  → {name} {one_line(json.dumps(arguments, ensure_ascii=False), 100)}", "cyan")
        case {"type": "image" | "document" as kind}:
            say(f"  ({kind})", "dim")


@app.command()
@connected
def rename(client: Client, session_id: SessionId, title: str) -> None:
    """Set a session's title."""
    client.session(session_id).rename(title)


@app.command()
@connected
def tag(client: Client, session_id: SessionId, tag: Annotated[str, typer.Argument()] = "") -> None:
    """Set a session's tag; with none given, clear it."""
    client.session(session_id).tag(tag)


@app.command()
@connected
def turns(
    client: Client,
    session_id: SessionId,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Only the turn that was posted with it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a session's turns, oldest first."""
    found = list(client.session(session_id).turns(idempotency_key=idempotency_key))
    if as_json:
        print_json(found)
        return
    rows = (
        (
            turn.turn_id,
            minute(turn.created_at),
            turn.posted_by,
            _status(turn),
            f"${turn.cost_usd:.4f}",
            one_line(turn.prompt or "", 100),
        )
        for turn in found
    )
    print_table(["Turn", "Sent (UTC)", "By", "Status", "Cost", "Prompt"], rows)


def _status(turn: Turn) -> str:
    if turn.rewound:
        return "rewound"
    cause = (
        turn.error.code if turn.error else turn.pending.kind if turn.pending else turn.delay_reason
    )
    return f"{turn.status} ({cause})" if cause else turn.status


app.command()(changes.changes)
app.command()(changes.rewind)
app.command()(remembered.remembered)
app.command()(remembered.forget)


@app.command()
@connected
def share(
    client: Client,
    session_id: SessionId,
    users: Annotated[list[str] | None, typer.Argument(help="'*' is the whole tenant.")] = None,
) -> None:
    """Set who may read a session; with no user given, make it private again."""
    client.session(session_id).share(*users or [])


@app.command()
@connected
def members(
    client: Client,
    session_id: SessionId,
    users: Annotated[list[str] | None, typer.Argument(help="'*' is the whole tenant.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove every member.")] = False,
    as_json: AsJson = False,
) -> None:
    """Set who may read a session and post to it; with no user given, list them.

    The session must have no user. A member who is left out has their unfinished turns cancelled.
    """
    if users and clear:
        raise typer.BadParameter("Give users or --clear, not both.")
    session = client.session(session_id)
    names = (session.set_members(*users or []) if users or clear else session.info()).members
    if as_json:
        print_json(names)
        return
    for name in names or []:
        say(one_line(name))


@app.command()
@connected
def fork(
    client: Client,
    session_id: SessionId,
    title: str | None = None,
    before_turn: Annotated[
        str | None, typer.Option(metavar="TURN", help="Copy it as it was just before this turn.")
    ] = None,
    after_turn: Annotated[
        str | None, typer.Option(metavar="TURN", help="As this turn left it, even if rewound.")
    ] = None,
) -> None:
    """Copy a session, with its subagents and files, and print the copy's id."""
    say(client.session(session_id).fork(title, before_turn=before_turn, after_turn=after_turn).id)


@app.command()
@connected
def delete(
    client: Client,
    session_id: SessionId,
    purge: Annotated[bool, typer.Option("--purge", help="For good, and at once.")] = False,
    deleted: Annotated[
        bool, typer.Option("--deleted", help="Purge it, but only if it is deleted already.")
    ] = False,
    deleted_at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Purge it, but only if it still has this deleted_at."),
    ] = None,
    yes: Yes = False,
) -> None:
    """Delete a session and its files. If the stack keeps deleted sessions, it can be restored."""
    session, for_good = client.session(session_id), purge or deleted or bool(deleted_at)
    if not yes:  # a session that is already deleted has no title to read, but can be purged
        name = session_id if for_good else session.info().title or session_id
        typer.confirm(f"Delete {one_line(name, 60)}{' for good' * for_good}?", abort=True)
    session.delete(purge=purge, deleted=deleted, deleted_at=deleted_at)


@app.command()
@connected
def restore(client: Client, session_id: SessionId) -> None:
    """Bring back a deleted session."""
    client.session(session_id).restore()


@app.command()
@connected
def redact(client: Client, session_id: SessionId, as_json: AsJson = False) -> None:
    """Remove a text from a session, its text files and its user's memory, for good.

    The text is read from a prompt or standard input. The session may be a deleted one.
    """
    done = client.session(session_id).redact(read_secret("Text"))
    if as_json:
        print_json(done)
        return
    say(f"Replaced it in {done.replaced} places.")
    for path in done.files:
        say(f"This binary file still holds it: {one_line(path)}", "yellow")
    for related_id in done.related:
        say(f"This related session may hold it, so redact it too: {related_id}", "yellow")
