// The address holds all that says which view is shown: `#/sessions/ID/files/a.txt?tenant=acme`.

export const SESSION_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const NO_FILTERS = { q: "", by_agent: "", by_user: "", by_tag: "", by_shared: "" };
// These follow the user from view to view. The rest belong to one page.
const STICKY = ["tenant", "as", ...Object.keys(NO_FILTERS)];

/** `parts` are the path's segments, still percent-encoded. */
export function route() {
  const [path, ...query] = location.hash.slice(1).split("?");
  return {
    path: path || "/",
    parts: path.split("/").filter(Boolean),
    query: Object.fromEntries(new URLSearchParams(query.join("?"))),
  };
}

export function href(path, query = {}) {
  const now = route().query;
  const sticky = Object.fromEntries(STICKY.map((name) => [name, now[name]]));
  const given = Object.entries({ ...sticky, ...query }).filter(([, value]) => value);
  return `#${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export function go(path, query) {
  location.hash = href(path, query);
}

/** Change some of the query, without a new entry in the history. */
export function refine(changes) {
  const { path, query } = route();
  history.replaceState(null, "", href(path, { ...query, ...changes }));
  dispatchEvent(new Event("hashchange"));
}

/** The API shows a byte of a file's name that is not UTF-8 as a lone surrogate. */
export function encodePath(path) {
  const encode = (character) =>
    /^[\udc80-\udcff]$/u.test(character)
      ? `%${(character.charCodeAt(0) - 0xdc00).toString(16)}`
      : encodeURIComponent(character.toWellFormed());
  return path.replace(/[^/]/gu, encode);
}

export function decodePath(encoded) {
  try {
    return decodeURIComponent(encoded);
  } catch {
    return encoded;
  }
}
