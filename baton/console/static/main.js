// The console's entry point: which page the address names, and the frame around it.

import { newConversationPage } from "./chat/new.js";
import { conversationPage } from "./chat/page.js";
import { ApiError, connection, credentials } from "./lib/api.js";
import { dialog, dismiss } from "./lib/dialog.js";
import { h, mount, redraw } from "./lib/dom.js";
import { cacheOfOne } from "./lib/loading.js";
import { href, route } from "./lib/router.js";
import { toast, toasts } from "./lib/toasts.js";
import { button, empty, notice } from "./lib/widgets.js";
import { auditPage } from "./pages/audit.js";
import { connectionsPage } from "./pages/connections.js";
import { deletedPage } from "./pages/deleted.js";
import { memoryPage } from "./pages/memory.js";
import { schedulesPage } from "./pages/schedules.js";
import { failuresPage, feedbackPage } from "./pages/turn-lists.js";
import { usagePage } from "./pages/usage.js";
import { waitingPage } from "./pages/waiting.js";
import { claimFocus, restoreFocus } from "./shell/focus.js";
import { drawer, header } from "./shell/header.js";
import { identityBar } from "./shell/identity.js";
import { lockScreen } from "./shell/lock.js";
import { sidebar } from "./shell/sidebar.js";
import { Tenant } from "./shell/tenant.js";

// A page is `(tenant, signal) => ({title(), view()})`. The signal aborts when the user leaves.
const PAGES = new Map([
  [undefined, newConversationPage],
  ["sessions", conversationPage],
  ["waiting", waitingPage],
  ["memory", memoryPage],
  ["connections", connectionsPage],
  ["schedules", schedulesPage],
  ["usage", usagePage],
  ["failures", failuresPage],
  ["feedback", feedbackPage],
  ["audit", auditPage],
  ["deleted", deletedPage],
]);

function missingPage() {
  const home = h("a.button", { href: href("/") }, "Start a conversation");
  return {
    title: () => "Not found",
    view: () => [header("Not found"), empty("search", "No such page", "Check the address.", home)],
  };
}

const tenantFor = cacheOfOne();
const pageFor = cacheOfOne();

function frame() {
  if (connection.locked) return lockScreen(connection.locked);
  const { parts, query } = route();
  const identity = JSON.stringify([query.tenant, query.as]);
  const tenant = tenantFor(identity, (signal) => new Tenant(query.tenant, query.as, signal));
  const key = JSON.stringify([identity, parts[0], parts[0] === "sessions" && parts[1]]);
  const page = pageFor(key, (signal) => {
    dismiss(); // after Back, the open dialog would be about another page
    return (PAGES.get(parts[0]) ?? missingPage)(tenant, signal);
  });
  document.title = `${page.title().slice(0, 80)} · Baton`;
  const { trouble } = connection;
  const skip = () => document.querySelector("main").focus();
  return h(
    "div.frame",
    { class: drawer.open && "drawer-open" },
    sidebar(tenant, button("Skip to the page", skip, { class: "skip" })),
    h("div.scrim", { onclick: drawer.close }),
    h(
      "main",
      { key, tabindex: -1, inert: drawer.open, created: claimFocus, drawn: restoreFocus },
      h("div.offline", { role: "alert" }, trouble && notice("warn", trouble)),
      identityBar(tenant),
      page.view(),
    ),
    dialog(),
    toasts(),
  );
}

addEventListener("hashchange", redraw);
addEventListener("unhandledrejection", (event) => {
  const aborted = event.reason?.name === "AbortError";
  if (!aborted) toast(event.reason?.message, "bad");
  if (aborted || event.reason instanceof ApiError) event.preventDefault();
});
credentials.adopt();
mount(document.getElementById("app"), frame);
