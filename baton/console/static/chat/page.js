// A conversation, with a turn's timeline or the workspace beside it.

import { dismiss } from "../lib/dialog.js";
import { h, redraw } from "../lib/dom.js";
import { absolute, money, titleOf, visible } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { forgetForms } from "../lib/kept.js";
import { cacheOfOne, every, IDLE_MS, Listing, REREAD_MS, Resource } from "../lib/loading.js";
import { go, href, route } from "../lib/router.js";
import { chip, empty, iconButton, iconLink, loaded, notice } from "../lib/widgets.js";
import { FileBrowser } from "../pages/files.js";
import { deleteButton, soonestFirst } from "../pages/schedules.js";
import { header } from "../shell/header.js";
import { Actions } from "./actions.js";
import { Conversation, numberOf } from "./conversation.js";
import { Follower } from "./follower.js";
import { forgetWhatWasRedacted, setGone } from "./forgetting.js";
import { textOf } from "./parts.js";
import { redact } from "./redaction.js";
import { rememberedTools } from "./remembered.js";
import { Scroller } from "./scroller.js";
import { membersLine, share } from "./sharing.js";
import { thread } from "./thread.js";
import { timeline } from "./timeline.js";
import { whenIdle } from "./turn.js";

/** After a redaction or a restore it starts again, since anything that it has read may be void. */
export function conversationPage(tenant, signal) {
  const [, sessionId] = route().parts;
  const pageFor = cacheOfOne(signal);
  const start = () =>
    pageFor(Symbol(), (own) => reading(tenant, sessionId, own, { redacted, replaced }));
  let page = start();

  function redacted() {
    forgetForms(sessionId);
    replaced();
  }

  function replaced() {
    dismiss();
    tenant.refresh();
    page = start();
    redraw();
  }

  return { title: () => page.title(), view: () => page.view() };
}

function reading(tenant, sessionId, signal, restarts) {
  let files = null;
  let parent = null;
  const inspected = cacheOfOne(signal);
  const schedules = new Listing(signal, tenant.api, "/schedules", { session_id: sessionId });
  const changed = () => Promise.all([tenant.refresh(), files?.refresh(), schedules.load()]);
  const conversation = new Conversation(tenant.api, sessionId, signal, { changed, ...restarts });
  const { path } = conversation;
  const follower = new Follower(conversation);
  const scroller = new Scroller();
  const actions = new Actions(tenant, conversation, follower, scroller);
  const threadView = thread(actions);
  const opened = new Resource(signal, async () => {
    await conversation.open();
    follower.run();
    return true;
  });
  const isGone = () => (opened.error ?? follower.error)?.status === 404;
  // These changes make no event. The follower reports whatever would make a read of them fail.
  const often = () => [conversation.readSession(), actions.settle()];
  const seldom = () => [conversation.readRatings(), files?.refresh(), schedules.load()];
  const reread = (reads) => opened.value && Promise.allSettled(reads()).then(redraw);
  every(IDLE_MS, signal, () => reread(often));
  every(REREAD_MS, signal, () => reread(seldom));
  every(IDLE_MS, signal, () => !opened.value && isGone() && opened.load());
  new Resource(signal, () => actions.settle());
  new Resource(signal, () => forgetWhatWasRedacted(conversation));
  every(1000, signal, () => conversation.current && redraw());

  const trail = () => href("/audit", { session_id: sessionId });

  function top() {
    const { session } = conversation;
    const open = route().parts[2] === "files";
    const toggle = { href: href(open ? path : `${path}/files`), "aria-current": open && "true" };
    return header(titleOf(session), {
      details: [
        chip(session.agent, "accent"),
        chip(session.version),
        chip(session.tag),
        session.shared_with?.length > 0 && chip("shared"),
        session.user && h("bdi", session.user),
        session.key && h("bdi", { title: visible(session.key) }, `Key ${visible(session.key)}`),
        h("span", money(session.cost_usd)),
        session.forked_from && parentLink(`/sessions/${session.forked_from}`),
      ],
      actions: [
        h(
          "a.button.quiet",
          { ...toggle, "aria-label": "Files" },
          icon("folder"),
          h("span", "Files"),
        ),
        iconButton("fork", "Fork", () => actions.fork(), whenIdle(conversation)),
        tenant.isOperator && iconLink("audit", "Audit trail", trail()),
        actions.rights.manage && [
          iconButton("edit", "Rename and tag", () => actions.rename()),
          session.shared_with && iconButton("share", "Share", () => share(actions)),
          iconButton("redact", "Redact", () => redact(conversation), whenIdle(conversation)),
          iconButton("trash", "Delete", () => actions.delete()),
        ],
      ],
    });
  }

  function parentLink(parentPath) {
    parent ??= new Resource(signal, () => tenant.api.get(parentPath, {}, signal));
    const name = `Fork of ${parent.value ? titleOf(parent.value) : "another conversation"}`;
    return h("bdi", h("a", { href: href(parentPath), title: name }, name));
  }

  function side() {
    const [, , name, ...rest] = route().parts;
    if (name === "files") {
      const link = (file) => href(`${path}/files${file && `/${file}`}`);
      const advice = "Files that the agent writes appear here. Upload one for it to read.";
      const readOnly = !actions.rights.post;
      const routes = { path: `${path}/files`, archive: `${path}/archive` };
      files ??= new FileBrowser(tenant.api, signal, { ...routes, link, advice, readOnly });
      return panel("Files", files.view(rest.join("/")));
    }
    files = null;
    if (name !== "turns" || !rest[0]) return null;
    const [id] = rest;
    const read = inspected(id, (own) => new Resource(own, () => conversation.inspect(id)));
    const show = () =>
      conversation.turn(id)
        ? timeline(conversation.turn(id), conversation.eventsOf(id))
        : h("p.hint", "This turn was rewound.");
    return panel(`Turn ${numberOf(id) || ""}`, loaded(read, show));
  }

  function panel(title, content) {
    const close = () => go(path);
    const onkeydown = (event) => event.key === "Escape" && close();
    return h(
      "section.panel",
      { key: title, "aria-label": title, tabindex: -1, created: (node) => node.focus(), onkeydown },
      h("div.panel-head", h("h2", title), iconButton("close", "Close the panel", close)),
      h("div.scroll", { tabindex: 0 }, content),
    );
  }

  /** The follow-ups and schedules that will send this conversation a prompt. */
  function upcoming() {
    const due = (schedules.value?.items ?? []).filter(
      (each) => each.next_at && each.session_id === sessionId,
    );
    const row = (schedule) =>
      h(
        "div.upcoming",
        { key: schedule.schedule_id },
        icon("clock"),
        h("span", absolute(schedule.next_at)),
        h("bdi.gist", textOf(schedule.prompt)),
        deleteButton(tenant.api, schedule, schedules),
      );
    return due.sort(soonestFirst).map(row);
  }

  function chat() {
    const { current } = conversation;
    const latest = current ?? conversation.turns.at(-1);
    return h(
      "div.chat",
      h(
        "div.scroll",
        { tabindex: 0, ...scroller.props },
        h(
          "div.column",
          loaded(opened, () => [threadView(), upcoming()]),
        ),
      ),
      h(
        "div.column.dock",
        !scroller.atEnd &&
          iconButton("down", "Go to the end", () => scroller.toEnd(), { class: "to-end" }),
        follower.error && notice("bad", follower.error.message),
        opened.value && [membersLine(conversation.session, tenant), rememberedTools(actions)],
        actions.rights.post
          ? actions.composer.view(actions.busy)
          : h("p.divider", "Shared with you to read. Fork it to go on."),
      ),
      h(
        "p.unseen",
        { role: "status" },
        latest && `Turn ${numberOf(latest.turn_id)} is ${latest.status}.`,
      ),
    );
  }

  function gone() {
    const advice = `It was deleted, it expired, it is private, or it is not in the tenant “${tenant.name}”.`;
    const start = h("a.button", { href: href("/") }, "Start a conversation");
    const audit = tenant.isOperator && h("a.button", { href: trail() }, "See its audit trail");
    const ways = h("div.actions", start, audit);
    return [header("Not found"), empty("search", "No such conversation", advice, ways)];
  }

  return {
    title: () =>
      conversation.session && !isGone() ? titleOf(conversation.session) : "Conversation",
    view() {
      if (isGone() || opened.value) setGone(sessionId, isGone());
      if (isGone()) return gone();
      // The message box is there from the start, for whoever is already typing.
      return [
        opened.value ? top() : header("Conversation"),
        h("div.split", chat(), opened.value && side()),
      ];
    },
  };
}
