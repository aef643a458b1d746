// Everything that waits for a person, from all of the tenant's conversations.

import { pendingCard } from "../chat/pending.js";
import { h } from "../lib/dom.js";
import { titleOf } from "../lib/format.js";
import { Resource } from "../lib/loading.js";
import { href } from "../lib/router.js";
import { chip, empty, loaded, moreButton } from "../lib/widgets.js";
import { header, sheet } from "../shell/header.js";

const ADVICE = "When an agent needs an approval or an answer, it appears here.";

// So that a new request does not push the one that is being read from under the pointer.
const oldestFirst = (a, b) => Date.parse(a.pending.expires_at) - Date.parse(b.pending.expires_at);

export function waitingPage(tenant, signal) {
  const sessions = new Map();
  tenant.waiting.load();

  function sessionOf(id) {
    const read = () => tenant.api.get(`/sessions/${id}`, {}, signal);
    if (!sessions.has(id)) sessions.set(id, new Resource(signal, read));
    return sessions.get(id).value;
  }

  function item(turn) {
    const id = turn.session_id;
    const session = sessionOf(id);
    return h(
      "li.request",
      { key: id },
      h(
        "div.details",
        h(
          "h2",
          h("a", { href: href(`/sessions/${id}`) }, session ? titleOf(session) : "Conversation"),
        ),
        chip(session?.agent, "accent"),
        session?.user && h("bdi", session.user),
      ),
      session &&
        turn.prompt !== titleOf(session) &&
        h("p.muted.clamped", { dir: "auto" }, turn.prompt),
      pendingCard(tenant, id, turn, () => tenant.refresh()),
    );
  }

  const show = ({ items }) => [
    items.length
      ? h("ul.stack", items.toSorted(oldestFirst).map(item))
      : empty("check", "Nothing is waiting", ADVICE),
    moreButton(tenant.waiting, "Show more"),
  ];
  return {
    title: () => "Waiting",
    view: () => [header("Waiting"), sheet(loaded(tenant.waiting, show))],
  };
}
