"""The default agent, with everything turned on that makes the worker call AWS."""

from lambdas.agent.definition import OPTIONS
from lambdas.authoring import Agent


def with_secrets_and_memory(context):
    assert (context.secret("own"), context.secret("shared")) == ("one", "two")
    return Agent(options=OPTIONS, needs_approval={"Bash"}, memory="user")


AGENTS = {"default": with_secrets_and_memory}
