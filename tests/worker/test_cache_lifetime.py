"""No model is asked for a cache lifetime that its provider refuses."""

import pytest
from claude_agent_sdk import ClaudeAgentOptions

from lambdas.authoring import Agent
from lambdas.runtime.settings import Models
from lambdas.worker.cli import cache_lifetime

BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", **Models().for_cli("bedrock")}


def asked(environment, **options):
    agent = Agent(ClaudeAgentOptions(**options))
    return cache_lifetime.settings(agent, environment)["promptCacheTtl"]


@pytest.mark.parametrize(
    ("model", "lifetime"),
    [
        ("us.anthropic.claude-3-7-sonnet-20250219-v1:0", "5m"),
        ("global.anthropic.claude-sonnet-4-20250514-v1:0", "5m"),
        ("claude-opus-4-1", "5m"),
        ("arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/a", "5m"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "1h"),
        ("claude-sonnet-4-6", "1h"),
        ("sonnet", "1h"),
    ],
)
def test_bedrock_is_asked_for_an_hour_only_from_claude_4_5_on(model, lifetime):
    pinned = {"ANTHROPIC_DEFAULT_SONNET_MODEL": model}
    assert asked(BEDROCK, model=model) == asked(BEDROCK, fallback_model=model) == lifetime
    assert asked(BEDROCK | pinned) == asked(BEDROCK, env=pinned) == lifetime
    assert asked({}, model=model) == "1h"
