"""`baton sessions`."""

import json
from itertools import islice
from typing import Annotated, Any

import typer

from baton.cli.connection import AsJson, SessionId, connected
from baton.cli.terminal import one_line, print_json, print_table, say
from baton.client import Client

app = typer.Typer(help="List, read, label, copy and delete sessions.", no_args_is_help=True)


@app.command("list")
@connected
def list_sessions(
    client: Client, limit: Annotated[int, typer.Option(min=1)] = 20, as_json: AsJson = False
) -> None:
    """List sessions, the most recently active first."""
    found = list(islice(client.sessions(), limit))
    if as_json:
        print_json(found)
        return
    rows = (
        (s.session_id, s.updated_at[:16].replace("T", " "), s.tag, s.title or s.first_prompt)
        for s in found
    )
    print_table(["Session", "Updated (UTC)", "Tag", "Title"], rows)


@app.command()
@connected
def show(client: Client, session_id: SessionId, as_json: AsJson = False) -> None:
    """Print a session's whole history."""
    session = client.session(session_id)
    info = session.info()
    if as_json:
        print_json({**dict(info), "messages": list(session.messages())})
        return
    say(one_line(info.title or info.first_prompt or info.session_id), "bold")
    tag = f", tagged {one_line(info.tag)}" if info.tag else ""
    say(f"{info.turns} turns, ${info.cost_usd:.4f}{tag}", "dim")
    for message in session.messages():
        if message.type == "compaction":
            say("\n(earlier messages were summarised here)", "dim")
            continue
        for block in message.content:
            _show_block("you" if message.type == "user" else "agent", block)


def _show_block(speaker: str, block: dict[str, Any]) -> None:
    match block:
        case {"type": "text", "text": str(text)}:
            say(f"\n{speaker}> ", "bold", end="")
            say(text)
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
def fork(client: Client, session_id: SessionId, title: str | None = None) -> None:
    """Copy a session, with its subagents and files, and print the copy's id."""
    say(client.session(session_id).fork(title).id)


@app.command()
@connected
def delete(
    client: Client,
    session_id: SessionId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a session and its files, for good."""
    session = client.session(session_id)
    info = session.info()
    if not yes:
        typer.confirm(f"Delete {one_line(info.title or info.session_id, 60)}?", abort=True)
    session.delete()
