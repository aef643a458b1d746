// A session's history as the messages that `useChat` would have built from its streams.
import type { UIMessage } from "ai";
import { isFinal } from "../following.js";
import type { RequestOptions } from "../routes.js";
import type { Session } from "../session.js";
import type { Event, Prompt, Schemas, Turn } from "../types.js";
import { MessageBuilder } from "./builder.js";
import { type BatonMessage, Translator } from "./chunks.js";
import { markSeen, pageOf, promptId } from "./page.js";
import { partsOf } from "./prompts.js";

/** The conversation so far, for `useChat`'s `messages`. Rewound turns are left out. */
export async function loadMessages(
  session: Session,
  { signal }: RequestOptions = {},
): Promise<BatonMessage[]> {
  const turns = await collect(session.turns({ limit: 1000, signal }));
  const shown = turns.filter((it) => !it.rewound);
  const [inherited, events] = await Promise.all([
    collect(session.inherited({ signal })),
    // They are read after the turns, so they are at least as new.
    shown[0] ? collect(session.events({ after: shown[0].events_after, signal })) : [],
  ]);
  const byTurn = new Map(shown.map((turn) => [turn.turn_id, [] as Event[]]));
  for (const event of events) byTurn.get(event.turn_id)?.push(event);
  const messages = inherited.flatMap(inheritedMessages);
  for (const turn of shown) {
    const parts = partsOf(await wholePrompt(session, turn, signal));
    const reply = replyOf(turn.turn_id, byTurn.get(turn.turn_id) ?? [], turn);
    messages.push({ id: promptId(turn.turn_id), role: "user", parts });
    if (!turn.joined) messages.push(reply);
    if (reply.metadata && isFinal(reply.metadata)) pageOf(session).complete.add(turn.turn_id);
  }
  for (const turn of turns) markSeen(session, turn.turn_id);
  return messages;
}

/**
 * Hides text that a crash cut off. Version 6 of the AI SDK has no way to remove a part, so pass
 * `useChat`'s messages through this before you show them. Version 7 does not need it.
 */
export function withoutCutOffText<M extends UIMessage>(messages: M[]): M[] {
  return messages.map((message) => {
    const parts = message.parts.filter(
      (it) => it.type !== "text" || !it.providerMetadata?.baton?.cutOff,
    );
    return parts.length < message.parts.length ? { ...message, parts } : message;
  });
}

async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A turn only names its prompt's media, as in "[image: image/png]". */
async function wholePrompt(session: Session, turn: Turn, signal?: AbortSignal): Promise<Prompt> {
  const text = turn.prompt ?? "";
  return /^\[(image|document): /m.test(text) ? session.prompt(turn, { signal }) : text;
}

function inheritedMessages({ id, prompt, events }: Schemas["InheritedExchange"]): BatonMessage[] {
  const parts = partsOf(prompt as Prompt);
  const asked = parts.length ? [{ id: `${id}-user`, role: "user" as const, parts }] : [];
  return events.length ? [...asked, replyOf(id, events)] : asked;
}

function replyOf(id: string, events: Event[], turn?: Turn): BatonMessage {
  const [translator, builder] = [new Translator(turn?.approvals), new MessageBuilder(id)];
  for (const event of events) builder.apply(translator.translate(event));
  const state = builder.message.metadata;
  if (state && (state.pending || isFinal(state))) builder.apply(translator.close(state));
  return builder.message;
}
