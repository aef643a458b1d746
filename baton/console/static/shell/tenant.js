// What every page shares about the tenant that is being looked at, and about who is looking.

import { Api, credentials } from "../lib/api.js";
import { cacheOfOne, every, Listing, Resource } from "../lib/loading.js";

const REFRESH_MS = 10_000;
/** The API has no search by text, so a search reads this many sessions, and more on request. */
export const SEARCHED = 200;

export class Tenant {
  #sessions = null;
  #sessionsFor;

  /** `user` is whom to act as, if anyone. */
  constructor(name, user, signal) {
    this.api = new Api(name, user);
    this.about = new Resource(signal, () => this.api.about());
    this.me = new Resource(signal, () => this.api.get("/me", {}, signal));
    this.agents = new Resource(signal, () => this.api.get("/agents", {}, signal));
    this.waiting = new Listing(signal, this.api, "/waiting");
    this.#sessionsFor = cacheOfOne(signal);
    every(REFRESH_MS, signal, () => this.refresh());
  }

  get #hasToken() {
    return Boolean(credentials.bearer || this.about.value?.bearer);
  }

  /** Whether the caller may name any tenant and user. A token names its own, unless it is staff's. */
  get canSwitch() {
    return Boolean(!this.#hasToken || this.me.value?.staff || this.api.user);
  }

  get name() {
    return this.api.tenant ?? this.me.value?.tenant ?? this.about.value?.tenant ?? "default";
  }

  get user() {
    return this.api.user ?? this.me.value?.user;
  }

  get isOperator() {
    return this.me.value?.operator ?? !this.api.user;
  }

  /** The name under which decisions are recorded, unless the API knows who the caller is. */
  get approver() {
    return this.#hasToken || this.user ? null : this.about.value?.operator;
  }

  /** For how many days a deleted conversation can be restored. */
  get daysKept() {
    return this.me.value?.deleted_session_days ?? 0;
  }

  get agentNames() {
    return this.agents.value?.items.map((agent) => agent.name) ?? [];
  }

  /** Those of the conversations in the sidebar, to suggest. */
  get users() {
    const sessions = this.#sessions?.value?.items ?? [];
    return [...new Set(sessions.map((session) => session.user).filter(Boolean))];
  }

  sessions(filters, searching) {
    const make = (signal) => new Listing(signal, this.api, "/sessions", filters, 30);
    const listing = (this.#sessions = this.#sessionsFor(JSON.stringify(filters), make));
    if (searching && listing.wanted < SEARCHED) {
      listing.wanted = SEARCHED;
      listing.load();
    }
    return listing;
  }

  refresh() {
    return Promise.all([this.waiting.load(), this.#sessions?.load()]);
  }
}
