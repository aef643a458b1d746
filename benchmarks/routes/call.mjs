// Calls a route through the TypeScript client's `http`, which each of its methods does.
import { Client } from "baton-client";

export function pid() {
  return process.pid;
}

export async function call({ options, how, route, parameters, body }) {
  const { http } = new Client(options);
  if (how === "upload") await http.upload(route, Buffer.from(body, "base64"), parameters);
  else if (how === "list" || how === "events") {
    for await (const _ of http[how](route, { ...parameters, body: body ?? undefined }));
  } else await http[how](route, { ...parameters, body: body ?? undefined });
}
