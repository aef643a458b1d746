// The Markdown that models write. HTML in it stays text, and a block may still be unfinished.

import { h } from "../lib/dom.js";
import { copyButton } from "../lib/widgets.js";
import { inline } from "./inline.js";

const MAX_DEPTH = 8;
const MAX_COLUMNS = 40;
const MAX_CHARACTERS = 200_000;
const FENCE = /^( {0,3})(`{3,}|~{3,})([^`~]*)$/;
const HEADING = /^ {0,3}(#{1,6}) (.*)/;
const RULE = /^ {0,3}([-*_])(?: ?\1){2,80} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)]) {1,4}/;

export function markdown(text) {
  if (text.length > MAX_CHARACTERS) return h("div.prose", h("p", text));
  return h("div.prose", blocks(text.replace(/^\t+/gm, spaces).split(/\r?\n/), 0));
}

const spaces = (tabs) => "    ".repeat(tabs.length);
const indentOf = (line) => line.search(/\S|$/);

/** Each reader takes the lines and a place. It returns a view and the next place, or nothing. */
function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return [h("p", lines.join("\n"))];
  const views = [];
  for (let at = 0; at < lines.length;) {
    if (lines[at].trim()) {
      const [view, next] =
        fence(lines, at) ??
        heading(lines, at) ??
        rule(lines, at) ??
        quote(lines, at, depth) ??
        list(lines, at, depth) ??
        table(lines, at) ??
        paragraph(lines, at);
      views.push(view);
      at = next;
    } else at += 1;
  }
  return views;
}

/** The first place from `at` on that does not pass `test`. */
function past(lines, at, test) {
  let end = at;
  while (end < lines.length && test(lines[end], end)) end += 1;
  return end;
}

function fence(lines, at) {
  const [, indent, marks, language] = FENCE.exec(lines[at]) ?? [];
  if (!marks) return null;
  const closes = (line) => line.trim().startsWith(marks) && /^[`~]+$/.test(line.trim());
  const end = past(lines, at + 1, (line) => !closes(line));
  const dedent = (line) => line.slice(Math.min(indent.length, indentOf(line)));
  const code = lines
    .slice(at + 1, end)
    .map(dedent)
    .join("\n");
  const head = h("div.code-head", h("span", language.trim()), copyButton("Copy the code", code));
  return [h("div.code", head, h("pre", code)), end + 1];
}

function heading(lines, at) {
  const [, marks, text] = HEADING.exec(lines[at]) ?? [];
  // All are one level below the page's own, whatever their size, so none is skipped.
  return marks && [h("h2", { class: `size-${marks.length}` }, inline(text)), at + 1];
}

const rule = (lines, at) => (RULE.test(lines[at]) ? [h("hr"), at + 1] : null);

function quote(lines, at, depth) {
  const end = past(lines, at, (line) => QUOTE.test(line));
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return end > at ? [h("blockquote", blocks(inner, depth + 1)), end] : null;
}

function list(lines, at, depth) {
  const [, indent, first] = ITEM.exec(lines[at]) ?? [];
  if (!first) return null;
  const items = [];
  let next = at;
  for (let item; (item = ITEM.exec(lines[next] ?? ""))?.[2].at(-1) === first.at(-1);) {
    const end = past(lines, next + 1, (line) => !line.trim() || indentOf(line) > indent.length + 1);
    const dedent = (line) => line.slice(Math.min(item[0].length, indentOf(line)));
    const head = lines[next]
      .slice(item[0].length)
      .replace(/^\[ \] /, "☐ ")
      .replace(/^\[x\] /i, "☑ ");
    items.push(h("li", blocks([head, ...lines.slice(next + 1, end).map(dedent)], depth + 1)));
    next = end;
  }
  const start = Number.parseInt(first, 10);
  return [Number.isNaN(start) ? h("ul", items) : h("ol", { start }, items), next];
}

function cells(line) {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim());
}

function startsTable(lines, at) {
  if (!lines[at].includes("|") || !lines[at + 1]?.includes("|")) return false;
  const rules = cells(lines[at + 1]);
  return rules.length <= MAX_COLUMNS && rules.every((cell) => /^:?-+:?$/.test(cell));
}

function table(lines, at) {
  if (!startsTable(lines, at)) return null;
  const end = past(lines, at + 2, (line) => line.includes("|"));
  const sides = cells(lines[at + 1]).map((cell) => (/^-+:$/.test(cell) ? "number" : null));
  const row = (tag) => (line) =>
    h(
      "tr",
      cells(line).map((cell, index) => h(tag, { class: sides[index] }, inline(cell))),
    );
  const body = h("tbody", lines.slice(at + 2, end).map(row("td")));
  return [h("div.wide", { tabindex: 0 }, h("table", h("thead", row("th")(lines[at])), body)), end];
}

function paragraph(lines, at) {
  const starts = (line) => [FENCE, HEADING, RULE, QUOTE, ITEM].some((each) => each.test(line));
  const goesOn = (line, index) => line.trim() && !starts(line) && !startsTable(lines, index);
  const end = past(lines, at + 1, goesOn);
  return [h("p", inline(lines.slice(at, end).join("\n"))), end];
}
