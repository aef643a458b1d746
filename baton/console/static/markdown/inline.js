// Emphasis, code and links within a line. Every span is bounded, so no text takes long to read.

import { h } from "../lib/dom.js";

const MAX_DEPTH = 4;
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>.{1,500}?)(?<!`)\k<ticks>(?!`)/,
    /(?<image>!?)\[(?<label>[^[\]]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,99}\)){1,2000})(?: "[^"]{0,200}")?\)/,
    /\b(?<bare>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)\]'"*_])/,
    /\*\*(?<strong>[^\s].{0,500}?)(?<!\s)\*\*(?!\*)/,
    /\b__(?<underscored>[^\s_].{0,500}?)(?<!\s)__\b/,
    /\*(?<em>[^\s*][^*]{0,500}?)(?<!\s)\*/,
    /\b_(?<slanted>[^\s_][^_]{0,500}?)(?<!\s)_\b/,
    /~~(?<struck>[^\s~][^~]{0,500})~~/,
  ]
    .map((each) => each.source)
    .join("|"),
  "gs",
);

export function inline(text, depth = 0) {
  if (depth > MAX_DEPTH) return [text];
  const pieces = [];
  let end = 0;
  for (const match of text.matchAll(SPAN)) {
    pieces.push(text.slice(end, match.index), span(match.groups, depth + 1) ?? match[0]);
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end)];
}

function span(found, depth) {
  const { escaped, code, image, label, target, bare, struck } = found;
  const strong = found.strong ?? found.underscored;
  if (escaped) return escaped;
  if (code) return h("code", code);
  if (bare) return link(bare, bare);
  // An image is offered as a link: loading it would send its address, and any secret in it, away.
  if (image) return link(target, `Image: ${label || target}`);
  if (target) return link(target, label ? inline(label, depth) : target);
  if (strong) return h("strong", inline(strong, depth));
  if (struck) return h("del", inline(struck, depth));
  return h("em", inline(found.em ?? found.slanted, depth));
}

function link(target, content) {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return null;
  return h("a", { href: target, title: target, target: "_blank", rel: "noreferrer" }, content);
}
