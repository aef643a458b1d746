"""Where each command is. Importing them all takes longer than most take to run."""

from functools import cache
from importlib import import_module
from typing import Any

import typer

from baton.cli import source
from baton.cli.stack import version

COMMANDS = {
    "init": "stack.init:init",
    "chat": "chat.conversation:chat",
    "run": "sessions.run:run_turn",
    "agents": "tenant.admin:agents",
    "waiting": "sessions.approvals:waiting",
    "approve": "sessions.approvals:approve",
    "deny": "sessions.approvals:deny",
    "result": "sessions.approvals:result",
    "usage": "tenant.spend:usage",
    "failures": "tenant.feedback:failures",
    "audit": "tenant.audit:audit",
    "erase": "tenant.admin:erase",
    "backup": "tenant.backups:backup",
    "restore": "tenant.backups:restore",
    "import": "sessions.transfer:import_session",
    "export": "sessions.transfer:export_session",
    "doctor": "stack.doctor:doctor",
    "replay-webhooks": "stack.webhooks:replay_webhooks",
    "console": "stack.console:console",
    "serve": "stack.local:serve",
    "demo": "stack.local:demo",
    "replay": "stack.replay:replay",
    "cases": "sessions.cases:app",
    "sessions": "sessions.manage:app",
    "files": "sessions.files:app",
    "budget": "tenant.spend:budget",
    "secrets": "tenant.secrets:app",
    "connections": "tenant.connections:app",
    "feedback": "tenant.feedback:app",
    "memory": "tenant.memory:app",
    "schedules": "tenant.schedules:app",
}
"""Each is a function, or a `Typer` of them, in a module of `baton.cli`."""


def needed_for(arguments: list[str]) -> tuple[str, ...]:
    if arguments and arguments[0] in COMMANDS:
        return (arguments[0],)
    return tuple(COMMANDS) if COMMANDS.keys() & arguments else ()


@cache
def command_line(names: tuple[str, ...]) -> Any:
    """With those commands. With none, it can only list and suggest them."""
    app = typer.Typer(
        help="Claude agents on AWS Lambda, with sessions that any invocation can resume.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        add_completion=False,
    )
    app.callback()(version.option)
    for name in names or COMMANDS:
        module, _, attribute = f"baton.cli.{COMMANDS[name]}".partition(":")
        if not names:
            app.command(name, help=source.described(module, attribute))(lambda: None)
        elif isinstance(found := getattr(import_module(module), attribute), typer.Typer):
            app.add_typer(found, name=name)
        else:
            app.command(name)(found)
    return typer.main.get_command(app)
