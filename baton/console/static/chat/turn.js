// One turn in the conversation.

import { h, lazy } from "../lib/dom.js";
import { duration, money, relative, visible } from "../lib/format.js";
import { href, route } from "../lib/router.js";
import { button, chip, copyButton, iconButton, notice, spinner } from "../lib/widgets.js";
import { TurnChanges } from "./changes.js";
import { isFinal, numberOf } from "./conversation.js";
import { failure } from "./failures.js";
import { feedbackNote, ratingButtons } from "./feedback.js";
import { partsOf } from "./parts.js";
import { pendingCard } from "./pending.js";
import { bubble, reply } from "./reply.js";
import { stepsOf } from "./steps.js";
import { timeBar } from "./timeline.js";

const DELAYS = {
  model_throttled: "The model is busy",
  worker_unavailable: "No worker could start",
  worker_crashed: "The worker crashed",
  secret_unavailable: "A secret could not be read",
  sandbox_unavailable: "The sandbox could not be started",
  provider_unavailable: "A connection's provider is not answering",
};

/**
 * `diffs` maps the id of each turn whose changes are shown to its `TurnChanges`. `files` is from
 * `turnFiles`.
 */
export function turnView(turn, steering, actions, diffs, files) {
  const { conversation, tenant } = actions;
  const events = conversation.eventsOf(turn.turn_id);
  const { session } = conversation;
  const readOnly = !actions.rights.decides(turn);
  const answered = () => actions.showTurn(turn);
  return h(
    "article.turn",
    { key: turn.turn_id, "aria-label": `Turn ${numberOf(turn.turn_id)}` },
    bubble(conversation.promptOf(turn), senderOf(turn, session)),
    lazy(answer, turn, events, ...steering),
    !turn.rewound && files(events),
    turn.warnings?.map((warning) => notice("warn", warning.message)),
    turn.pending && pendingCard(tenant, conversation.id, turn, { answered, readOnly, session }),
    turn.error && failure(turn.error),
    isFinal(turn) ? footer(turn, events, actions, diffs) : progress(turn, actions),
    turn.ratings.map(feedbackNote),
    diffs.get(turn.turn_id)?.view(),
  );
}

/** Who sent the prompt, unless it was the conversation's own user. */
function senderOf({ schedule_id, posted_by }, { user, members }) {
  const name = posted_by && h("bdi", visible(posted_by));
  if (schedule_id) return ["Sent by a schedule or a follow-up", members && name && [" for ", name]];
  if (!posted_by) return members && "Sent by an operator";
  return posted_by !== user && ["Sent by ", name];
}

function answer(turn, events, ...steering) {
  const output = turn.structured_output ?? null;
  return h(
    "div.answer",
    reply(partsOf(events, steering), turn),
    output !== null && h("pre.result", { tabindex: 0 }, JSON.stringify(output, null, 2)),
  );
}

function timelineLink({ turn_id: id }, { conversation }, ...content) {
  const path = `${conversation.path}/turns/${id}`;
  const props = {
    href: href(path),
    title: "Timeline",
    "aria-current": route().path === path && "true",
  };
  return h("a.cost", props, content);
}

function progress(turn, actions) {
  const behind = turn !== actions.conversation.current;
  return h(
    "div.turn-foot",
    turn.status !== "waiting" && !behind && spinner(),
    timelineLink(turn, actions, doing(turn, behind)),
    behind &&
      actions.rights.decides(turn) &&
      button("Withdraw", () => actions.cancel(turn), { class: "quiet small" }),
  );
}

function doing(turn, behind) {
  if (turn.cancel_requested) return "Stopping…";
  if (turn.status === "waiting") return "Paused";
  if (Date.parse(turn.delayed_until) > Date.now()) {
    return `${DELAYS[turn.delay_reason] ?? "Delayed"}. Trying again ${relative(turn.delayed_until)}`;
  }
  if (turn.delay_reason === "tenant_busy") return "Waiting until fewer of this tenant's turns run";
  if (behind) return "Sent. The agent has not answered it yet";
  return turn.status === "queued" ? "Starting…" : "Working…";
}

function footer(turn, events, actions, diffs) {
  const { read_only: readOnly } = actions.conversation.session;
  const took = duration(Date.parse(turn.finished_at) - Date.parse(turn.created_at));
  return h(
    "div.turn-foot",
    turn.status === "cancelled" && chip("Stopped"),
    turn.joined && chip(`Answered in turn ${numberOf(turn.joined)}`),
    timelineLink(
      turn,
      actions,
      lazy(finishedBar, events),
      h("span.unseen", "Timeline: "),
      `${took} · ${money(turn.cost_usd)}`,
    ),
    turn.result && copyButton("Copy the answer", turn.result),
    turn.started_at && [
      actions.rights.post && ratingButtons(turn, actions),
      !turn.joined && changesButton(turn, actions, diffs),
      !turn.joined && !readOnly && historyButtons(turn, actions),
    ],
  );
}

function changesButton({ turn_id: id }, { conversation }, diffs) {
  const toggle = () => diffs.delete(id) || diffs.set(id, new TurnChanges(conversation, id));
  return iconButton("diff", "Changes to files", toggle, { "aria-expanded": String(diffs.has(id)) });
}

/** Props for a button whose request the API refuses while a turn is unfinished. */
export function whenIdle({ current }) {
  return current ? { disabled: true, title: "Not until the turn has ended or been stopped" } : {};
}

function historyButtons(turn, actions) {
  const props = whenIdle(actions.conversation);
  if (turn.rewound) {
    const recover = () => actions.fork(turn, "after");
    return button("Get it back in a fork", recover, { class: "quiet small", ...props });
  }
  const undone = actions.conversation.turns.filter((it) => it.turn_id >= turn.turn_id);
  return [
    undone.every((it) => it.rewound || actions.rights.decides(it)) &&
      iconButton("rewind", "Rewind to before this turn", () => actions.rewind(turn), props),
    iconButton("fork", "Fork from before this turn", () => actions.fork(turn, "before"), props),
  ];
}

const finishedBar = (events) => timeBar(stepsOf(events, Date.now()));
