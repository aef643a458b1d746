// Line drawings on a grid of 20.

import { h } from "./dom.js";

const CIRCLE = "M10 3a7 7 0 100 14 7 7 0 000-14z";
const PATHS = {
  alert: `${CIRCLE}M10 6.5v4M10 13.4v.1`,
  archive: "M3 4h14v3.5H3zM4.5 7.5V16h11V7.5M8.25 10.5h3.5",
  attach: "M14.5 7v6a4.5 4.5 0 01-9 0V6a3 3 0 016 0v7a1.5 1.5 0 01-3 0V7",
  audit: "M4.5 3h11v14h-11zM7.5 7h5M7.5 10h5M7.5 13h2.5",
  back: "M12 5l-5 5 5 5",
  chart: "M4.5 16v-5M10 16V4M15.5 16V8",
  chat: "M3.5 4.5h13v9h-7l-3.5 3v-3H3.5z",
  check: "M4.5 10.5l3.5 3.5 7.5-8",
  chevron: "M8 5l5 5-5 5",
  clock: `${CIRCLE}M10 6v4l2.5 2`,
  close: "M5 5l10 10M15 5L5 15",
  copy: "M7.5 7.5h9v9h-9zM12.5 4.5v-1h-9v9h1",
  diff: "M10 3.5v8M6 7.5h8M6 15.5h8",
  down: "M10 4v12M5 11l5 5 5-5",
  download: "M10 3v9.5M6 9l4 4 4-4M4 16.5h12",
  edit: "M4 16l.8-3.5 8.7-8.7 2.7 2.7-8.7 8.7z",
  file: "M5 3h6.5L15 6.5V17H5zM11 3v4h4",
  filter: "M3.5 5.5h13M6 10h8M8.5 14.5h3",
  folder: "M3 5h5l1.5 2H17v9H3z",
  fork: "M3 10h4.5l5-5H17M14.5 2.5L17 5l-2.5 2.5M7.5 10l5 5H17M14.5 12.5L17 15l-2.5 2.5",
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  link: "M8.5 11.5l3-3M9 6l1.5-1.5a3.5 3.5 0 015 5L14 11M11 14l-1.5 1.5a3.5 3.5 0 01-5-5L6 9",
  memory: "M5.5 3h9v14L10 13.5 5.5 17z",
  menu: "M3.5 5.5h13M3.5 10h13M3.5 14.5h13",
  plus: "M10 4v12M4 10h12",
  redact: "M8 16.5h8.5M8 16.5l-4.5-4.5 8-8 5 5-7.5 7.5M7 8.5l5 5",
  rewind: "M7 4L3.5 7.5 7 11M4 7.5h8a4.25 4.25 0 010 8.5H8",
  search: "M9 3.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM13 13l4 4",
  send: "M10 16V4M5 9l5-5 5 5",
  share:
    "M8 4a2.75 2.75 0 100 5.5A2.75 2.75 0 008 4zM2.5 16.5a5.5 4.5 0 0111 0M15.5 6.5v4M13.5 8.5h4",
  stop: "M6 6h8v8H6z",
  swap: "M6.5 7.5L10 4l3.5 3.5M6.5 12.5L10 16l3.5-3.5",
  theme: "M16.5 12A7 7 0 118 3.5a6.2 6.2 0 008.5 8.5z",
  "thumb-down": "M6.5 11V3.5h-3V11zM6.5 11l3 6c2 0 2-2 1.5-5h5.5L15 3.5H6.5",
  "thumb-up": "M6.5 9v7.5h-3V9zM6.5 9l3-6c2 0 2 2 1.5 5h5.5L15 16.5H6.5",
  trash: "M3.5 5.5h13M8 5.5v-2h4v2M5.5 5.5l.7 11h7.6l.7-11",
  upload: "M10 13V3.5M6 7l4-4 4 4M4 16.5h12",
};

export function icon(name) {
  const props = { viewBox: "0 0 20 20", "aria-hidden": "true", "data-icon": name };
  return h("svg.icon", props, h("path", { d: PATHS[name] }));
}
