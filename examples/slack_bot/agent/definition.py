"""A colleague who draws charts, and files issues in the name of whoever asks."""

import os
from typing import Any

import httpx
from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from lambdas.authoring import Agent, OAuth, current_call

Json = dict[str, Any]

TRACKER = os.environ.get("TRACKER_URL", "https://tracker.example.com")
CONNECTIONS = {
    "tracker": OAuth(
        token_url=f"{TRACKER}/token", client_id="slack-bot", client_secret="tracker-oauth"
    )
}


@tool("file_issue", "File an issue in the tracker.", {"title": str, "body": str})
async def file_issue(input: Json) -> Json:
    call = current_call()
    token = await call.context.token("tracker")  # that of whoever posted this turn
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": call.idempotency_key}
    async with httpx.AsyncClient() as http:
        reply = await http.post(f"{TRACKER}/issues", json=input, headers=headers)
    return {"content": [{"type": "text", "text": reply.text}], "is_error": not reply.is_success}


OPTIONS = ClaudeAgentOptions(
    system_prompt=(
        "You help a team in a Slack thread. Be brief, and write Slack's mrkdwn: *bold*, `code`,"
        " bare URLs, and no headings or tables. People's files are in uploads/. Run Python with"
        " pandas and matplotlib to work on them. What you save in out/ is posted to the thread."
    ),
    tools=["Read", "Write", "Edit", "Glob", "Grep", "Bash", "AskUserQuestion"],
    mcp_servers={"tracker": create_sdk_mcp_server("tracker", tools=[file_issue])},
    # Bash needs no approval: its sandbox has this thread's files, and no network.
    allowed_tools=["Bash"],
)
AGENTS = {"colleague": Agent(OPTIONS, needs_approval={"mcp__tracker__file_issue"})}
