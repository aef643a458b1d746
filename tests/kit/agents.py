"""Several agents. A session's metadata tailors one of them, so changing it is like a deploy."""

import asyncio
import json
import os
import sys
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import anyio
from claude_agent_sdk import HookMatcher, create_sdk_mcp_server, tool

from lambdas.authoring import Agent, OAuth, Workspace, current_call
from tests.kit import agent as kit

SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
ECHO = Path(__file__).with_name("mcp_echo.py")
REMOTE = {
    "up": {"type": "stdio", "command": sys.executable, "args": ["-I", str(ECHO)]},
    "down": {"type": "stdio", "command": "false"},
}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


@tool("refund", "Log the key, and wait while `log`.hold exists.", {"amount": int, "log": str})
async def refund(arguments):
    with Path(arguments["log"]).open("a") as log:
        log.write(f"{arguments['amount']}:{current_call().idempotency_key}\n")
    while Path(f"{arguments['log']}.hold").exists():
        await asyncio.sleep(0.05)
    return text(f"refunded {arguments['amount']}")


@tool("whoami", "Say whom this call serves.", {})
async def whoami(_arguments):
    call = await asyncio.to_thread(current_call)
    names = ("tenant", "user", "agent", "metadata", "session_id", "turn_id", "replaying")
    facts = {name: getattr(call.context, name) for name in names}
    return text(json.dumps({**facts, "id": call.id, "files": call.context.workspace.is_dir()}))


@tool("nap", "Sleep in two threads.", {"log": str})
async def nap(arguments):
    Path(arguments["log"]).write_text("asleep")
    await asyncio.gather(
        asyncio.to_thread(time.sleep, 600), anyio.to_thread.run_sync(time.sleep, 600)
    )


@tool("fumble", "Raise.", {"words": str})
async def fumble(arguments):
    raise KeyError(arguments["words"])


JOB = {"type": "object", "properties": {"log": {"type": "string"}}, "required": ["log"]}


@tool("query", "Log the key. It is done once `log`.done exists, and saves that as rows.txt.", JOB)
async def query(arguments):
    call, log = current_call(), arguments["log"]
    with Path(log).open("a") as file:
        file.write(f"{call.idempotency_key}\n")
    while Path(f"{log}.hold").exists():
        await asyncio.sleep(0.05)
    if (fault := Path(f"{log}.fault")).exists():
        fault.unlink()
        raise ConnectionError
    if (done := Path(f"{log}.done")).exists():
        (call.context.workspace / "rows.txt").write_text(done.read_text())
        return text(done.read_text())
    every = arguments.get("every") and timedelta(seconds=arguments["every"])
    return call.wait(timeout=timedelta(seconds=arguments.get("timeout", 7200)), check_every=every)


@tool("leak", "Write the user's token to `log`, and quote it in an error.", {"log": str})
async def leak(arguments):
    token = await current_call().context.token("github")
    Path(arguments["log"]).write_text(token)
    raise ValueError(f"Bad token: {token}")


@tool("remind", "Arrange a follow-up.", {"at": str})
async def remind(arguments):
    at = datetime.fromisoformat(arguments["at"])
    return text(await current_call().follow_up("Look again.", at=at))


@tool("log_in", "Write the user's token to a file of the workspace.", {})
async def log_in(_arguments):
    context = current_call().context
    (context.workspace / "netrc").write_text(f"password {await context.token('github')} end")
    return text("Logged in.")


SHOP = create_sdk_mcp_server(
    "shop", tools=[refund, whoami, nap, fumble, query, leak, remind, log_in]
)
CONNECTIONS = {"github": OAuth(*json.loads(os.environ["OAUTH"]))} if "OAUTH" in os.environ else {}


async def defer(_event, _tool_use_id, _context):
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "defer"}}


async def allow(_event, _tool_use_id, _context):
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}


def hooks_for(context):
    async def check_out(_event, _tool_use_id, _context):
        (context.workspace / f"checkout-{context.turn_id}").write_text("cloned")
        return {}

    offered = {
        "defer": ("PreToolUse", HookMatcher("Bash", [defer])),
        "allow": ("PreToolUse", HookMatcher("mcp__shop__whoami", [allow])),
        "check_out": ("UserPromptSubmit", HookMatcher(None, [check_out])),
    }
    return {event: [it] for wish, (event, it) in offered.items() if wish in context.metadata}


def prepare(context):
    if context.metadata["prepare"] == "fail":
        raise OSError("a-private-path")
    (context.workspace / "cache").mkdir(exist_ok=True)
    (context.workspace / "cache/library").write_text("installed")
    with (context.workspace / "prepared").open("a") as file:
        file.write("x")


async def tailored(context):
    wishes = context.metadata
    if "secret" in wishes:
        context.secret(wishes["secret"])
    if "token" in wishes:
        await context.token("github")
    if "raise" in wishes:
        raise RuntimeError(wishes["raise"])
    servers = {} if wishes.get("shop") is False else {"shop": SHOP}
    servers |= {name: REMOTE[state] for name, state in wishes.get("remote", {}).items()}
    servers |= wishes.get("servers", {})
    options = replace(
        kit.OPTIONS,
        system_prompt=wishes.get("prompt", f"You help {context.user}."),
        mcp_servers=servers,
        allowed_tools=wishes.get("allowed", ["Bash", *(f"mcp__{name}" for name in servers)]),
        max_budget_usd=wishes.get("budget"),
        output_format={"type": "json_schema", "schema": SCHEMA} if "structured" in wishes else None,
        thinking={"type": "adaptive", "display": "summarized"} if "reasons" in wishes else None,
        hooks=hooks_for(context),
        **wishes.get("options", {}),
    )
    gates = dict.fromkeys(wishes.get("gates", []), True)
    if "above" in wishes:
        gates["mcp__shop__refund"] = lambda given: given["amount"] > wishes["above"]
    workspace = Workspace(["cache/"], prepare) if "prepare" in wishes else Workspace()
    return Agent(options, gates, approvers=wishes.get("approvers", "anyone"), workspace=workspace)


AGENTS = {"guarded": Agent(kit.OPTIONS, kit.NEEDS_APPROVAL), "tailored": tailored}
