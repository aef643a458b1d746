// A workspace or a memory: its files, with upload, download and a look inside.

import { ask } from "../lib/dialog.js";
import { h, redraw } from "../lib/dom.js";
import { plural, size, visible } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { Listing, Resource } from "../lib/loading.js";
import { decodePath, encodePath } from "../lib/router.js";
import { toast } from "../lib/toasts.js";
import * as ui from "../lib/widgets.js";
import { previewOf } from "./preview.js";

export class FileBrowser {
  #preview = null;
  #uploading = null;

  /** `link(file)` is the address of a file's preview, or with "" of the list. */
  constructor(api, signal, { path, query = {}, link, advice }) {
    Object.assign(this, { api, signal, path, query, link, advice });
    this.listing = new Listing(signal, api, path, query, 200);
  }

  refresh() {
    return Promise.all([this.listing.load(), this.#preview?.content.load()]);
  }

  /** Files are named as in an address: percent-encoded. */
  view(file) {
    if (file) return this.#opened(file);
    this.#preview = null;
    const upload = (files) => this.#upload(files);
    const trigger = (open) => ui.button([icon("upload"), "Upload"], open);
    const { items, cursor } = this.listing.value ?? {};
    const total = items?.length > 0 && `${plural(items.length, "file")}${cursor ? " so far" : ""}`;
    const list = () => [
      h(
        "ul.file-list",
        items.map((each) => this.#row(each)),
      ),
      !items.length && ui.empty("folder", "No files yet", this.advice),
      ui.moreButton(this.listing, "Show more files"),
    ];
    return h(
      "div.files",
      { key: "list", ...ui.dropTarget(upload) },
      h(
        "div.toolbar",
        h("p.muted", { role: "status" }, this.#uploading ? [ui.spinner(), this.#uploading] : total),
        ui.filePicker(trigger, upload),
      ),
      ui.loaded(this.listing, list),
    );
  }

  #row({ path, size: bytes, modified_at }) {
    const [file, name] = [encodePath(path), visible(path)];
    const facts = h("span.hint", size(bytes), " · ", ui.time(modified_at));
    return h(
      "li",
      { key: path },
      h("a.row", { href: this.link(file) }, icon("file"), h("bdi.title", name), facts),
      ui.iconButton("download", `Download ${name}`, () => this.#download(file)),
    );
  }

  #opened(file) {
    const name = visible(decodePath(file));
    if (this.#preview?.file !== file) {
      const get = (signal) =>
        this.api.send("GET", this.#pathOf(file), { query: this.query, signal });
      const content = new Resource(this.signal, async (signal) =>
        previewOf(name, await get(signal)),
      );
      this.#preview = { file, content };
    }
    return h(
      "div.files",
      { key: file },
      h(
        "div.toolbar",
        ui.iconLink("back", "All files", this.link(""), { created: (node) => node.focus() }),
        h("p.file-name", h("bdi", name)),
        ui.iconButton("download", "Download", () => this.#download(file)),
        ui.iconButton("trash", "Delete the file", () => this.#delete(file, name)),
      ),
      h(
        "div.preview",
        ui.loaded(this.#preview.content, (view) => view),
      ),
    );
  }

  #pathOf(file) {
    return `${this.path}/${file}`;
  }

  async #upload(files) {
    try {
      for (const file of files) {
        this.#uploading = ` Uploading ${file.name}…`;
        redraw();
        await this.api.call("PUT", this.#pathOf(encodePath(file.name)), {
          query: this.query,
          body: file,
        });
      }
      toast(`Uploaded ${plural(files.length, "file")}.`);
    } finally {
      this.#uploading = null;
      await this.listing.load();
    }
  }

  async #download(file) {
    const bytes = await this.api.bytes(this.#pathOf(file), this.query);
    // With any other type, the address could be opened as a page of the console's own.
    const url = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    const download = decodePath(file.split("/").at(-1));
    Object.assign(document.createElement("a"), { href: url, download }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  }

  #delete(file, name) {
    ask({
      title: "Delete this file?",
      text: name,
      confirm: "Delete",
      danger: true,
      action: async () => {
        await this.api.call("DELETE", this.#pathOf(file), { query: this.query });
        await this.listing.load();
        location.hash = this.link("");
      },
    });
  }
}
