// The bar at the top of each page. On a narrow screen it opens the sidebar as a drawer.

import { h, redraw } from "../lib/dom.js";
import { iconButton } from "../lib/widgets.js";

const focusSoon = (selector) => {
  redraw();
  requestAnimationFrame(() => document.querySelector(selector)?.focus());
};

export const drawer = {
  open: false,
  show() {
    drawer.open = true;
    focusSoon(".sidebar nav a");
  },
  close() {
    if (!drawer.open) return;
    drawer.open = false;
    focusSoon(".menu-button");
  },
};

matchMedia("(max-width: 800px)").addEventListener("change", drawer.close);

export function header(title, { details, actions } = {}) {
  return h(
    "header.header",
    iconButton("menu", "Menu", drawer.show, { class: "menu-button" }),
    h("div.heading", h("h1", h("bdi", title)), details && h("div.details", details)),
    h("div.actions", actions),
  );
}

/** The scrolling body of a page that is not a conversation. */
export const sheet = (...content) => h("div.scroll", { tabindex: 0 }, h("div.sheet", content));
