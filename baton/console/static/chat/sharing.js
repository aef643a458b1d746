// Who may read a conversation, and who may post to it.

import { ask, InputError } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { quoted, visible } from "../lib/format.js";
import { applyEdits } from "../lib/json.js";
import { checkbox, expandable, field } from "../lib/widgets.js";
import { EVERYONE } from "./rights.js";

const OF_MEMBERS = "One on each line. They can post too. Removing one cancels their turns.";
const OF_FIRST_MEMBERS = "One on each line. From then on, only they and operators can post.";

const asSet = (names) => Object.fromEntries(names.map((name) => [name, true]));
const isName = (name) => name !== EVERYONE;

/** A name that is `known` keeps its spaces, or saving would remove that person. */
function namesIn(lines, everyone, known) {
  const names = lines.split("\n").map((name) => (known.includes(name) ? name : name.trim()));
  return [...names, everyone && EVERYONE].filter(Boolean);
}

export function membersLine({ members }, tenant) {
  if (!members) return null;
  const names = members.map((it) => (isName(it) ? visible(it) : `everyone in ${tenant.name}`));
  return h("div.hint.members", expandable(`Members: ${names.join(", ") || "none"}`));
}

/** Who has it now is looked up first, so that the dialog shows no stale list. */
export async function share(actions) {
  const { api, conversation, tenant } = actions;
  await conversation.readSession();
  const { session } = conversation;
  const before = { shared_with: session.shared_with, members: session.members ?? [] };
  const offersMembers = tenant.isOperator && !session.user;
  const linesOf = (name) => before[name].filter(isName).join("\n");
  const list = (name) => h("textarea", { name, initial: linesOf(name), rows: 4 });
  let doubted = [];

  /** The API takes any name, since a reader need not have come yet. So a misspelt one is asked about. */
  async function check(added, anyway) {
    const confirmed = anyway ? doubted : [];
    doubted = await tenant.strangers([...new Set(added)]);
    if (doubted.every((name) => confirmed.includes(name))) return;
    const names = doubted.map(quoted).join(" or ");
    throw new InputError(
      `No conversation that you can see belongs to ${names}. Check the spelling.`,
    );
  }

  ask({
    title: "Share this conversation",
    text: "Readers can read it, download its files and fork it. They cannot change it.",
    fields: () => [
      field("Readers", list("shared_with"), "One on each line."),
      checkbox("everyone", `Everyone in ${tenant.name}`, before.shared_with.includes(EVERYONE)),
      offersMembers && [
        field("Members", list("members"), session.members ? OF_MEMBERS : OF_FIRST_MEMBERS),
        checkbox("all_post", "The whole tenant can post", before.members.includes(EVERYONE)),
      ],
      doubted.length > 0 && checkbox("anyway", "The names are right. Share it anyway"),
    ],
    confirm: "Save",
    action: async ({ shared_with, everyone, members, all_post, anyway }) => {
      const typed = [["shared_with", namesIn(shared_with, everyone, before.shared_with)]];
      if (offersMembers) {
        const names = namesIn(members, all_post, before.members);
        // Even an empty list would make it a conversation of members, for good.
        if (names.length || before.members.length) typed.push(["members", names]);
      }
      const added = ([name, names]) => names.filter((it) => !before[name].includes(it));
      await check(typed.flatMap(added).filter(isName), anyway);
      const latest = await api.get(conversation.path);
      const merged = ([name, names]) => [
        name,
        Object.keys(applyEdits(asSet(latest[name] ?? []), asSet(before[name]), asSet(names))),
      ];
      await actions.update(Object.fromEntries(typed.map(merged)));
    },
  });
}
