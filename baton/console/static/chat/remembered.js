// The tools that a conversation always allows.

import { h } from "../lib/dom.js";
import { toolName } from "../lib/format.js";
import { iconButton } from "../lib/widgets.js";

export function rememberedTools({ conversation, rights }) {
  const { api, path, session } = conversation;
  const item = (tool) => {
    const forget = () =>
      api
        .delete(`${path}/remembered/${encodeURIComponent(tool)}`)
        .finally(() => conversation.readSession());
    return h(
      "li",
      { key: tool },
      h("span.hint", "Always allowed"),
      h("bdi", toolName(tool)),
      rights.manage && iconButton("close", `Ask about ${toolName(tool)} again`, forget),
    );
  };
  return session.remembered.length > 0 && h("ul.remembered", session.remembered.map(item));
}
