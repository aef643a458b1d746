"""An agent whose shell only an operator may allow."""

from claude_agent_sdk import ClaudeAgentOptions

from lambdas.authoring import Agent

AGENTS = {"guarded": Agent(ClaudeAgentOptions(tools=["Bash"]), {"Bash"}, approvers="operator")}
