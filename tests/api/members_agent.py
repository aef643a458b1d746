"""An agent whose one tool needs approval, and says for whom it acts."""

from hashlib import sha256

from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from lambdas.authoring import Agent, OAuth

CONNECTIONS = {"github": OAuth("https://example.com/token", "client", "oauth-secret")}


def agent(context):
    @tool("whoami", "Say whose token this is.", {})
    async def whoami(_arguments):
        token = sha256((await context.token("github")).encode()).hexdigest()[:8]
        return {
            "content": [{"type": "text", "text": f"{context.user} {context.posted_by} {token}"}]
        }

    servers = {"hub": create_sdk_mcp_server("hub", tools=[whoami])}
    options = ClaudeAgentOptions(tools=["Glob"], mcp_servers=servers)
    return Agent(options, {"mcp__hub__whoami"}, memory="user")


AGENTS = {"default": agent}
