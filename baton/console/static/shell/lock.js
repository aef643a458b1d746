// Shown instead of the console while the API refuses it.

import { credentials } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { button, field } from "../lib/widgets.js";

export function lockScreen(error) {
  const ours = ["console_token", "no_credentials"].includes(error.code);
  return h(
    "main.lock",
    h("img", { src: "/console/icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", ours ? "The console is locked" : "Sign in"),
    h("p.muted", ours || credentials.bearer ? error.message : "This API needs a bearer token."),
    ours ? button("Try again", () => location.reload()) : tokenForm(),
  );
}

function tokenForm() {
  const onsubmit = ({ target }) => {
    credentials.bearer = target.elements.token.value.trim();
    location.reload();
  };
  const input = { name: "token", type: "password", required: true, pattern: "\\s*[!-~]+\\s*" };
  return h(
    "form",
    { onsubmit },
    field("Token", h("input", input), "It is kept in this tab only."),
    h("button.button.primary", "Sign in"),
  );
}
