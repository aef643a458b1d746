// Everything that waits, from all of the tenant's conversations.
//
// No card moves while the page is open: a new request is added at the end, and one that has been
// answered stays, at the same height, and says what came of it.

import { failure } from "../chat/failures.js";
import { gistOf } from "../chat/parts.js";
import { pendingCard } from "../chat/pending.js";
import { h } from "../lib/dom.js";
import { titleOf, visible } from "../lib/format.js";
import { every, firstItems, REREAD_MS, Resource, RETRY_MS } from "../lib/loading.js";
import { href } from "../lib/router.js";
import { button, chip, empty, expandable, loaded, moreButton, spinner } from "../lib/widgets.js";
import { header, sheet } from "../shell/header.js";

const ADVICE = "When an agent needs an approval or an answer, it appears here.";
const VERDICTS = {
  approval: { allow: "Allowed.", deny: "Denied." },
  question: { allow: "Answered.", deny: "Skipped." },
};
const PROGRESS = {
  running: "The turn is going on.",
  waiting: "The turn waits again.",
  completed: "The turn has completed.",
  cancelled: "The turn was stopped.",
};

const keyOf = (turn) => `${turn.session_id} ${turn.turn_id} ${turn.pending.tool_use_id}`;
const oldestFirst = (a, b) => Date.parse(a.pending.expires_at) - Date.parse(b.pending.expires_at);

/** One call that waits, and what has become of its turn since the page first showed it. */
class Request {
  /** A `Resource` of the turn, from the moment that the call may have been answered. */
  #latest = null;
  #lastEvent = null;

  constructor(tenant, signal, turn) {
    Object.assign(this, { tenant, signal, turn, path: `/sessions/${turn.session_id}` });
    this.session = new Resource(signal, () => tenant.api.get(this.path, {}, signal));
  }

  get isOver() {
    const { value, error } = this.#latest ?? {};
    const answered = value && value.pending?.tool_use_id !== this.turn.pending.tool_use_id;
    return answered || error?.status === 404;
  }

  get isRunning() {
    return this.#latest?.value?.status === "running" && !this.#latest.error;
  }

  readTurn() {
    const read = () =>
      this.tenant.api.get(`${this.path}/turns/${this.turn.turn_id}`, {}, this.signal);
    return this.#latest
      ? this.#latest.load()
      : (this.#latest = new Resource(this.signal, read)).first;
  }

  /** Whether the conversation has been redacted or deleted, so that the card shows too much. */
  async isWithdrawn() {
    const query = { after: this.#lastEvent ?? this.turn.events_after };
    const read = firstItems(this.tenant.api, `${this.path}/events`, query, Infinity, this.signal);
    const { items, status } = await read.catch((error) => error);
    if (!items) return status === 404;
    this.#lastEvent = items.at(-1)?.id ?? query.after;
    return items.some((event) => event.type === "redacted");
  }

  view() {
    const { tenant, turn } = this;
    const session = this.session.value;
    const answered = () => Promise.all([this.readTurn(), tenant.refresh()]);
    const outcome = this.isOver && this.#outcome();
    return h(
      "li.request",
      { key: keyOf(turn) },
      h(
        "div.details",
        h("h2", h("a", { href: href(this.path) }, session ? titleOf(session) : "Conversation")),
        chip(session?.agent, "accent"),
        session?.user && h("bdi", session.user),
        session?.members && turn.posted_by && h("bdi", visible(turn.posted_by)),
      ),
      h("div.muted", expandable(turn.prompt ?? "")),
      pendingCard(tenant, turn.session_id, turn, { answered, outcome, session }),
    );
  }

  #outcome() {
    const { value: turn, error } = this.#latest;
    if (error?.status === 404) return h("p", "The conversation has been deleted.");
    const { tool_use_id: id, input, kind } = this.turn.pending;
    const approval = turn.approvals.find((each) => each.tool_use_id === id);
    const verdict = (VERDICTS[kind] ?? VERDICTS.approval)[approval?.decision];
    return [
      h(
        "p.step",
        this.isRunning && spinner(),
        h("strong", verdict ?? "No longer waiting."),
        h("bdi.gist", visible(gistOf(approval?.input ?? input))),
      ),
      turn.error ? failure(turn.error) : h("p", PROGRESS[turn.status]),
    ];
  }
}

export function waitingPage(tenant, signal) {
  const requests = new Map();
  // The index behind the list may still name a request after it has been answered and cleared.
  const cleared = new Set();
  const shown = () => [...requests].filter(([key]) => !cleared.has(key));
  tenant.waiting.load();

  every(RETRY_MS, signal, () => {
    const listed = new Set(tenant.waiting.value?.items.map(keyOf));
    const changing = ([key, it]) => it.isRunning || (!it.isOver && !listed.has(key));
    return Promise.all(
      shown()
        .filter(changing)
        .map(([, request]) => request.readTurn()),
    );
  });

  every(REREAD_MS, signal, async () => {
    for (const [key, it] of shown()) if (it.isOver && (await it.isWithdrawn())) cleared.add(key);
  });

  function show({ items }) {
    for (const turn of items.toSorted(oldestFirst)) {
      if (!requests.has(keyOf(turn))) requests.set(keyOf(turn), new Request(tenant, signal, turn));
    }
    const cards = shown().map(([, request]) => request.view());
    return [
      cards.length ? h("ul.stack", cards) : empty("check", "Nothing is waiting", ADVICE),
      moreButton(tenant.waiting, "Show more"),
    ];
  }

  function clearButton() {
    const over = shown().filter(([, request]) => request.isOver);
    const clear = () => over.forEach(([key]) => cleared.add(key));
    return over.length > 0 && button("Clear the answered", clear, { class: "quiet" });
  }

  return {
    title: () => "Waiting",
    view: () => [
      header("Waiting", { actions: clearButton() }),
      sheet(loaded(tenant.waiting, show)),
    ],
  };
}
