"""Two agents for the console to show. Both have the shipped agent's tools, and Bash is gated."""

from lambdas.agent.definition import OPTIONS
from lambdas.authoring import Agent

AGENTS = {
    "analyst": Agent(options=OPTIONS, needs_approval={"Bash"}, memory="user"),
    "writer": Agent(options=OPTIONS, needs_approval={"Bash"}, memory="tenant"),
}
