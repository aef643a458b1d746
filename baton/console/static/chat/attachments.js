// Images and PDFs go into the prompt while they fit in a request. Other files go to the workspace.

import { encodePath } from "../lib/router.js";

// As base64, this leaves room for the text in a body of 4 MiB.
const INLINE_BYTES = 2_800_000;
const BLOCK_TYPES = new Map([
  ["image/png", "image"],
  ["image/jpeg", "image"],
  ["image/gif", "image"],
  ["image/webp", "image"],
  ["application/pdf", "document"],
]);

export function sortFiles(files) {
  const sorted = { inline: [], stored: [] };
  let room = INLINE_BYTES;
  for (const file of files) {
    const fits = BLOCK_TYPES.has(file.type) && file.size > 0 && file.size <= room;
    if (fits) room -= file.size;
    sorted[fits ? "inline" : "stored"].push(file);
  }
  return sorted;
}

export async function promptOf(text, { inline, stored }) {
  const names = stored.map((file) => file.name).join(", ");
  const words = [text.trim(), names && `Attached in the workspace: ${names}`].filter(Boolean);
  if (!inline.length) return words.join("\n\n");
  const media = await Promise.all(inline.map(blockOf));
  return [...media, ...words.map((each) => ({ type: "text", text: each }))];
}

export async function storeFiles(api, sessionId, files) {
  for (const file of files) {
    await api.call("PUT", `/sessions/${sessionId}/files/${encodePath(file.name)}`, { body: file });
  }
}

async function blockOf(file) {
  const type = BLOCK_TYPES.get(file.type);
  const data = (await dataUrl(file)).split(",")[1];
  const block = { type, source: { type: "base64", media_type: file.type, data } };
  return type === "document" ? { ...block, title: file.name } : block;
}

export function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}
