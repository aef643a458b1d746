// Who did what in the tenant, newest first. The trail outlasts the conversations that it names.

import { numberOf } from "../chat/conversation.js";
import { h, lazy } from "../lib/dom.js";
import { toolName, visible } from "../lib/format.js";
import { cacheOfOne, Resource } from "../lib/loading.js";
import { go, href, route, SESSION_ID } from "../lib/router.js";
import { chip, empty, facts, field, loaded, moreButton } from "../lib/widgets.js";
import { header, sheet } from "../shell/header.js";

const ITEMS_AT_ONCE = 50;
const REQUESTS_AT_ONCE = 4;
const DAY = /^\d{4}-\d\d-\d\d$/;
const TONES = { allowed: "good", always_allowed: "good", denied: "bad", failed: "bad" };
const RESTORED = "It came from a backup, so staff wrote it.";

/** Each load reads on from the last. A search for a user can give many empty pages in a row. */
class Trail extends Resource {
  constructor(signal, api, filters) {
    super(signal, async () => {
      let { items = [], cursor } = this.value ?? {};
      const wanted = items.length + ITEMS_AT_ONCE;
      for (let made = 0; made < REQUESTS_AT_ONCE; made++) {
        const query = { ...filters, limit: wanted - items.length, cursor };
        const page = await api.get("/audit", query, signal);
        [items, cursor] = [[...items, ...page.items], page.cursor];
        if (!cursor || items.length >= wanted) break;
      }
      return { items, cursor };
    });
  }

  more() {
    return this.load();
  }
}

export function auditPage(tenant, signal) {
  const trailFor = cacheOfOne(signal);
  let asked = 0;

  function filterForm(session_id, user, from, to) {
    const filters = { session_id, user, from, to };
    const onsubmit = ({ target }) => {
      const typed = [...new FormData(target)].map(([name, value]) => [name, value.trim()]);
      const wanted = Object.fromEntries(typed);
      if (href("/audit", wanted) === href("/audit", filters)) asked += 1;
      go("/audit", wanted);
    };
    const input = (name, props) => h("input", { name, initial: filters[name], ...props });
    const day = { type: "date", max: "9999-12-31" };
    return h(
      "form.profile.audit-filters",
      // It is drawn again when the address changes, which then outranks what was typed.
      { onsubmit, drawn: (form) => form.reset() },
      field("Session id", input("session_id", { autocomplete: "off", spellcheck: "false" })),
      field("User", input("user", { list: "users", maxlength: 512 })),
      field("From (UTC)", input("from", day)),
      field("To (UTC)", input("to", day)),
      h("button.button", "Show"),
    );
  }

  function results(filters) {
    const fault = faultOf(filters);
    if (fault) return h("div", { role: "alert" }, empty("search", "Check the filters", fault));
    const key = JSON.stringify([filters, asked]);
    const trail = trailFor(key, (own) => new Trail(own, tenant.api, filters));
    return loaded(trail, ({ items, cursor }) => [
      items.length ? h("ul.card.trail", items.map(entry)) : nothing(cursor),
      moreButton(trail, filters.user ? "Search older ones" : "Show older ones"),
    ]);
  }

  /** A request by a user would be refused, and the trail would record that under their name. */
  function body() {
    if (!tenant.isOperator) return empty("audit", "For operators", "Users cannot read the trail.");
    const { session_id, user, from, to } = route().query;
    return [lazy(filterForm, session_id, user, from, to), results({ session_id, user, from, to })];
  }

  return { title: () => "Audit", view: () => [header("Audit"), sheet(loaded(tenant.me, body))] };
}

function faultOf({ session_id, from, to }) {
  if (session_id && !SESSION_ID.test(session_id)) return "That is not a session's id.";
  if ([from, to].some((day) => day && !DAY.test(day))) return "Write a day as YYYY-MM-DD.";
  return from && to && from > to && "The first day is after the last.";
}

function nothing(cursor) {
  return cursor
    ? empty("search", "Nothing so far", "Older items have not been searched yet.")
    : empty("audit", "Nothing recorded", "Decisions, deletions and the like appear here.");
}

const text = (value) => value && h("bdi", visible(value));

function entry(item) {
  const { at, action, outcome, user, role, principal, session_id, tool, target, people } = item;
  const tone = action === "refusal" ? "bad" : Object.hasOwn(TONES, outcome) && TONES[outcome];
  return h(
    "li",
    h(
      "div.what",
      h("strong", action),
      chip(visible(outcome).replaceAll("_", " "), tone),
      text(tool && toolName(tool)),
      text(target),
      people?.length > 0 && h("span", people.map(person)),
      item.restored && h("span.chip.warn", { title: RESTORED }, "restored"),
      h("time.hint", { datetime: at }, `${at.slice(0, 19).replace("T", " ")} UTC`),
    ),
    h("div.details", chip(role), text(user), principal && h("code", text(principal))),
    h("div.details", session_id && sessionLinks(item)),
    h("details.note", h("summary", "Ids"), facts(idsOf(item))),
  );
}

const person = (name, index) => [index > 0 && ", ", text(name)];

/** A restored item can hold any text for an id. */
function sessionLinks({ session_id, turn_id }) {
  if (!SESSION_ID.test(session_id)) return text(session_id);
  const number = numberOf(turn_id);
  return [
    h("a", { href: href(`/sessions/${session_id}`) }, `Conversation ${session_id.slice(0, 8)}`),
    number > 0 && h("span", `Turn ${number}`),
    route().query.session_id !== session_id &&
      h("a", { href: href("/audit", { session_id }) }, "Its trail"),
  ];
}

function idsOf({ session_id, turn_id, correlation_id, digest }) {
  const ids = {
    Session: session_id,
    Turn: turn_id,
    Request: correlation_id,
    "Input's SHA-256": digest,
  };
  return Object.entries(ids)
    .filter(([, id]) => id)
    .map(([name, id]) => [name, h("code", text(id))]);
}
