// Prompts that are sent at set times.

import { textOf } from "../chat/parts.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { absolute } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { every, Listing } from "../lib/loading.js";
import { href } from "../lib/router.js";
import { toast } from "../lib/toasts.js";
import { button, chip, empty, iconButton, loaded, notice, time } from "../lib/widgets.js";
import { header, sheet } from "../shell/header.js";
import { CRONS, newSchedule } from "./new-schedule.js";

const ADVICE =
  "A schedule sends an agent a prompt once, or again and again: a nightly report, say.";
const REFRESH_MS = 5000;

export function schedulesPage(tenant, signal) {
  const listing = new Listing(signal, tenant.api, "/schedules", {}, 100);
  every(REFRESH_MS, signal, () => listing.load());

  function item(schedule) {
    const { schedule_id: id, paused } = schedule;
    const change = async (method, route, json) => {
      await tenant.api.call(method, `/schedules/${id}${route}`, { json, key: crypto.randomUUID() });
      await listing.load();
    };
    const run = () => change("POST", "/run", {}).then(() => toast("Started."));
    const remove = () =>
      ask({
        title: "Delete this schedule?",
        text: "The conversations that it started stay.",
        confirm: "Delete",
        danger: true,
        action: () => change("DELETE", ""),
      });
    return h(
      "li.card",
      { key: id },
      h("p.clamped.prompt", { dir: "auto" }, textOf(schedule.prompt)),
      h("div.details", detailsOf(schedule)),
      schedule.last_run?.error &&
        notice("bad", `It could not run. ${schedule.last_run.error.message}`),
      h(
        "div.toolbar",
        h("p.hint", runsOf(schedule)),
        button("Run now", run),
        button(paused ? "Resume" : "Pause", () => change("PATCH", "", { paused: !paused })),
        iconButton("trash", "Delete the schedule", remove),
      ),
    );
  }

  const create = () => newSchedule(tenant, () => listing.load());
  const show = ({ items }) =>
    items.length ? h("ul.stack", items.map(item)) : empty("clock", "No schedules", ADVICE);
  const add = () => button([icon("plus"), "New schedule"], create, { class: "primary" });
  return {
    title: () => "Schedules",
    view: () => [header("Schedules", { actions: add() }), sheet(loaded(listing, show))],
  };
}

function detailsOf({ cron, at, timezone, paused, agent, user, session_id }) {
  return [
    paused && chip("paused", "warn"),
    chip(agent, "accent"),
    h("span", cron ? [CRONS[cron] ?? h("code", cron), ` · ${timezone}`] : `Once, ${absolute(at)}`),
    user && h("bdi", user),
    session_id && h("a", { href: href(`/sessions/${session_id}`) }, "In one conversation"),
  ];
}

function runsOf({ next_at, paused, last_run: last }) {
  const ran = last && ["Last run ", time(last.at)];
  return [
    next_at && !paused && ["Next run ", time(next_at), " · "],
    last?.turn_id
      ? h("a", { href: href(`/sessions/${last.session_id}`) }, ran)
      : (ran ?? "Not run yet"),
  ];
}
