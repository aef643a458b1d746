// Where a prompt is written. It outlives a reload, and stays until the API has taken it.

import { ApiError } from "../lib/api.js";
import { InputError } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { dropTarget, filePicker, iconButton, notice, select, spinner } from "../lib/widgets.js";
import { sortFiles } from "./attachments.js";

const WHEN_BUSY = { queue: "Queue for later", interrupt: "Interrupt" };
const WHEN_STEERABLE = { steer: "Steer this turn", ...WHEN_BUSY };
const PLACEHOLDERS = {
  steer: "Add to what the agent is doing…",
  queue: "Write the next message…",
  interrupt: "Stop this turn, and say instead…",
};
const KEPT_CHARACTERS = 100_000;

export class Composer {
  #files = [];
  #whenBusy = null;
  #sending = false;
  #error = null;
  // The same until the draft changes, so that a second try after a timeout is the same turn.
  #key = crypto.randomUUID();

  /** `send` gets `{text, files, whenBusy, key}`, with the files as `sortFiles` sorts them. */
  constructor(name, send) {
    Object.assign(this, { name: `draft ${name}`, send });
    this.text = sessionStorage.getItem(this.name) ?? "";
  }

  write(text) {
    this.text = text;
    this.changed();
    if (text && text.length < KEPT_CHARACTERS) sessionStorage.setItem(this.name, text);
    else sessionStorage.removeItem(this.name);
  }

  changed() {
    this.#key = crypto.randomUUID();
  }

  /** `stop` is given while a turn is unfinished. */
  view({ stop, waiting } = {}) {
    // A turn that waits has no model to steer, and one that runs would not see new files.
    const choices = () => (waiting || this.#files.length ? WHEN_BUSY : WHEN_STEERABLE);
    const whenBusy = () =>
      stop && (this.#whenBusy in choices() ? this.#whenBusy : Object.keys(choices())[0]);
    const attach = (files) => this.#setFiles([...this.#files, ...files]);
    // These read the draft when they are called: Enter can follow a paste before the next frame.
    const ready = () => Boolean(this.text.trim() || this.#files.length);
    const submit = () => ready() && this.#submit(whenBusy());
    const textarea = {
      "aria-label": "Message",
      placeholder: PLACEHOLDERS[whenBusy()] ?? "Message the agent…",
      rows: 1,
      dir: "auto",
      value: this.text,
      oninput: (event) => this.write(event.target.value),
      onpaste: ({ clipboardData: data }) => data.types.includes("text/plain") || attach(data.files),
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.shiftKey || event.isComposing) return undefined;
        event.preventDefault();
        return submit();
      },
    };
    const onchange = (event) => (this.#whenBusy = event.target.value);
    const send = { "aria-label": "Send", title: "Send", disabled: !ready() };
    return h(
      "form.composer",
      { onsubmit: submit, ...dropTarget(attach) },
      h("div", { role: "alert" }, this.#error && notice("bad", this.#error)),
      h(
        "ul.attached",
        this.#files.map((file) => this.#attached(file)),
      ),
      h("textarea", textarea),
      h(
        "div.composer-bar",
        filePicker((open) => iconButton("attach", "Attach files", open), attach),
        stop &&
          select({ "aria-label": "While a turn runs", onchange, value: whenBusy() }, choices()),
        stop && iconButton("stop", "Stop", stop, { class: "stop" }),
        h("button.icon-button.send", send, this.#sending ? spinner() : icon("send")),
      ),
    );
  }

  #attached(file) {
    const remove = () => this.#setFiles(this.#files.filter((each) => each !== file));
    const label = [h("bdi", file.name), h("span.hint", size(file.size))];
    return h("li", icon("file"), label, iconButton("close", `Remove ${file.name}`, remove));
  }

  #setFiles(files) {
    this.#files = files;
    this.changed();
  }

  async #submit(whenBusy) {
    if (this.#sending) return;
    const { text } = this;
    const files = this.#files;
    this.#sending = true;
    this.#error = null;
    try {
      await this.send({ text, files: sortFiles(files), whenBusy, key: this.#key });
      this.#whenBusy = null;
      // The user may have gone on typing meanwhile.
      this.write(this.text.startsWith(text) ? this.text.slice(text.length) : this.text);
      this.#setFiles(this.#files.filter((file) => !files.includes(file)));
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof InputError)) throw error;
      this.#error = `Not sent. ${error.message}`;
    } finally {
      this.#sending = false;
    }
  }
}
