"""Which lifetime the CLI asks of the model's prompt cache. No I/O."""

import re
from collections.abc import Mapping

from lambdas.authoring import Agent

# Bedrock answers 400 if one of these is asked for an hour, and the CLI would ask all the same.
# An application profile does not say which model it is.
_BEFORE_4_5 = re.compile(r"claude-3|claude-[a-z]+-4(-[01])?(-\d{8}|\[|$)|application-inference")


def settings(agent: Agent, environment: Mapping[str, str]) -> dict[str, str]:
    """For the main conversation. Subagents and compactions wait for nobody, and keep 5 minutes."""
    options = agent.options
    variables = {**environment, **options.env}
    pinned = (value for name, value in variables.items() if re.fullmatch("ANTHROPIC.*_MODEL", name))
    models = options.model, options.fallback_model, *pinned
    has_old_model = any(_BEFORE_4_5.search(model or "") for model in models)
    refused = has_old_model and variables.get("CLAUDE_CODE_USE_BEDROCK")
    return {"promptCacheTtl": "5m" if refused else agent.cache_lifetime}
