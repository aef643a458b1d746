import type { ChatTransport, ToolUIPart, UIMessage, UIMessageChunk } from "ai";
import { BatonError, hasCode } from "../errors.js";
import { isFinal } from "../following.js";
import type { SendOptions, Session } from "../session.js";
import type { Turn } from "../types.js";
import { type BatonMessage, type Chunk, Translator, type TurnMetadata } from "./chunks.js";
import { lastSeenFrom, markSeen, pageOf, rememberTurn, turnOf } from "./page.js";
import { promptOf } from "./prompts.js";

export interface TransportOptions {
  /** Whether `stop` cancels the turn, or only stops following it. The default is true. */
  cancelOnStop?: boolean;
}

type Stream = ReadableStream<UIMessageChunk>;
type Sending<M extends UIMessage> = Parameters<ChatTransport<M>["sendMessages"]>[0];

const WARM_EVERY_MS = 60_000;
/** The ids of the sessions that began to reconnect in this very tick. */
const reconnecting = new Set<string>();

/** For `useChat`'s `sendAutomaticallyWhen`: the page has answered a call that a turn waits on. */
export function isAnswered({ messages }: { messages: UIMessage[] }): boolean {
  // A turn can ask for approval after a job, when the user's next message is already queued.
  const decided = messages.some((it) => answerIn(it)?.state === "approval-responded");
  return decided || answerIn(messages.at(-1)) !== undefined;
}

/** Connects the AI SDK's `useChat` to one session. */
export class BatonTransport<M extends UIMessage = BatonMessage> implements ChatTransport<M> {
  readonly resumeStreamIsReplay = true;

  constructor(
    private readonly session: Session,
    private readonly options: TransportOptions = {},
  ) {}

  /** Readies a worker. Call it on every keystroke: it sends one request a minute at most. */
  warm(): void {
    const page = pageOf(this.session);
    if (Date.now() - page.warmedAt < WARM_EVERY_MS) return;
    page.warmedAt = Date.now();
    this.session.warm().catch(() => undefined); // the turn only starts a little later
  }

  // A request that changes something gets no signal: once it is sent, a stop must cancel its turn.
  async sendMessages({ messages, messageId, trigger, abortSignal }: Sending<M>): Promise<Stream> {
    const named = trigger === "submit-message" && messages.find((it) => it.id === messageId);
    const message = named || messages.at(-1);
    if (message?.role === "user") {
      const turn = await this.#send(message, messages.at(-2), trigger === "regenerate-message");
      return streamOf(this.#follow(turn, abortSignal));
    }
    const shown = metadataOf(message);
    if (!shown?.pending) throw new BatonError("The last message is not waiting for an answer.");
    const turn = await this.session.turn(shown.turn_id);
    const answered = await this.#answer(turn, answerIn(message));
    return streamOf(this.#follow(answered ?? turn, abortSignal, shown));
  }

  async reconnectToStream({ abortSignal: signal }: { abortSignal?: AbortSignal }) {
    const { session } = this;
    reconnecting.add(session.id);
    queueMicrotask(() => reconnecting.delete(session.id));
    const turns: Turn[] = [];
    for await (const turn of session.turns({ order: "desc", limit: 5, signal })) {
      if (turn.rewound || turn.joined) continue;
      // The newest finished turn may have been running when the page loaded its messages.
      if (!pageOf(session).complete.has(turn.turn_id)) turns.unshift(turn);
      if (isFinal(turn)) break;
    }
    return turns.length ? streamOf(this.#replay(turns, signal)) : null;
  }

  async #send(message: M, previous: M | undefined, again: boolean): Promise<Turn> {
    const { session } = this;
    const replaced = turnOf(session, message.id);
    // The page may still show what has been redacted since.
    const prompt = await (again && replaced ? session.prompt(replaced) : promptOf(message.parts));
    if (message.id.startsWith("inherited-")) {
      throw new BatonError("That message came with a fork or an import, and cannot be replaced.");
    }
    let options: SendOptions = {};
    if (replaced) {
      const last_turn = lastSeenFrom(session, replaced);
      options = { replaces: replaced, last_turn, when_busy: "interrupt" };
    } else {
      await this.#endWait(previous);
    }
    const turn = await session.send(prompt, options);
    rememberTurn(session, message.id, turn.turn_id);
    markSeen(session, turn.turn_id);
    return turn;
  }

  /** If the user wrote instead of answering, the new turn would be queued behind that wait. */
  async #endWait(message: M | undefined): Promise<void> {
    const { session } = this;
    const shown = metadataOf(message);
    if (!shown?.pending || shown.pending.kind === "job") return;
    const output = shown.pending.kind === "client_tool" && answerIn(message);
    const answered = output && (await this.#answer(await session.turn(shown.turn_id), output));
    // A turn that went on because of an answer from elsewhere is not this page's to cancel.
    const tool_use_id = answered ? undefined : shown.pending.tool_use_id;
    await session.cancel(shown.turn_id, { tool_use_id }).catch(ignore("not_pending"));
  }

  /** Gives undefined if the call has been answered elsewhere. */
  async #answer(turn: Turn, part: ToolUIPart | undefined): Promise<Turn | undefined> {
    if (!part || turn.pending?.tool_use_id !== part.toolCallId) return undefined;
    return sendAnswer(this.session, turn, part).catch(ignore("not_pending", "already_decided"));
  }

  async *#replay(turns: Turn[], signal: AbortSignal | undefined): AsyncGenerator<Chunk> {
    for (const turn of turns) {
      markSeen(this.session, turn.turn_id);
      if (!isFinal(yield* this.#follow(turn, signal))) return;
    }
  }

  /** One turn as one assistant message, or as the rest of the one that has the metadata `shown`. */
  async *#follow(
    turn: Turn,
    signal: AbortSignal | undefined,
    shown?: TurnMetadata,
  ): AsyncGenerator<Chunk, Turn> {
    const translator = new Translator(turn.approvals, shown?.pending);
    const stop = this.#stopper(turn);
    if (signal?.aborted) stop();
    signal?.addEventListener("abort", stop);
    try {
      yield { type: "start", messageId: turn.turn_id };
      const options = { signal, after: shown?.event_id, throughJobs: true };
      const events = this.session.stream(turn, options);
      let next;
      while (!(next = await events.next()).done) yield* translator.translate(next.value);
      const ended = next.value;
      yield* translator.close(ended);
      if (isFinal(ended)) pageOf(this.session).complete.add(turn.turn_id);
      if (ended.error && !isFinal(turn)) yield { type: "error", errorText: ended.error.message };
      yield { type: "finish", finishReason: ended.pending ? "tool-calls" : "stop" };
      return ended;
    } finally {
      signal?.removeEventListener("abort", stop);
    }
  }

  #stopper(turn: Turn): () => void {
    const { session, options } = this;
    return () => {
      // The SDK also aborts a resumed stream just before it reconnects, which is no stop.
      queueMicrotask(() => {
        if (options.cancelOnStop === false || reconnecting.has(session.id)) return;
        session.cancel(turn).catch((error: unknown) => {
          console.warn(`Baton could not cancel turn ${turn.turn_id}.`, error);
        });
      });
    };
  }
}

function metadataOf(message: UIMessage | undefined): TurnMetadata | undefined {
  return message?.role === "assistant" ? (message.metadata as TurnMetadata | undefined) : undefined;
}

/** The part of the call that the turn waits on, if the page has answered it. */
function answerIn(message: UIMessage | undefined): ToolUIPart | undefined {
  const callId = metadataOf(message)?.pending?.tool_use_id;
  const answered = ["approval-responded", "output-available", "output-error"];
  return message?.parts.find(
    (it): it is ToolUIPart =>
      "toolCallId" in it && it.toolCallId === callId && answered.includes(it.state),
  );
}

function sendAnswer(session: Session, turn: Turn, part: ToolUIPart): Promise<Turn> {
  if (part.state === "approval-responded") {
    const { approved, reason } = part.approval;
    return approved ? session.allow(turn, { reason }) : session.deny(turn, { reason });
  }
  const failed = part.state === "output-error";
  if (turn.pending?.kind === "client_tool") {
    return session.sendResult(turn, failed ? part.errorText : part.output, { is_error: failed });
  }
  if (failed) return session.deny(turn, { reason: part.errorText });
  const answers = (part.output as { answers?: Record<string, string> } | undefined)?.answers;
  if (answers && turn.pending?.kind === "question") return session.allow(turn, { answers });
  throw new BatonError("Answer a question with { answers }, and an approval with a response.");
}

function ignore(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

function streamOf(chunks: AsyncGenerator<Chunk, unknown>): Stream {
  return new ReadableStream({
    async pull(controller) {
      const next = await chunks.next();
      if (next.done) controller.close();
      else controller.enqueue(next.value as UIMessageChunk);
    },
    // It does not wait, because the generator may be waiting for the next event.
    cancel: () => void chunks.return(undefined).catch(() => undefined),
  });
}
