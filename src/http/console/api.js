// Calls the public API.

import { askForKey, currentKey } from "./key.js";

/**
 * One description serves both `send` and the curl line, so the two cannot drift apart.
 * @typedef {object} Call
 * @property {string} path
 * @property {string} [method]
 * @property {Record<string, string | number | null | undefined>} [query]
 * @property {unknown} [json]
 * @property {[string, string | File][]} [form]
 */

/** A server that is away or busy, which is worth asking again. */
export class Unavailable extends Error {}

/**
 * @param {string} id
 * @param {string} [rest]
 * @returns {string}
 */
export function modelPath(id, rest = "") {
  return `/models/${encodeURIComponent(id)}${rest}`;
}

/**
 * @param {Call} call
 * @returns {string}
 */
export function urlOf({ path, query = {} }) {
  const url = new URL(path, location.origin);
  for (const [name, value] of Object.entries(query)) {
    if (value != null && value !== "") url.searchParams.set(name, value);
  }
  return url.href;
}

/**
 * @param {Call} call
 * @returns {FormData | Blob | undefined}
 */
function bodyOf({ json, form }) {
  if (json) return new Blob([JSON.stringify(json)], { type: "application/json" });
  if (!form) return undefined;
  const body = new FormData();
  for (const [name, value] of form) {
    // Slicing drops the system's guess at the media type, which for a CSV is often Excel's.
    if (value instanceof File) body.append(name, value.slice(), value.name);
    else body.append(name, value);
  }
  return body;
}

/**
 * Sends a call, asking for the key if need be. A refusal is thrown with the server's words.
 * @param {Call} call
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
export async function send(call, signal) {
  for (;;) {
    const key = currentKey();
    const headers = key ? { authorization: `Bearer ${key}` } : {};
    const request = { method: call.method, headers, body: bodyOf(call), signal };
    const response = await fetch(urlOf(call), request).catch((error) => {
      throw signal?.aborted ? error : new Unavailable("The server cannot be reached.");
    });
    if (response.ok) return response;
    const { error = `The server answered ${response.status}.`, code } = await response
      .json()
      .catch(() => ({}));
    if (code !== "unauthorized" && code !== "forbidden") {
      throw [429, 502, 503, 504].includes(response.status)
        ? new Unavailable(error)
        : new Error(error);
    }
    const problem = code === "forbidden" ? "That key can only predict." : "That key is wrong.";
    if (key === currentKey()) await askForKey(key ? problem : "");
  }
}

/**
 * @param {Call} call
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function read(call, signal) {
  return (await send(call, signal)).json();
}

/**
 * Every page of a list.
 * @param {Call} call
 * @param {string} name The field that holds the items.
 * @param {AbortSignal} [signal]
 * @returns {Promise<any[]>}
 */
export async function readAll(call, name, signal) {
  const items = [];
  let cursor;
  do {
    const page = await read({ ...call, query: { ...call.query, limit: 1000, cursor } }, signal);
    items.push(...page[name]);
    cursor = page.next;
  } while (cursor);
  return items;
}

/**
 * Server-sent events, read with fetch because EventSource cannot send the key.
 * @param {Call} call
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<any>}
 */
export async function* readEvents(call, signal) {
  const reader = (await send(call, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    // A broken stream ends like a closed one: the caller connects again.
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    signal.throwIfAborted();
    if (done) return;
    const lines = (pending + value).split("\n");
    pending = lines.pop();
    for (const line of lines) {
      if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  }
}
