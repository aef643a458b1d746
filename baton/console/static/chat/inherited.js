// The history that a fork or an import brought along, from before the session's first turn.

import { exchangesOf } from "./parts.js";

export async function inheritedBy(conversation) {
  const { api, path, signal } = conversation;
  const messages = [];
  // Most sessions inherit nothing, and their first message is enough to tell.
  for (let query = { limit: 1 }; query;) {
    const page = await api.get(`${path}/messages`, query, signal);
    const began = Date.parse(conversation.turns[0]?.created_at);
    const own = page.items.findIndex((message) => Date.parse(message.created_at) >= began);
    messages.push(...(own < 0 ? page.items : page.items.slice(0, own)));
    query = own < 0 && page.cursor && { limit: 1000, cursor: page.cursor };
  }
  return exchangesOf(messages);
}
