// The real AG-UI client, whose runs always pass through its verifier. One JSON line in, one out.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const agents = new Map();
let warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {}; // the run rejects with the same error

for await (const line of createInterface({ input: process.stdin })) {
  const { name, config, messages, parameters, leaveAt } = JSON.parse(line);
  if (!agents.has(name)) agents.set(name, new HttpAgent(config));
  const agent = agents.get(name);
  const events = [];
  let error = null;
  warnings = [];
  agent.setMessages(messages);
  const onEvent = ({ event }) => {
    events.push(event);
    if (event.type === leaveAt) agent.abortRun();
  };
  await agent.runAgent(parameters, { onEvent }).catch((thrown) => (error = thrown.message));
  console.log(JSON.stringify({ events, error, warnings, messages: agent.messages }));
}
