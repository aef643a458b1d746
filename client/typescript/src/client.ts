import { type ClientOptions, Http, MAX_BODY_BYTES } from "./http.js";
import type { Body, Bytes, Options, RequestOptions, UploadOptions } from "./routes.js";
import { Session } from "./session.js";
import { described, type Tools } from "./tools.js";
import type { Schemas } from "./types.js";

export type NewSession = Omit<Schemas["NewSession"], "prompt" | "tools"> & { tools?: Tools };

/** A Baton deployment, as one caller sees it. Lists are async iterables that fetch page by page. */
export class Client {
  /** Calls any route by its name, such as `http.json("GET /budget", {})`. */
  readonly http: Http;

  constructor(options: ClientOptions) {
    this.http = new Http(options);
  }

  /** If you have a session with that `key`, you get it as it is. Operators can give `members`. */
  async createSession({ tools, ...fields }: NewSession = {}, options?: RequestOptions) {
    const body = { ...fields, tools: tools && described(tools) };
    const { session_id } = await this.http.json("POST /sessions", { ...options, body });
    return this.session(session_id, { tools });
  }

  /** A handle on a session that exists, which runs these of its tools. This makes no request. */
  session(id: string, { tools }: { tools?: Tools } = {}): Session {
    return new Session(this.http, id, tools);
  }

  /** The most recently active first. */
  sessions(options: Options<"GET /sessions"> = {}) {
    return this.http.list("GET /sessions", options);
  }

  /** Stores a Claude Code transcript. Use the reply's `session_id`, which may be a new one. */
  importSession(source: Schemas["Import"], options?: RequestOptions) {
    const post = (body: Body<"POST /sessions/import">) =>
      this.http.json("POST /sessions/import", { ...options, body });
    const content = new Blob([JSON.stringify(source)]);
    if (content.size <= MAX_BODY_BYTES) return post(source);
    return this.http.byUpload(content, (upload_id) => post({ upload_id }), options?.signal);
  }

  /** Who the API takes this caller to be. */
  me(options: RequestOptions = {}) {
    return this.http.json("GET /me", options);
  }

  /** The first is the default. */
  agents(options: RequestOptions = {}) {
    return this.http.list("GET /agents", options);
  }

  /** The turns of every session that are waiting. */
  waiting(options: Options<"GET /waiting"> = {}) {
    return this.http.list("GET /waiting", options);
  }

  /** Every row of the report, and its total. */
  async usage(options: Options<"GET /usage"> = {}) {
    let page = await this.http.json("GET /usage", options);
    const { items } = page;
    while (page.cursor) {
      page = await this.http.json("GET /usage", { ...options, cursor: page.cursor });
      items.push(...page.items);
    }
    return { items, total: page.total };
  }

  /** The turns that have been rated. */
  feedback(options: Options<"GET /feedback"> = {}) {
    return this.http.list("GET /feedback", options);
  }

  /** The turns that failed. */
  failures(options: Options<"GET /failures"> = {}) {
    return this.http.list("GET /failures", options);
  }

  /** Who did what, newest first. For operators. The session may have been purged. */
  audit(options: Options<"GET /audit"> = {}) {
    return this.http.list("GET /audit", options);
  }

  budget(options: RequestOptions = {}) {
    return this.http.json("GET /budget", options);
  }

  setBudget(body: Body<"PUT /budget">, options?: RequestOptions) {
    return this.http.json("PUT /budget", { ...options, body });
  }

  /** Goes back to the deployment's default. */
  deleteBudget(options: RequestOptions = {}) {
    return this.http.send("DELETE /budget", options);
  }

  secrets(options: Options<"GET /secrets"> = {}) {
    return this.http.list("GET /secrets", options);
  }

  putSecret(name: string, value: string, options?: Options<"PUT /secrets/{name}">) {
    return this.http.send("PUT /secrets/{name}", { ...options, name, body: { value } });
  }

  deleteSecret(name: string, options?: Options<"DELETE /secrets/{name}">) {
    return this.http.send("DELETE /secrets/{name}", { ...options, name });
  }

  /** The definition's connections, each with its state for one user. */
  connections(options: Options<"GET /connections"> = {}) {
    return this.http.list("GET /connections", options);
  }

  putConnection(
    name: string,
    body: Schemas["NewConnection"],
    options?: Options<"PUT /connections/{name}">,
  ) {
    return this.http.send("PUT /connections/{name}", { ...options, name, body });
  }

  deleteConnection(name: string, options?: Options<"DELETE /connections/{name}">) {
    return this.http.send("DELETE /connections/{name}", { ...options, name });
  }

  /** The files that an agent keeps about a user, or about the tenant. */
  memory(options: Options<"GET /memory"> = {}) {
    return this.http.list("GET /memory", options);
  }

  getMemory(path: string, options?: Options<"GET /memory/{path}">) {
    return this.http.download("GET /memory/{path}", { ...options, path });
  }

  putMemory(path: string, content: Bytes, options?: Options<"PUT /memory/{path}"> & UploadOptions) {
    return this.http.upload("PUT /memory/{path}", content, { ...options, path });
  }

  deleteMemory(path: string, options?: Options<"DELETE /memory/{path}">) {
    return this.http.send("DELETE /memory/{path}", { ...options, path });
  }

  createSchedule(body: Body<"POST /schedules">, options?: RequestOptions) {
    return this.http.json("POST /schedules", { ...options, body });
  }

  schedules(options: Options<"GET /schedules"> = {}) {
    return this.http.list("GET /schedules", options);
  }

  schedule(schedule_id: string, options?: RequestOptions) {
    return this.http.json("GET /schedules/{schedule_id}", { ...options, schedule_id });
  }

  /** Pauses or resumes it. */
  updateSchedule(schedule_id: string, body: Schemas["Pause"], options?: RequestOptions) {
    return this.http.json("PATCH /schedules/{schedule_id}", { ...options, schedule_id, body });
  }

  /** Starts a turn now, besides those at the schedule's own times. */
  runSchedule(schedule_id: string, options?: RequestOptions) {
    return this.http.json("POST /schedules/{schedule_id}/run", { ...options, schedule_id });
  }

  deleteSchedule(schedule_id: string, options?: RequestOptions) {
    return this.http.send("DELETE /schedules/{schedule_id}", { ...options, schedule_id });
  }

  /** Removes all of one user's data, or of the tenant's, for good. See `kept_sessions`. */
  erase(body: Body<"POST /erase">, options?: RequestOptions) {
    return this.http.json("POST /erase", { ...options, body });
  }
}
