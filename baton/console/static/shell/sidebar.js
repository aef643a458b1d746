// The tenant, the pages and the list of conversations.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { href, route } from "../lib/router.js";
import { chip, iconButton } from "../lib/widgets.js";
import { drawer } from "./header.js";
import { identityButtons } from "./identity.js";
import { sessionList } from "./sessions.js";

/** Each page's address, icon and label, and to whom it is offered if not to everyone. */
const LINKS = [
  ["", "plus", "New conversation"],
  ["waiting", "inbox", "Waiting"],
  ["memory", "memory", "Memory"],
  ["connections", "link", "Connections"],
  ["schedules", "clock", "Schedules"],
  ["usage", "chart", "Usage", (tenant) => tenant.isOperator],
  ["audit", "audit", "Audit", (tenant) => tenant.isOperator],
  ["deleted", "trash", "Deleted", (tenant) => tenant.daysKept > 0],
];

export function sidebar(tenant, skip) {
  const props = {
    "aria-label": "Sidebar",
    onclick: (event) => event.target.closest("a") && drawer.close(),
    onkeydown: (event) => event.key === "Escape" && drawer.close(),
  };
  return h(
    "aside.sidebar",
    props,
    skip,
    h(
      "div.brand",
      h("img", { src: "/console/icon.svg", alt: "", width: 24, height: 24 }),
      h("strong", "Baton"),
      h("span.stage", { title: tenant.about.value?.url }, chip(tenant.about.value?.name)),
      iconButton("theme", "Switch between light and dark", switchTheme),
      iconButton("close", "Close the menu", drawer.close, { class: "menu-close" }),
    ),
    identityButtons(tenant),
    h(
      "nav",
      { "aria-label": "Pages" },
      LINKS.map((each) => pageLink(tenant, ...each)),
    ),
    sessionList(tenant),
    h(
      "datalist",
      { id: "users" },
      tenant.users.map((user) => h("option", user)),
    ),
  );
}

function pageLink(tenant, page, symbol, label, isOffered = () => true) {
  if (!isOffered(tenant)) return null;
  const current = (route().parts[0] ?? "") === page;
  const waiting = page === "waiting" && tenant.waiting.value;
  const forPeople = waiting?.items?.filter((turn) => turn.pending.kind !== "job").length;
  return h(
    "a.row",
    { href: href(`/${page}`), "aria-current": current && "page" },
    icon(symbol),
    label,
    forPeople > 0 && h("span.badge", forPeople, waiting.cursor && "+"),
  );
}

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";

/** Switching back to what the system prefers follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.style.colorScheme = root.style.colorScheme === other ? "" : other;
  localStorage.setItem("theme", root.style.colorScheme);
}
