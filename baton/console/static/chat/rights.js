// What to offer the person at the console in one conversation. The API has the last word.

export const EVERYONE = "*";

/**
 * `post` covers messages, files and ratings, and `manage` the conversation as a whole.
 * `decides(turn)` is whether they may answer, cancel and rewind that turn.
 */
export function rightsIn({ read_only, members }, { isOperator, user }) {
  if (read_only || !members || isOperator) {
    return { post: !read_only, manage: !read_only, decides: () => !read_only };
  }
  const post = Boolean(user) && (members.includes(user) || members.includes(EVERYONE));
  return { post, manage: false, decides: (turn) => post && turn.posted_by === user };
}
