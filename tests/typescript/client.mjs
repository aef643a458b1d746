import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { AwsClient } from "aws4fetch";
import { ApiError, BatonError, Client } from "baton-client";
import { all, unreliable } from "./kit.mjs";

const refused = (status, code) => (error) =>
  error instanceof ApiError && error.status === status && error.code === code;

export async function conversation({ options, prompt }) {
  const lossy = unreliable();
  const client = new Client({ ...options, fetch: lossy });
  const calls = [];
  const weather = {
    description: "Look outside.",
    input_schema: { type: "object", properties: { city: { type: "string" } } },
    run: (input) => (calls.push(input), { sky: "sleet" }),
  };
  const broken = () => Promise.reject(new Error("No camera"));
  const session = await client.createSession({ tools: { weather, broken } });
  const events = await all(session.stream(prompt));
  const [waiting] = await all(client.waiting());
  assert.equal(waiting.pending.kind, "approval");
  await session.deny(waiting, { reason: "Not today." });
  events.push(...(await all(session.stream(waiting, { after: events.at(-1).id }))));

  assert.deepEqual(events, await all(session.events()));
  assert.deepEqual(calls, [{ city: "Oslo" }]);
  assert.equal((await all(client.sessions())).length, 1);
  assert.equal((await session.info()).turns, 1);
  assert.ok(lossy.dropped > 10);
  const turn = await session.wait(waiting);
  assert.deepEqual(await all(session.stream(turn)), events);
  await session.delete();
  await assert.rejects(session.info(), refused(404, "session_not_found"));
  return events;
}

export async function withoutStreams({ options, prompt }) {
  let tries = 0;
  const blocked = (url, init) =>
    fetch(url.includes("/stream") ? (tries++, url.replace("/stream", "/gone")) : url, init);
  const session = await new Client({ ...options, fetch: blocked }).createSession();
  assert.deepEqual(await all(session.stream(prompt)), await all(session.events()));
  assert.ok(tries <= 2);
}

export async function files({ options }) {
  const aws = new AwsClient({ accessKeyId: "dummy", secretAccessKey: "dummy", retries: 0 });
  const signed = [];
  const sign = (url, init) => (signed.push(url), aws.fetch(url, { ...init, aws: SERVICE }));
  const client = new Client({ ...options, user: "Zoë 株", fetch: sign });
  assert.equal((await client.me()).user, "Zoë 株");
  const session = await client.createSession();
  const large = new Uint8Array(7 * 2 ** 20).fill(7);
  const stored = await session.putFile("big.bin", large);
  assert.equal(stored.sha256, createHash("sha256").update(large).digest("hex"));
  assert.ok(Buffer.from(await (await session.getFile("big.bin")).arrayBuffer()).equals(large));
  assert.ok(signed.every((url) => url.startsWith(`${options.url}/v1/`)));
  await session.deleteFile("big.bin");

  const names = ["a b+c%20?#.txt", "dir/é.txt", "empty"];
  for (const name of names) await session.putFile(name, name === "empty" ? "" : name);
  const again = session.putFile(names[0], "other", { overwrite: false });
  await assert.rejects(again, refused(412, "file_exists"));
  await assert.rejects(session.getFile("../turns"), /a part that is empty/);
  const copy = await client.createSession();
  await copy.putArchive(await session.getArchive());
  const listed = await all(copy.files({ limit: 1 }));
  assert.deepEqual(
    listed.map((it) => it.path),
    names,
  );
  assert.equal(await (await copy.getFile(names[0])).text(), names[0]);
  assert.equal((await copy.getFile("empty")).size, 0);
  await copy.update({ tag: "a b&c+d" });
  assert.equal((await all(client.sessions({ tag: "a b&c+d" })))[0].session_id, copy.id);
}

const SERVICE = { service: "execute-api", region: "us-east-1" };

export async function everythingElse({ options, prompt }) {
  const client = new Client(options);
  const session = await client.createSession({ user: "ann" });
  await session.warm();
  const turn = await session.run(prompt);
  assert.equal(await session.prompt(turn), prompt);
  const sha256 = createHash("sha256").update("x\n").digest("hex");
  assert.deepEqual(await all(session.changes(turn)), [
    { path: "a", change: "added", size: 2, sha256 },
  ]);
  assert.match(await (await session.patch(turn)).text(), /^\+x$/m);
  assert.equal((await all(session.previewRewind(turn)))[0].change, "deleted");
  const message = { role: "user", content: "x".repeat(5 * 2 ** 20) };
  const entries = [{ type: "user", uuid: "1", message }];
  const imported = await client.importSession({ session_id: crypto.randomUUID(), entries });
  assert.equal((await all(client.session(imported.session_id).transcript())).length, 1);
  await session.setFeedback(turn, { rating: "down" });
  assert.equal((await all(client.feedback({ rating: "down" })))[0].turn_id, turn.turn_id);
  assert.ok((await session.redact(prompt)).replaced);
  await session.rewind(turn);
  assert.deepEqual(await all(session.messages()), []);
  assert.equal((await all((await session.fork({ after_turn: turn.turn_id })).files())).length, 1);

  assert.equal((await client.usage({ group_by: "user", limit: 1 })).total.turns, 1);
  assert.equal((await client.setBudget({ limit_usd: 5 })).limit_usd, 5);
  await client.putSecret("key", "value");
  assert.deepEqual(await all(client.secrets()), [{ name: "key" }]);
  await client.putMemory("notes.md", "Tea.", { user: "ann" });
  assert.equal(await (await client.getMemory("notes.md", { user: "ann" })).text(), "Tea.");
  const { schedule_id } = await client.createSchedule({ cron: "0 9 1 1 *", prompt: "Hi" });
  assert.ok((await client.updateSchedule(schedule_id, { paused: true })).paused);
  await client.deleteSchedule(schedule_id);
}

export async function staleRequests({ options, prompts }) {
  const session = await new Client(options).createSession();
  const first = await session.run(prompts.gated);
  await session.wait(await session.allow(first, { remember: true }));
  assert.deepEqual((await session.info()).remembered, [first.pending.tool_name]);
  await session.forget(first.pending.tool_name);
  const second = await session.run(prompts.gatedAgain);

  const changed = refused(409, "session_changed");
  const edit = { replaces: first.turn_id, when_busy: "interrupt" };
  await assert.rejects(session.send("Hi", { ...edit, last_turn: first.turn_id }), changed);
  const stale = session.cancel(second, { tool_use_id: first.pending.tool_use_id });
  await assert.rejects(stale, refused(409, "not_pending"));
  const once = { last_turn: second.turn_id, idempotencyKey: "a/b c" };
  const third = await session.run(prompts.edit, { ...edit, ...once });
  assert.deepEqual(await all(session.turns({ idempotency_key: "a/b c" })), [third]);
  await assert.rejects(session.rewind(third, { last_turn: "" }), changed);
  for (const purge of [{ deleted: true }, { deleted_at: third.created_at }]) {
    await assert.rejects(session.delete(purge), refused(409, "not_deleted"));
  }
  return (await all(session.turns())).map((it) => [it.status, it.rewound]);
}

/** Replies that the local stack never gives. */
export async function faults() {
  const answering = (...replies) => {
    const seen = [];
    const reply = async (url, init) => (seen.push(init), await replies.shift()(init));
    let tokens = 0;
    const token = async () => `t${++tokens}`;
    return [new Client({ url: "http://127.0.0.1:9/v1/", fetch: reply, token }), seen];
  };
  const problem = (status, code) => () => Response.json({ code, detail: "No." }, { status });
  const json = (value) => () => Response.json(value);
  const gateway = () => new Response("<html>", { status: 502 });

  let [client, seen] = answering(problem(429, "throttled"), gateway, json({ session_id: "s" }));
  assert.equal((await client.createSession()).id, "s");
  assert.equal(new Set(seen.map((it) => it.headers["Idempotency-Key"])).size, 1);
  assert.equal(seen.at(-1).headers.Authorization, "Bearer t3");

  [client] = answering(problem(429, "too_many_turns"));
  await assert.rejects(client.session("s").send("Hi"), refused(429, "too_many_turns"));
  [client] = answering(() => new Response("<html>"), json({}));
  await assert.rejects(client.budget(), /Is that the URL of a Baton API/);
  await assert.rejects(all(client.agents()), /other than a list/);
  [client] = answering(...Array(3).fill(() => Promise.reject(new TypeError("fetch failed"))));
  await assert.rejects(client.me(), (it) => it instanceof BatonError && /reach/.test(it.message));

  const stop = new AbortController();
  const hang = ({ signal }) =>
    new Promise((_, reject) => {
      signal.onabort = () => reject(signal.reason);
      stop.abort(new Error("Enough"));
    });
  await assert.rejects(answering(hang)[0].me({ signal: stop.signal }), { message: "Enough" });

  const waiting = { turn_id: "t", status: "waiting", pending: { kind: "new" }, events_after: 0 };
  const items = [{ id: 1, type: "new", turn_id: "t", data: {}, more: 1 }];
  [client] = answering(json({ items, cursor: null }), json(waiting));
  assert.deepEqual(await all(client.session("s").stream(waiting)), items);
}

export async function membersAndTheTrail({ options, prompt }) {
  const client = new Client(options);
  const session = await client.createSession({ key: "thread-1", members: ["ann"] });
  assert.equal((await client.createSession({ key: "thread-1" })).id, session.id);
  const ann = new Client({ ...options, user: "ann" });
  const turn = await ann.session(session.id).run(prompt, { metadata: { ts: "1.5" } });
  assert.deepEqual([turn.posted_by, turn.metadata], ["ann", { ts: "1.5" }]);
  await assert.rejects(all(ann.audit()), refused(403, "operator_required"));
  const { key, members } = await session.setMembers([]);
  assert.deepEqual([key, members], ["thread-1", []]);
  await assert.rejects(ann.session(session.id).info(), refused(404, "session_not_found"));

  await session.delete({ purge: true });
  const trail = await all(client.audit({ session_id: session.id, limit: 1 }));
  assert.deepEqual(await all(client.audit({ to: "2020-01-01" })), []);
  assert.equal((await all(client.audit({ user: "ann" }))).length, 2);
  return trail.map((it) => [it.action, it.people]);
}
