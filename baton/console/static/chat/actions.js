// What a person can do to a conversation.

import { withoutEmpty } from "../lib/api.js";
import { ask, parseObject } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { plural, quoted, titleOf, visible } from "../lib/format.js";
import { applyEdits } from "../lib/json.js";
import { forgetForms, keep, kept } from "../lib/kept.js";
import { firstItems } from "../lib/loading.js";
import { go } from "../lib/router.js";
import { toast } from "../lib/toasts.js";
import { field } from "../lib/widgets.js";
import { draftOf, wordsOf } from "./attachments.js";
import { rewindPreview } from "./changes.js";
import { Composer } from "./composer.js";
import { isFinal, numberOf } from "./conversation.js";
import { outboxNamed } from "./outbox.js";
import { rightsIn } from "./rights.js";

const MOST_FILES_NAMED = 1000;
const WARM_EVERY_MS = 60_000;

const label = (name, initial) => h("input", { name, initial, maxlength: 500, autocomplete: "off" });

export class Actions {
  #warmedAt = -Infinity;

  constructor(tenant, conversation, follower, scroller) {
    Object.assign(this, { tenant, conversation, follower, scroller, api: tenant.api });
    this.path = conversation.path;
    this.outbox = outboxNamed(conversation.id);
    this.outbox.onTurn = (turn) => {
      scroller.toEnd();
      if (isFinal(turn)) conversation.changed(); // its events will be no news
      return this.showTurn(turn);
    };
    this.composer = new Composer(this.outbox, {
      describe: (when_busy) => {
        const seen = when_busy === "interrupt" && { last_turn: conversation.lastTurn };
        return { body: { ...withoutEmpty({ when_busy }), ...seen } };
      },
      send: () => this.outbox.post(this.api),
      settle: () => this.outbox.settle(this.api),
      typing: () => this.#warm(),
    });
  }

  /** Until the conversation has been read, all is offered. */
  get rights() {
    return rightsIn(this.conversation.session ?? {}, this.tenant);
  }

  /** For the composer: what this person can do about the unfinished turns, if there are any. */
  get busy() {
    const { session, turns, current } = this.conversation;
    if (!current) return {};
    const { decides } = this.rights;
    // A turn that waits has no model to steer. Among members, one hears only its own poster.
    const hears = !session.members || (current.posted_by ?? null) === (this.tenant.user ?? null);
    return {
      steer: hears && current.status !== "waiting",
      queue: true,
      interrupt: turns.every((turn) => isFinal(turn) || decides(turn)),
      stop: decides(current) && (() => this.stop()),
    };
  }

  /** Finishes a send or a rewind whose reply was lost. */
  settle() {
    return Promise.all([this.outbox.settle(this.api), this.#bringBackPrompt()]);
  }

  /** Show a turn as it is now. If that fails, the follower gets to it. */
  async showTurn(turn) {
    await this.conversation.readTurn(turn.turn_id).catch(() => {});
    this.follower.wake();
  }

  /** Has a worker made ready while the user types. If that fails, the turn only starts slower. */
  async #warm() {
    const { session, current } = this.conversation;
    if (!session || current || Date.now() - this.#warmedAt < WARM_EVERY_MS) return;
    this.#warmedAt = Date.now();
    await this.api.post(`${this.path}/warm`).catch(() => {});
  }

  async cancel(turn) {
    await this.showTurn(await this.api.post(`${this.path}/turns/${turn.turn_id}/cancel`));
  }

  /**
   * The messages behind the current turn are withdrawn first, or the next would start at once.
   * A member leaves those of other members.
   */
  async stop() {
    const unfinished = this.conversation.turns.filter((turn) => !isFinal(turn));
    const [current, ...behind] = unfinished.filter(this.rights.decides);
    // One that the current turn has taken in can be withdrawn only once that turn is stopping.
    const joined = [];
    for (const turn of behind.toReversed()) {
      await this.cancel(turn).catch((error) => {
        if (error.code !== "turn_joined") throw error;
        joined.push(turn);
      });
    }
    for (const turn of current ? [current, ...joined] : []) await this.cancel(turn);
    if (behind.length) toast(`Stopped, along with ${plural(behind.length, "later message")}.`);
  }

  rename() {
    const { title, tag, metadata, session_id, key } = this.conversation.session;
    const initial = JSON.stringify(metadata, null, 2);
    ask({
      title: "Rename and tag",
      fields: () => [
        field("Title", label("title", title)),
        field("Tag", label("tag", tag)),
        field("Metadata", h("textarea.mono", { name: "metadata", initial, rows: 4 })),
        h("p.hint", "Session ", h("code", session_id)),
        key && h("p.hint", "Key ", h("code", visible(key))),
      ],
      confirm: "Save",
      action: async (_values, { edited }) => {
        const changes = {};
        if ("title" in edited) changes.title = edited.title.trim() || null;
        if ("tag" in edited) changes.tag = edited.tag.trim() || null;
        if ("metadata" in edited) {
          const typed = parseObject(edited.metadata, "Metadata");
          changes.metadata = applyEdits((await this.api.get(this.path)).metadata, metadata, typed);
        }
        await this.update(changes);
      },
    });
  }

  async update(changes) {
    await this.conversation.readSession(await this.api.patch(this.path, changes));
    this.tenant.refresh();
  }

  /** Forks all of the conversation, or what came on one `side` of a turn: "before" or "after". */
  fork(turn, side) {
    const suggested = `${titleOf(this.conversation.session).slice(0, 80)} (fork)`;
    ask({
      title: turn ? `Fork from ${side} turn ${numberOf(turn.turn_id)}` : "Fork this conversation",
      text: "The fork gets a copy of the history and the files. This conversation stays as it is.",
      fields: () => field("Title", label("title", suggested)),
      confirm: "Fork",
      action: async ({ title }) => {
        const body = withoutEmpty({ title: title.trim(), [`${side}_turn`]: turn?.turn_id });
        const { session_id: id } = await this.api.post(`${this.path}/fork`, body);
        this.tenant.refresh();
        go(`/sessions/${id}`);
      },
    });
  }

  async rewind(turn) {
    const { api, conversation } = this;
    const { turn_id } = turn;
    const last_turn = conversation.lastTurn;
    const path = `${this.path}/rewind`;
    const changes = await firstItems(api, path, { turn_id }, MOST_FILES_NAMED, conversation.signal);
    ask({
      title: `Rewind to before turn ${numberOf(turn_id)}?`,
      text:
        "The conversation and its files go back to how they were. Uploads since the last turn" +
        " stay, and so does what tools did elsewhere and what the turns cost.",
      fields: () => rewindPreview(changes),
      confirm: "Rewind",
      danger: true,
      action: async () => {
        keep(path, turn_id);
        await api.post(path, { turn_id, last_turn }).catch((error) => {
          if (error.isRefusal) keep(path, null);
          throw error;
        });
        this.follower.wake();
        // If this fails, `settle` gets to it.
        await this.#bringBackPrompt({ ...turn, rewound: true }).catch(() => {});
      },
    });
  }

  /** Once the turn that this tab asked to rewind is rewound, its prompt fills an empty box. */
  async #bringBackPrompt(known) {
    const { api, conversation, outbox } = this;
    const path = `${this.path}/rewind`;
    const turn_id = kept(path);
    if (!turn_id) return;
    const turn =
      known ?? conversation.turn(turn_id) ?? (await api.get(`${this.path}/turns/${turn_id}`));
    if (!turn.rewound) return;
    const [prompt] = await Promise.all([conversation.readPrompt(turn), outbox.restored]);
    if (kept(path) !== turn_id) return;
    keep(path, null);
    const origin = { turn_id, words: wordsOf(prompt) };
    if (outbox.draft.isEmpty) outbox.draft.set({ ...draftOf(prompt), origin });
  }

  delete() {
    const { daysKept } = this.tenant;
    const fate = daysKept
      ? `can be restored for ${plural(daysKept, "day")}`
      : "are removed for good";
    ask({
      title: `Delete ${quoted(titleOf(this.conversation.session))}?`,
      text: `The conversation's history and files ${fate}. A running turn is stopped.`,
      confirm: "Delete",
      danger: true,
      action: async () => {
        await this.api.delete(this.path);
        for (const draft of this.outbox.drafts) draft.set({});
        forgetForms(this.conversation.id);
        this.tenant.refresh();
        toast("Deleted.");
        go("/");
      },
    });
  }
}
