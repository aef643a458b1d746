// Why a turn failed, and what to do about it.

import { h } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { notice } from "../lib/widgets.js";

const ADVICE = [
  [/^model_access_denied$/, "Check the model's access on Bedrock, or the API key."],
  [/^(model_|empty_answer)/, "The conversation is intact. Send the message again."],
  [/^max_session_/, "Fork the conversation to go on: a fork's totals start from zero."],
  [/^max_turn_/, "Ask for less at once, or raise that setting."],
  [/^workspace_/, "Delete or replace files in the workspace, then go on."],
  [/^(worker_|dispatch_)/, "The worker's logs have the cause. You can send it again."],
  [
    /^(agent_|max_budget_usd|no_structured_output)/,
    "Check the agent's definition. The conversation is intact.",
  ],
];

export function failure({ code, message }) {
  const advice =
    code === "budget_exhausted"
      ? h("a", { href: href("/usage") }, "Raise the budget to go on.")
      : ADVICE.find(([pattern]) => pattern.test(code))?.[1];
  return notice(
    "bad",
    h("p", h("strong", "This turn failed "), h("code", code)),
    h("p.verbatim", message),
    advice && h("p", advice),
  );
}
