// What a waiting turn needs: an approval, an answer, or the result of a client tool or a job.

import { withoutEmpty } from "../lib/api.js";
import { ask, parseObject } from "../lib/dialog.js";
import { h, lazy } from "../lib/dom.js";
import { duration, toolName, visible } from "../lib/format.js";
import { forgetForms, keptForm } from "../lib/kept.js";
import { button, checkbox, field, time } from "../lib/widgets.js";
import { questionForm } from "./question.js";
import { argumentsOf, isPlan } from "./reply.js";

/**
 * `answered` is awaited after each try, since a refusal too means that the turn has changed.
 * `outcome` is shown over the form once the wait has ended. With `readOnly` there is no form.
 * `session` is missing until it has been read.
 */
export function pendingCard(tenant, sessionId, turn, { answered, outcome, readOnly, session }) {
  const keptAs = `${sessionId} ${turn.pending.tool_use_id}`;
  const pending = { ...turn.pending, keptAs };
  const post = async (route, body) => {
    const path = `/sessions/${sessionId}/turns/${turn.turn_id}/${route}`;
    const call =
      pending.kind === "job" ? { key: pending.key } : { tool_use_id: pending.tool_use_id };
    try {
      await tenant.api.post(path, { ...call, ...withoutEmpty(body) });
      forgetForms(keptAs);
    } finally {
      await answered();
    }
  };
  const decide = (decision, more) => post("approval", { decision, by: tenant.approver, ...more });
  const name = h("strong", toolName(pending.tool_name));
  const subject = isPlan(pending.tool_name, pending.input) ? "The agent's plan" : name;
  const result = (text) => resultForm(pending, post, text);
  const mayRemember = tenant.isOperator || !session?.members;
  const kinds = {
    approval: () => [[subject, " needs approval"], approvalForm(pending, decide, mayRemember)],
    question: () => ["The agent has a question", questionForm(pending.input, decide)],
    client_tool: () => [
      [name, " waits for the caller's app"],
      result("The app that registered this tool normally runs it. You can answer in its place."),
    ],
    job: () => [
      [name, " waits for a job"],
      result("The agent gets this as the job's result. The job itself is not stopped."),
    ],
  };
  const [title, form] = kinds[pending.kind]?.() ?? [[name, " is waiting"]];
  const forOperators = pending.approvers === "operator" || pending.kind === "job";
  const mayAnswer = form && !readOnly && (tenant.isOperator || !forOperators);
  return h(
    "div.pending",
    {
      key: pending.tool_use_id,
      role: "group",
      "aria-label": outcome ? "Answered" : `Waiting for ${readOnly ? "someone else" : "you"}`,
    },
    h("div.pending-head", h("p", title), h("p.hint", termsOf(pending))),
    h(
      "div.pending-form",
      { inert: Boolean(outcome), ...keptForm(keptAs) },
      mayAnswer ? form : h("div", askedFor(pending), setupOf(pending)),
    ),
    outcome && h("div.outcome", { role: "status", tabindex: 0 }, outcome),
  );
}

const askedFor = ({ tool_name, input }) => lazy(argumentsOf, tool_name, input);

function termsOf({ approvers, check_every, expires_at }) {
  return [
    approvers === "operator" && "Operators only · ",
    check_every && `Checked every ${duration(check_every * 1000)} · `,
    "Expires ",
    time(expires_at),
  ];
}

function setupOf({ setup }) {
  const label = h("p.hint", "Allowing it also lets the sandbox's setup command run:");
  return setup && h("div", label, h("code.verbatim", visible(setup)));
}

function approvalForm(pending, decide, mayRemember) {
  const remember = (event) => event.target.closest("form").elements.remember?.checked;
  const edit = isPlan(pending.tool_name, pending.input) ? editPlan : editCall;
  return h(
    "form",
    { onsubmit: (event) => decide("allow", { remember: remember(event) }) },
    askedFor(pending),
    setupOf(pending),
    h(
      "div.actions",
      h("button.button.primary", "Allow"),
      button("Edit", (event) => edit(pending, decide, remember(event))),
      button("Deny", () => deny(pending, decide)),
      mayRemember && checkbox("remember", "Always, in this conversation"),
    ),
  );
}

function editPlan({ input, keptAs }, decide, remember) {
  ask({
    title: "Edit the plan",
    keptAs: `${keptAs} edit`,
    fields: () => field("Plan", h("textarea", { name: "plan", initial: input.plan, rows: 16 })),
    confirm: "Allow as edited",
    action: ({ plan }) => decide("allow", { input: { ...input, plan }, remember }),
  });
}

function editCall(pending, decide, remember) {
  const initial = JSON.stringify(pending.input, null, 2);
  const props = { name: "input", initial, rows: 10, spellcheck: "false" };
  ask({
    title: `Edit the call to ${toolName(pending.tool_name)}`,
    keptAs: `${pending.keptAs} edit`,
    text: "The call runs with these arguments, and the agent is told that you changed them.",
    fields: () => [field("Arguments", h("textarea.mono", props)), setupOf(pending)],
    confirm: "Allow as edited",
    action: ({ input }) => decide("allow", { input: parseObject(input, "The text"), remember }),
  });
}

function deny(pending, decide) {
  const input = h("input", { name: "reason", maxlength: 4000, autocomplete: "off" });
  ask({
    title: `Deny the call to ${toolName(pending.tool_name)}`,
    keptAs: `${pending.keptAs} deny`,
    fields: () => field("Reason", input, "Optional. The agent reads it, and goes on."),
    confirm: "Deny",
    danger: true,
    action: ({ reason }) => decide("deny", { reason }),
  });
}

function resultForm(pending, post, text) {
  const answer = () =>
    ask({
      title: `Answer for ${toolName(pending.tool_name)}`,
      keptAs: `${pending.keptAs} result`,
      text,
      fields: () => [
        field("Result", h("textarea.mono", { name: "content", rows: 5, required: true })),
        checkbox("failed", "The tool failed"),
      ],
      confirm: "Send the result",
      action: ({ content, failed }) => post("result", { content, is_error: Boolean(failed) }),
    });
  return h("div", askedFor(pending), h("div.actions", button("Answer for it", answer)));
}
