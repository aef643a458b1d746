// Where a prompt is written. Above it is the message that is being sent.

import { InputError } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import {
  button,
  copyButton,
  dropTarget,
  filePicker,
  iconButton,
  notice,
  select,
} from "../lib/widgets.js";
import { UNCONFIRMED } from "./outbox.js";
import { bubble } from "./reply.js";

const WHEN_BUSY = { steer: "Steer this turn", queue: "Queue for later", interrupt: "Interrupt" };
const PLACEHOLDERS = {
  steer: "Add to what the agent is doing…",
  queue: "Write the next message…",
  interrupt: "Stop this turn, and say instead…",
};

export class Composer {
  #whenBusy = null;

  /**
   * `describe(whenBusy)` gives a new message's request, and `send` sends the one in the outbox.
   * `settle` looks whether that has arrived. `typing` is called at each keystroke.
   */
  constructor(outbox, { describe, send, settle, typing }) {
    Object.assign(this, { outbox, draft: outbox.draft, describe, send, settle, typing });
  }

  /** While a turn is unfinished, `offered` says which of `WHEN_BUSY` are. */
  view({ stop, ...offered } = {}) {
    const { draft, outbox } = this;
    // A turn that runs would not see new files.
    const isOffered = ([name]) => offered[name] && !(name === "steer" && draft.files.length);
    const choices = () => Object.fromEntries(Object.entries(WHEN_BUSY).filter(isOffered));
    const whenBusy = () =>
      this.#whenBusy in choices() ? this.#whenBusy : Object.keys(choices())[0];
    const attach = (files) => draft.attach(files);
    // This reads the draft when it is called: Enter can follow a paste before the next frame.
    const onsubmit = () => !draft.isEmpty && !outbox.isSending && this.#submit(whenBusy());
    const textarea = {
      "aria-label": "Message",
      placeholder: PLACEHOLDERS[whenBusy()] ?? "Message the agent…",
      rows: 1,
      dir: "auto",
      value: draft.text,
      oninput: (event) => {
        draft.setText(event.target.value);
        return this.typing?.();
      },
      onpaste: ({ clipboardData: data }) => data.types.includes("text/plain") || attach(data.files),
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
        event.preventDefault();
        const { form } = event.target;
        form.requestSubmit(form.querySelector(".send"));
      },
    };
    const onchange = (event) => (this.#whenBusy = event.target.value);
    const send = { "aria-label": "Send", title: "Send", disabled: draft.isEmpty };
    const trouble = outbox.error ?? (outbox.key && !outbox.isSending && UNCONFIRMED);
    return h(
      "form.composer",
      { onsubmit, ...dropTarget(attach) },
      outbox.key && this.#outgoing(),
      h("div", { role: "alert" }, trouble && notice(outbox.key ? "warn" : "bad", trouble)),
      h(
        "ul.attached",
        draft.files.map((file) => this.#attached(file)),
      ),
      h("textarea", textarea),
      h(
        "div.composer-bar",
        filePicker((open) => iconButton("attach", "Attach files", open), attach),
        whenBusy() &&
          select({ "aria-label": "While a turn runs", onchange, value: whenBusy() }, choices()),
        stop && iconButton("stop", "Stop", stop, { class: "stop" }),
        h("button.icon-button.send", send, icon("send")),
      ),
    );
  }

  #attached(file) {
    const remove = () => void this.draft.detach([file]);
    const label = [h("bdi", file.name), h("span.hint", size(file.size))];
    return h("li", icon("file"), label, iconButton("close", `Remove ${file.name}`, remove));
  }

  #outgoing() {
    const { outbox } = this;
    const { text, files } = outbox.message;
    const again = async () => {
      await outbox.restored;
      // A refusal of this try would say nothing about the last one.
      await this.settle?.();
      if (outbox.key) await this.send();
    };
    return h(
      "div.outgoing",
      { role: "group", "aria-label": "Being sent", "aria-busy": outbox.isSending && "true" },
      h(
        "div.scroll",
        { tabindex: 0 },
        bubble([text, ...files.map((it) => it.name)].join("\n").trim()),
      ),
      h(
        "div.turn-foot",
        outbox.isSending
          ? h("span.hint", "Sending…")
          : [
              copyButton("Copy the message", text),
              button("Discard", () => outbox.clear(), { class: "quiet small" }),
              button("Send again", again, { class: "small" }),
            ],
      ),
    );
  }

  async #submit(whenBusy) {
    const { outbox } = this;
    await outbox.restored;
    try {
      outbox.take(() => this.describe(whenBusy));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      outbox.error = `Not sent. ${error.message}`;
      return;
    }
    await this.send();
    if (!outbox.error) this.#whenBusy = null;
  }
}
