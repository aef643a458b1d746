// A bar for each day's cost.

import { h } from "../lib/dom.js";
import { money, plural } from "../lib/format.js";

const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const nameOf = (day) => DAY.format(new Date(day));

/** The next of 1, 2, 4, 6, 8 or 10 times a power of ten, so that its half is round too. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}

export function chart(days, rows, limit) {
  const byDay = new Map(rows.map((row) => [row.day, row]));
  const top = roundUp(Math.max(0.001, limit ?? 0, ...rows.map((row) => row.cost_usd)));
  const height = (usd) => ({ "--height": `${(100 * usd) / top}%` });
  const bar = (day) => {
    const { cost_usd = 0, turns = 0 } = byDay.get(day) ?? {};
    const label = `${nameOf(day)}: ${money(cost_usd)}, ${plural(turns, "turn")}`;
    const props = { class: cost_usd > 0 && "spent", style: height(cost_usd) };
    return h("li", { key: day, ...props, tabindex: turns > 0 && 0 }, h("span.tip", label));
  };
  const marks = [days[0], days[Math.floor(days.length / 2)], days.at(-1)];
  return h(
    "div.chart",
    h(
      "div.y-axis",
      { "aria-hidden": "true" },
      [top, top / 2, 0].map((usd) => h("span", money(usd))),
    ),
    h(
      "div.plot",
      h("ol", { "aria-label": "Cost by day" }, days.map(bar)),
      limit !== null &&
        h("div.limit", { style: height(limit) }, h("span", `Budget ${money(limit)}`)),
    ),
    h(
      "div.x-axis",
      { "aria-hidden": "true" },
      marks.map((day) => h("span", nameOf(day))),
    ),
  );
}
