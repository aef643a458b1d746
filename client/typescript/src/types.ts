import type { components } from "./schema.js";

/** Every type in the OpenAPI document, by its name there. */
export type Schemas = components["schemas"];

export type Turn = Schemas["TurnView"];
export type Event = Schemas["Event"];
export type Message = Schemas["Message"];
export type Pending = Schemas["Pending"];
export type Failure = Schemas["Failure"];
export type Status = Schemas["Status"];
export type SessionDetail = Schemas["SessionDetail"];
export type SessionView = Schemas["SessionView"];
export type AuditItem = Schemas["AuditItem"];
export type Prompt = Schemas["NewTurn"]["prompt"];
export type Block = Exclude<Prompt, string>[number];
