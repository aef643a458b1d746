// The tenant, the pages and the list of conversations.

import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { go, href, route } from "../lib/router.js";
import { chip, field, iconButton } from "../lib/widgets.js";
import { drawer } from "./header.js";
import { sessionList } from "./sessions.js";

const LINKS = [
  ["", "plus", "New conversation"],
  ["waiting", "inbox", "Waiting"],
  ["memory", "memory", "Memory"],
  ["schedules", "clock", "Schedules"],
  ["usage", "chart", "Usage"],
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
    !tenant.fromToken &&
      h(
        "button.tenant",
        { type: "button", onclick: () => pickTenant(tenant) },
        h("span.muted", "Tenant"),
        h("bdi", tenant.name),
        icon("swap"),
      ),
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

function pageLink(tenant, page, symbol, label) {
  const current = (route().parts[0] ?? "") === page;
  const waiting = page === "waiting" && tenant.waiting.value;
  return h(
    "a.row",
    { href: href(`/${page}`), "aria-current": current && "page" },
    icon(symbol),
    label,
    waiting?.items?.length > 0 && h("span.badge", waiting.items.length, waiting.cursor && "+"),
  );
}

function pickTenant(tenant) {
  const recent = JSON.parse(localStorage.getItem("tenants") ?? "[]");
  const input = {
    name: "tenant",
    list: "tenants",
    placeholder: tenant.name,
    required: true,
    maxlength: 512,
    pattern: "[ -~]+",
    title: "Letters, digits and punctuation from ASCII",
    autocomplete: "off",
  };
  ask({
    title: "Switch tenant",
    text: "Each tenant has its own conversations, memory, schedules and budget.",
    fields: () => [
      field("Tenant", h("input", input), "The name that your backend sends as X-Tenant-Id."),
      h(
        "datalist",
        { id: "tenants" },
        recent.map((name) => h("option", name)),
      ),
    ],
    confirm: "Switch",
    action: (values) => {
      const name = values.tenant.trim();
      const names = [...new Set([name, tenant.name, ...recent])].slice(0, 20);
      localStorage.setItem("tenants", JSON.stringify(names));
      const [page = ""] = route().parts;
      drawer.close();
      go(page === "sessions" ? "/" : `/${page}`, { tenant: name, q: "", by_user: "", by_tag: "" });
    },
  });
}

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";

/** Switching back to what the system prefers follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.style.colorScheme = root.style.colorScheme === other ? "" : other;
  localStorage.setItem("theme", root.style.colorScheme);
}
