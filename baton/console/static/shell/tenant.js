// What every page shares about the tenant that is being looked at.

import { Api, credentials } from "../lib/api.js";
import { every, Listing, Resource } from "../lib/loading.js";

const REFRESH_MS = 10_000;
const SEARCHED = 200;

export class Tenant {
  #sessions = null;

  constructor(name, signal) {
    this.signal = signal;
    this.api = new Api(name);
    this.about = new Resource(signal, () => this.api.about());
    this.agents = new Listing(signal, this.api, "/agents", {}, 1000);
    this.waiting = new Listing(signal, this.api, "/waiting");
    every(REFRESH_MS, signal, () => this.refresh());
  }

  /** With a bearer token, the token says who the tenant and the user are. */
  get fromToken() {
    return Boolean(credentials.bearer || this.about.value?.bearer);
  }

  get name() {
    return this.api.tenant ?? this.about.value?.tenant ?? "default";
  }

  /** The name under which decisions are recorded. */
  get operator() {
    return this.fromToken ? null : this.about.value?.operator;
  }

  get agentNames() {
    return this.agents.value?.items.map((agent) => agent.name) ?? [];
  }

  /** Those of the conversations in the sidebar, to suggest. */
  get users() {
    const sessions = this.#sessions?.listing.value?.items ?? [];
    return [...new Set(sessions.map((session) => session.user).filter(Boolean))];
  }

  /** The API has no search by text, so a search reads further back than a plain list. */
  sessions(filters, searching) {
    const key = JSON.stringify(filters);
    if (this.#sessions?.key !== key) {
      this.#sessions?.controller.abort();
      const controller = new AbortController();
      const signal = AbortSignal.any([this.signal, controller.signal]);
      const listing = new Listing(signal, this.api, "/sessions", filters, 30);
      this.#sessions = { key, controller, listing };
    }
    const { listing } = this.#sessions;
    if (searching && listing.wanted < SEARCHED) {
      listing.wanted = SEARCHED;
      listing.load();
    }
    return listing;
  }

  refresh() {
    return Promise.all([this.waiting.load(), this.#sessions?.listing.load()]);
  }
}
