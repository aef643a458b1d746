// What the page knows about a session. React may make a new transport at every render, so a
// transport cannot hold this itself.
import type { Session } from "../session.js";

interface Page {
  /** The turns that the page shows to their end. */
  complete: Set<string>;
  /** The ids, by number, of the turns that the page has shown or knows to be rewound. */
  seen: Map<number, string>;
  warmedAt: number;
}

const pages = new WeakMap<Session, Page>();
/** The turn that each message sent from this page became. The SDK cannot change a message's id. */
const sent = new Map<string, string>();
const PROMPT = "prompt-";

export function pageOf(session: Session): Page {
  const page = pages.get(session) ?? { complete: new Set(), seen: new Map(), warmedAt: -Infinity };
  pages.set(session, page);
  return page;
}

export function markSeen(session: Session, turnId: string): void {
  pageOf(session).seen.set(numberOf(turnId), turnId);
}

/** Stops before a turn that came from elsewhere, even if the page has sent others after that. */
export function lastSeenFrom(session: Session, turnId: string): string {
  const { seen } = pageOf(session);
  let number = numberOf(turnId);
  while (seen.has(number + 1)) number++;
  return seen.get(number) ?? turnId;
}

function numberOf(turnId: string): number {
  return Number.parseInt(turnId, 10);
}

/** The id of a turn's user message in the loaded history. */
export function promptId(turnId: string): string {
  return PROMPT + turnId;
}

export function rememberTurn(session: Session, messageId: string, turnId: string): void {
  sent.set(`${session.id} ${messageId}`, turnId);
}

/** The turn that a user message stands for, if it has been sent before. */
export function turnOf(session: Session, messageId: string): string | undefined {
  const loaded = messageId.startsWith(PROMPT) ? messageId.slice(PROMPT.length) : undefined;
  return sent.get(`${session.id} ${messageId}`) ?? loaded;
}
