from dataclasses import replace

from lambdas.agent.definition import AGENTS as SHIPPED
from lambdas.agent.definition import OPTIONS
from lambdas.authoring import Agent

AGENTS = {"lax": Agent(replace(OPTIONS, allowed_tools=["Bash"])), **SHIPPED}
