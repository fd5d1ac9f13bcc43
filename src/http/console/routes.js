// The console's addresses. They live in the fragment, so the server has one page to serve.

/**
 * @param {string} id
 * @param {number} [version] Without it, the live one.
 * @returns {string}
 */
export function modelLink(id, version) {
  return version ? `#/models/${id}/${version}` : `#/models/${id}`;
}

/** @returns {{page: string, id: string, version?: string}} */
export function currentRoute() {
  const [, page = "", id = "", version] = location.hash.split("/");
  return { page, id, version };
}

/**
 * Opens a page afresh after an action. It takes the place of this one, which is out of date.
 * @param {string} link
 */
export function go(link) {
  if (location.hash === link) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.replace(link);
}
