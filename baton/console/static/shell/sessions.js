// Finding a conversation.

import { connection, withoutEmpty } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { plural, titleOf } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { firstItems } from "../lib/loading.js";
import { href, refine, route, SESSION_ID } from "../lib/router.js";
import * as ui from "../lib/widgets.js";
import { SEARCHED } from "./tenant.js";

export function sessionList(tenant) {
  const { q = "", by_agent: agent, by_user: user, by_tag: tag, by_shared: shared } = route().query;
  const filters = withoutEmpty({ agent, user, tag, shared });
  const { own: listing, shared: ofOthers } = tenant.sessions(filters, Boolean(q));
  const search = {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search conversations",
    value: q,
    oninput: (event) => refine({ q: event.target.value }),
  };
  const show = ({ items }) => {
    const matching = (sessions) => sessions.filter((session) => matches(session, q));
    const given = matching(ofOthers?.value?.items ?? []);
    const found = matching(items).filter(
      (it) => !given.some((each) => each.session_id === it.session_id),
    );
    const rows = (sessions) => sessions.map((session) => row(tenant, session));
    return [
      given.length > 0 &&
        h(
          "div.shared",
          h("p.hint", { id: "shared" }, "Shared with you"),
          h("ul", { "aria-labelledby": "shared" }, rows(given)),
          ui.moreButton(ofOthers, "Show more"),
        ),
      h("ul", rows(found)),
      !found.length &&
        !given.length &&
        listing.isComplete &&
        !connection.trouble &&
        nothing(q.trim(), filters),
      h("p.nothing.hint", { role: "status" }, coverageOf(listing, q.trim())),
      ui.moreButton(listing, q ? "Search older ones" : "Show older ones"),
    ];
  };
  return h(
    "nav.sessions",
    { "aria-label": "Conversations" },
    h(
      "div.search",
      icon("search"),
      h("input", search),
      ui.iconButton("filter", "Filter conversations", () => pickFilters(tenant, filters)),
    ),
    h("div.filters", Object.entries(filters).map(filterChip)),
    h("div.scroll", ui.loaded(listing, show)),
  );
}

function matches(session, search) {
  const { title, first_prompt, tag, key, user, members, agent, session_id } = session;
  const text = [title, first_prompt, tag, key, user, members, agent, session_id]
    .join(" ")
    .toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

/** How far the list can be trusted. */
function coverageOf({ error, isComplete, value }, search) {
  if (error) return `This list may be incomplete. ${error.message}`;
  if (!search) return null;
  if (!isComplete || connection.trouble) return "Searching…";
  const searched = `${value.cursor ? "the newest " : ""}${plural(value.items.length, "conversation")}`;
  return `Searched ${searched}: tags, keys, users, and the first 200 characters of titles and first prompts.`;
}

function nothing(search, filters) {
  if (SESSION_ID.test(search))
    return h("a.row", { href: href(`/sessions/${search}`) }, "Open this id");
  const advice =
    search || Object.keys(filters).length
      ? "Nothing matches. Try fewer words or filters."
      : "No conversations yet.";
  return h("p.nothing", advice);
}

function row(tenant, session) {
  const id = session.session_id;
  const waits = tenant.waiting.value?.items.some((turn) => turn.session_id === id);
  const link = h(
    "a.row.session",
    { href: href(`/sessions/${id}`), "aria-current": route().parts[1] === id && "page" },
    h("bdi.title", titleOf(session)),
    h(
      "span.meta",
      waits && ui.chip("waiting", "warn"),
      session.read_only && ui.chip("shared"),
      session.members && ui.chip("members"),
      ui.chip(session.tag),
      session.user && h("bdi", session.user),
      ui.time(session.updated_at),
    ),
  );
  return h("li", { key: id }, link);
}

function filterChip([name, value]) {
  const onclick = () => refine({ [`by_${name}`]: "" });
  const label = name === "shared" ? "shared with me" : `${name}: ${value}`;
  const props = { type: "button", onclick, "aria-label": `Remove the filter ${label}` };
  return h("button.chip.accent", props, h("bdi", label), icon("close"));
}

function pickFilters(tenant, filters) {
  const agents = { "": "Any", ...Object.fromEntries(tenant.agentNames.map((it) => [it, it])) };
  const input = (name) => h("input", { name: `by_${name}`, initial: filters[name] });
  ask({
    title: "Filter conversations",
    fields: () => [
      ui.field("Agent", ui.select({ name: "by_agent" }, agents, filters.agent)),
      ui.field("User", input("user")),
      ui.field("Tag", input("tag")),
      tenant.user && ui.checkbox("shared", "Only those shared with me", Boolean(filters.shared)),
    ],
    confirm: "Apply",
    action: async ({ by_agent, by_user, by_tag, shared }) => {
      const named = by_user.trim() || by_tag.trim();
      const { items = [] } = named ? await firstItems(tenant.api, "/sessions", {}, SEARCHED) : {};
      refine({
        by_agent,
        by_user: spellingOf(
          by_user,
          items.map((session) => session.user),
        ),
        by_tag: spellingOf(
          by_tag,
          items.map((session) => session.tag),
        ),
        by_shared: shared && "true",
      });
    },
  });
}

/** The API compares names exactly. This finds the known name that the user most likely meant. */
function spellingOf(typed, known) {
  if (known.includes(typed)) return typed;
  const name = typed.trim();
  const similar = (other) => other?.trim().toLowerCase() === name.toLowerCase();
  return known.includes(name) ? name : (known.find(similar) ?? name);
}
