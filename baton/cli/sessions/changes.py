"""What a turn did to the files, and what a rewind would do."""

import sys
from typing import Annotated

import typer
from rich.filesize import decimal

from baton.cli.advice import advise
from baton.cli.connection import AsJson, SessionId, TurnId, connected
from baton.cli.options import LastTurn, Yes
from baton.cli.terminal import one_line, print_bytes, print_error, print_json, print_table, say
from baton_client import BatonError, Client, Session, Turn
from baton_client.models import FileChange

_MOST_NAMED = 20
_LOSSES = {"deleted": "delete", "modified": "revert"}


@connected
def changes(
    client: Client,
    session_id: SessionId,
    turn_id: TurnId,
    patch: Annotated[bool, typer.Option("--patch", help="Print a diff for `git apply`.")] = False,
    partial: Annotated[
        bool, typer.Option("--partial", help="Print the diff even if a file does not fit in it.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List what a turn did to the files."""
    if patch and as_json:
        raise typer.BadParameter("Give --patch or --json, not both.")
    if partial and not patch:
        raise typer.BadParameter("--partial goes with --patch.")
    if patch:
        _print_patch(client.session(session_id).patch(turn_id), partial)
    else:
        _print(list(client.session(session_id).changes(turn_id)), as_json)


@connected
def rewind(
    client: Client,
    context: typer.Context,
    session_id: SessionId,
    turn_id: TurnId,
    last_turn: LastTurn = None,
    yes: Yes = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list what it would do to the files.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Return the conversation and the files to just before a turn.

    At a terminal, it asks first if that would delete or revert a file.
    """
    session = client.session(session_id)
    if as_json and not dry_run:
        raise typer.BadParameter("--json goes with --dry-run.")
    # Read before the preview, so that it names no turn that the preview left out.
    seen = newest_turn(session) if last_turn is None else last_turn
    if dry_run:
        _print(list(session.preview_rewind(turn_id)), as_json)
        if last_turn is None and not as_json:
            advise(context, "To do this and no more:", "--last-turn", seen, without="--dry-run")
    elif yes or confirm_rewind(session, turn_id):
        session.rewind(turn_id, last_turn=seen)
    else:
        raise typer.Abort


def newest_turn(session: Session) -> str:
    """As `last_turn` takes it: empty if there is none."""
    return next((turn.turn_id for turn in session.turns(order="desc")), "")


def confirm_rewind(session: Session, turn: Turn | str) -> bool:
    """Names the files that a rewind would lose, and asks. A script is never asked."""
    if not sys.stdin.isatty():
        return True
    lost = [each for each in session.preview_rewind(turn) if each.change in _LOSSES]
    for each in lost[:_MOST_NAMED]:
        say(f"This will {_LOSSES[each.change]} {one_line(each.path)}", "yellow")
    if len(lost) > _MOST_NAMED:
        say(f"and {len(lost) - _MOST_NAMED} more files.", "yellow")
    return not lost or typer.confirm("Rewind?")


def _print_patch(patch: bytes, partial: bool) -> None:
    """A pipeline has the status of `git apply`, which fails only if it is given nothing."""
    from lambdas.files import diffs  # late: it loads boto3

    for path in (missing := diffs.too_large_for(patch)):
        print_error(f"The patch has no room for {path}")
    if missing and not partial:
        raise BatonError(
            f"A patch holds {diffs.MAX_PATCH_BYTES // 2**20} MiB of files. Give --partial for the"
            " rest, and download those with `baton files get`."
        )
    print_bytes(patch)


def _print(found: list[FileChange], as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    print_table(["Path", "Change", "Size"], ((f.path, f.change, decimal(f.size)) for f in found))
