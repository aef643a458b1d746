import { ApiError, BatonError, hasCode } from "./errors.js";
import { Follower, isAtRest, LONG_POLL_SECONDS } from "./following.js";
import type { Http } from "./http.js";
import type { Body, Bytes, Options, RequestOptions, UploadOptions } from "./routes.js";
import { sleep } from "./timing.js";
import { callTool, contentOf, described, type Result, type Tools } from "./tools.js";
import type { Event, Pending, Prompt, Schemas, Turn } from "./types.js";

export type SendOptions = RequestOptions & Omit<Schemas["NewTurn"], "prompt">;

export interface WaitOptions extends RequestOptions {
  /** Go on waiting while the turn waits for a job, instead of returning it. */
  throughJobs?: boolean;
}

type Answer<K extends keyof Schemas["Answer"]> = RequestOptions & Pick<Schemas["Answer"], K>;

const SESSION = "/sessions/{session_id}";
const TURN = `${SESSION}/turns/{turn_id}` as const;
const FILE = `${SESSION}/files/{path}` as const;
type S = typeof SESSION;
type T = typeof TURN;

/** A long poll would keep a function running for as long as the job does. */
const JOB_POLL_MS = 3000;

/** One conversation. `Client.createSession` and `Client.session` give one. */
export class Session {
  readonly #http: Http;
  #tools: Tools;
  /** Results of client tools by call, so that a failure to send one repeats no function. */
  readonly #unsent = new Map<string, Promise<Result>>();

  constructor(
    http: Http,
    readonly id: string,
    tools: Tools = {},
  ) {
    this.#http = http;
    this.#tools = tools;
  }

  /** Sends a prompt, and waits until its turn is final or waiting. */
  async run(prompt: Prompt, options: SendOptions & WaitOptions = {}): Promise<Turn> {
    return this.wait(await this.send(prompt, options), options);
  }

  /** Queues a turn, and returns at once. With `replaces`, it is an edit or a regeneration. */
  send(prompt: Prompt, options: SendOptions = {}): Promise<Turn> {
    const { when_busy, replaces, last_turn, metadata, signal, idempotencyKey } = options;
    const body = { prompt, when_busy, replaces, last_turn, metadata };
    return this.#http.json(`POST ${SESSION}/turns`, this.#at({ body, signal, idempotencyKey }));
  }

  /** Waits until a turn is final or waiting, and runs client tools on the way. */
  async wait(turn: Turn | string, options: WaitOptions = {}): Promise<Turn> {
    for (;;) {
      const found = await this.turn(idOf(turn), {
        wait: LONG_POLL_SECONDS,
        signal: options.signal,
      });
      if (isAtRest(found) && !(await this.#advance(found, options))) return found;
    }
  }

  /**
   * The events of a new prompt's turn, or of an existing turn, until it is final or waiting.
   * Runs client tools on the way. The generator's return value is the turn.
   */
  async *stream(
    what: Prompt | Turn,
    options: SendOptions & WaitOptions & { after?: number } = {},
  ): AsyncGenerator<Event, Turn> {
    const isPrompt = typeof what === "string" || Array.isArray(what);
    let turn = isPrompt ? await this.send(what, options) : what;
    const at = this.#atTurn(turn, { signal: options.signal });
    const follower = new Follower(this.#http, at, options.after ?? turn.events_after);
    for (;;) {
      const rested = yield* follower.events(turn);
      const next = await this.#advance(rested, options);
      if (!next) return rested;
      turn = next;
    }
  }

  /** The whole session's events after an id. With `follow`, it ends only by `signal`. */
  async *events(
    options: RequestOptions & { after?: number; follow?: boolean } = {},
  ): AsyncGenerator<Event, void> {
    const { follow = false, signal } = options;
    const call = this.#at({ signal, limit: 1000, wait: follow ? LONG_POLL_SECONDS : 0 });
    let { after } = options;
    do {
      for await (const event of this.#http.list(`GET ${SESSION}/events`, { ...call, after })) {
        after = event.id;
        yield event;
      }
    } while (follow);
  }

  turn(turnId: string, options?: Options<`GET ${T}`>) {
    return this.#http.json(`GET ${TURN}`, this.#atTurn(turnId, options));
  }

  turns(options?: Options<`GET ${S}/turns`>) {
    const key = options?.idempotency_key;
    const idempotency_key = key && encodeURIComponent(key); // as its header had it
    return this.#http.list(`GET ${SESSION}/turns`, this.#at({ ...options, idempotency_key }));
  }

  /** A turn's prompt as it was posted, with any images and documents. */
  async prompt(turn: Turn | string, options?: RequestOptions): Promise<Prompt> {
    return (await this.#http.json(`GET ${TURN}/prompt`, this.#atTurn(turn, options)))
      .prompt as Prompt;
  }

  /** With `tool_use_id`, only while it waits on that call. Otherwise that is `not_pending`. */
  cancel(turn: Turn | string, options: RequestOptions & Schemas["Cancel"] = {}) {
    const { tool_use_id, signal, idempotencyKey } = options;
    const call = this.#atTurn(turn, { body: { tool_use_id }, signal, idempotencyKey });
    return this.#http.json(`POST ${TURN}/cancel`, call);
  }

  /** Lets the pending call run. A question needs `answers`. */
  allow(turn: Turn, options: Answer<"answers" | "input" | "remember" | "reason" | "by"> = {}) {
    return this.#decide(turn, "allow", options);
  }

  /** Refuses the pending call. The model is told the `reason`. */
  deny(turn: Turn, options: Answer<"reason" | "by"> = {}) {
    return this.#decide(turn, "deny", options);
  }

  /** Takes back one of `info().remembered`, so that its next call needs approval again. */
  forget(tool: string, options?: RequestOptions) {
    return this.#http.send(`DELETE ${SESSION}/remembered/{tool}`, this.#at({ ...options, tool }));
  }

  /**
   * Answers the pending client tool or job with text, content blocks, or anything that is JSON.
   * A job's callback gives its `key`, and may come before the turn waits.
   */
  async sendResult(
    turn: Turn | string,
    result: unknown,
    { is_error, key, signal }: RequestOptions & { is_error?: boolean; key?: string } = {},
  ): Promise<Turn> {
    let call: Pick<Schemas["ToolResult"], "key" | "tool_use_id"> = { key };
    if (key === undefined) {
      const found = pendingOf(typeof turn === "string" ? await this.turn(turn, { signal }) : turn);
      call = found.key ? { key: found.key } : { tool_use_id: found.tool_use_id };
    }
    const body = { ...call, content: contentOf(result), is_error };
    return this.#http.json(`POST ${TURN}/result`, this.#atTurn(turn, { body, signal }));
  }

  /** Rates a turn that has ended. This replaces only the caller's own rating. */
  setFeedback(turn: Turn | string, body: Body<`PUT ${T}/feedback`>, options?: RequestOptions) {
    return this.#http.json(`PUT ${TURN}/feedback`, this.#atTurn(turn, { ...options, body }));
  }

  deleteFeedback(turn: Turn | string, options?: RequestOptions) {
    return this.#http.send(`DELETE ${TURN}/feedback`, this.#atTurn(turn, options));
  }

  info(options?: RequestOptions) {
    return this.#http.json(`GET ${SESSION}`, this.#at(options));
  }

  /** Changes the fields that are given, such as `title`, `metadata` or `shared_with`. */
  update(body: Body<`PATCH ${S}`>, options?: RequestOptions) {
    return this.#http.json(`PATCH ${SESSION}`, this.#at({ ...options, body }));
  }

  /** Replaces the users who may read it and post to it. A removed one's turns are cancelled. */
  setMembers(members: string[], options?: RequestOptions) {
    return this.update({ members }, options);
  }

  /** Replaces the client tools. */
  async setTools(tools: Tools, options?: RequestOptions) {
    const detail = await this.update({ tools: described(tools) }, options);
    this.#tools = tools;
    return detail;
  }

  /** Readies a worker for the next turn. Call it when the user starts to type. */
  warm(options?: RequestOptions) {
    return this.#http.send(`POST ${SESSION}/warm`, this.#at(options));
  }

  /** Returns the conversation and the files to just before a turn. */
  rewind(turn: Turn | string, options: RequestOptions & Pick<Schemas["Rewind"], "last_turn"> = {}) {
    const { last_turn, signal, idempotencyKey } = options;
    const body = { turn_id: idOf(turn), last_turn };
    return this.#http.json(`POST ${SESSION}/rewind`, this.#at({ body, signal, idempotencyKey }));
  }

  /** What `rewind` would do to the files. This changes nothing. */
  previewRewind(turn: Turn | string, options?: RequestOptions) {
    return this.#http.list(`GET ${SESSION}/rewind`, this.#atTurn(turn, options));
  }

  /** A copy: as the session is now, or as it was before or after a turn. */
  async fork(body: Body<`POST ${S}/fork`> = {}, options?: RequestOptions): Promise<Session> {
    const created = await this.#http.json(`POST ${SESSION}/fork`, this.#at({ ...options, body }));
    return new Session(this.#http, created.session_id, this.#tools);
  }

  /** Replaces a text with "[redacted]" in the session and its user's memory, for good. */
  redact(text: string, options?: RequestOptions) {
    return this.#http.json(`POST ${SESSION}/redact`, this.#at({ ...options, body: { text } }));
  }

  /**
   * `purge` removes it for good. So does `deleted`, but only if it is deleted already, and
   * `deleted_at`, but only if that is still the time of its deletion.
   */
  delete(options?: Options<`DELETE ${S}`>) {
    return this.#http.send(`DELETE ${SESSION}`, this.#at(options));
  }

  /** Brings the session back after `delete`. */
  restore(options?: RequestOptions) {
    return this.#http.json(`POST ${SESSION}/restore`, this.#at(options));
  }

  messages(options?: Options<`GET ${S}/messages`>) {
    return this.#http.list(`GET ${SESSION}/messages`, this.#at(options));
  }

  /** One turn's messages, with whole tool results. */
  turnMessages(turn: Turn | string, options?: RequestOptions) {
    return this.#http.list(`GET ${TURN}/messages`, this.#atTurn(turn, options));
  }

  /** The history that came with a fork or an import, as prompts and their events. */
  inherited(options?: RequestOptions) {
    return this.#http.list(`GET ${SESSION}/inherited`, this.#at(options));
  }

  subagents(options?: RequestOptions) {
    return this.#http.list(`GET ${SESSION}/subagents`, this.#at(options));
  }

  subagentMessages(agent_id: string, options?: RequestOptions) {
    const call = this.#at({ ...options, agent_id });
    return this.#http.list(`GET ${SESSION}/subagents/{agent_id}/messages`, call);
  }

  /** The raw entries, for export. */
  transcript(options?: Options<`GET ${S}/transcript`>) {
    return this.#http.list(`GET ${SESSION}/transcript`, this.#at(options));
  }

  files(options?: Options<`GET ${S}/files`>) {
    return this.#http.list(`GET ${SESSION}/files`, this.#at(options));
  }

  /** With `sha256`, the content that a call left, even if a later turn has replaced it. */
  getFile(path: string, options?: Options<`GET ${typeof FILE}`>) {
    return this.#http.download(`GET ${FILE}`, this.#at({ ...options, path }));
  }

  putFile(path: string, content: Bytes, options?: Options<`PUT ${typeof FILE}`> & UploadOptions) {
    return this.#http.upload(`PUT ${FILE}`, content, this.#at({ ...options, path }));
  }

  deleteFile(path: string, options?: RequestOptions) {
    return this.#http.send(`DELETE ${FILE}`, this.#at({ ...options, path }));
  }

  /** The workspace, or a directory of it, as a zip. */
  getArchive(options?: Options<`GET ${S}/archive`>) {
    return this.#http.download(`GET ${SESSION}/archive`, this.#at(options));
  }

  /** A zip of the long tool output, plans and tasks that are kept beside the transcript. */
  spilled(options?: RequestOptions) {
    return this.#http.download(`GET ${SESSION}/spilled`, this.#at(options));
  }

  /** Unpacks a zip or a tar into the workspace, whole or not at all. */
  putArchive(content: Bytes, options?: Options<`PUT ${S}/archive`> & UploadOptions) {
    return this.#http.upload(`PUT ${SESSION}/archive`, content, this.#at(options));
  }

  /** What a turn did to the files. */
  changes(turn: Turn | string, options?: RequestOptions & { path?: string }) {
    return this.#http.list(`GET ${TURN}/changes`, this.#atTurn(turn, options));
  }

  /**
   * The same, as a diff that `git apply` takes. A file past its 32 MiB is named at the start, on a
   * line `Not shown (too large): path`.
   */
  patch(turn: Turn | string, options?: RequestOptions & { path?: string }) {
    const call = this.#atTurn(turn, { ...options, format: "patch" as const });
    return this.#http.download(`GET ${TURN}/changes`, call);
  }

  #at<O extends object>(options?: O) {
    return { ...(options as O), session_id: this.id };
  }

  #atTurn<O extends object>(turn: Turn | string, options?: O) {
    return { ...this.#at(options), turn_id: idOf(turn) };
  }

  async #decide(turn: Turn, decision: "allow" | "deny", options: Answer<never>) {
    const { signal, idempotencyKey, ...answer } = options;
    const body = { ...answer, decision, tool_use_id: pendingOf(turn).tool_use_id };
    const call = this.#atTurn(turn, { body, signal, idempotencyKey });
    return this.#http.json(`POST ${TURN}/approval`, call);
  }

  /** Gets a turn past its wait, and returns it. Returns undefined if that is up to the caller. */
  async #advance(turn: Turn, { signal, throughJobs }: WaitOptions): Promise<Turn | undefined> {
    const call = turn.pending;
    if (call?.kind === "job" && throughJobs) {
      while (turn.pending?.tool_use_id === call.tool_use_id) {
        await sleep(JOB_POLL_MS, signal);
        turn = await this.turn(turn.turn_id, { signal });
      }
      return turn;
    }
    if (call?.kind !== "client_tool") return undefined;
    const { locks } = (globalThis as { navigator?: Partial<Navigator> }).navigator ?? {};
    if (!locks) return this.#runTool(turn, call, signal);
    // Each of a browser's tabs may have got here.
    return locks.request(`baton ${call.tool_use_id}`, { signal }, async () => {
      const now = await this.turn(turn.turn_id, { signal });
      return now.pending?.tool_use_id === call.tool_use_id ? this.#runTool(now, call, signal) : now;
    });
  }

  async #runTool(turn: Turn, call: Pending, signal?: AbortSignal): Promise<Turn | undefined> {
    const running = this.#unsent.get(call.tool_use_id) ?? callTool(this.#tools, call, signal);
    if (!running) return undefined;
    this.#unsent.set(call.tool_use_id, running);
    const next = await this.#deliver(turn, await running, signal);
    this.#unsent.delete(call.tool_use_id);
    return next;
  }

  async #deliver(turn: Turn, { content, is_error }: Result, signal?: AbortSignal): Promise<Turn> {
    try {
      return await this.sendResult(turn, content, { is_error, signal }).catch((error: unknown) => {
        if (!(error instanceof ApiError && [400, 413, 422].includes(error.status))) throw error;
        const refusal = `The tool ran, but its result was refused: ${error.message}`;
        return this.sendResult(turn, refusal, { is_error: true, signal });
      });
    } catch (error) {
      // It was cancelled, timed out or answered by someone else while the function ran.
      if (!hasCode(error, "not_pending", "already_decided")) throw error;
      return this.turn(turn.turn_id, { signal });
    }
  }
}

function idOf(turn: Turn | string): string {
  return typeof turn === "string" ? turn : turn.turn_id;
}

function pendingOf(turn: Turn): Pending {
  if (turn.pending) return turn.pending;
  throw new BatonError(`Turn ${turn.turn_id} is ${turn.status}, not waiting for an answer.`);
}
