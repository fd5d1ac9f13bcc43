// The curl line for a call, quoted for a POSIX shell.

import { urlOf } from "./api.js";
import { h } from "./dom.js";
import { currentKey } from "./key.js";

/** @typedef {import("./api.js").Call & {flags?: string[]}} Command */

/**
 * @param {string} word
 * @returns {string}
 */
function quote(word) {
  return /^\w[\w@%+=:,./-]*$|^-\w+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * Under the shell's quoting lies curl's own: `-F` gives meaning to `@`, `<`, `;`, `,` and `"`.
 * @param {[string, string | File]} entry
 * @returns {string}
 */
function formArgument([name, value]) {
  if (value instanceof File) {
    const isPlain = /^\w[\w.-]*$/.test(value.name);
    const file = isPlain ? value.name : `"${value.name.replace(/["\\]/g, "\\$&")}"`;
    return `-F ${quote(`${name}=@${file}`)}`;
  }
  return `${/^[\w.,:-]*$/.test(value) ? "-F" : "--form-string"} ${quote(`${name}=${value}`)}`;
}

/**
 * @param {Command} command
 * @returns {string}
 */
function curlLine(command) {
  const { method = "GET", json, form, flags = [] } = command;
  const implied = json || form ? "POST" : "GET";
  const words = [
    "curl",
    method !== implied && `-X ${method}`,
    ...flags.map(quote),
    quote(urlOf(command)),
    // The key itself stays out of screenshots and shell histories.
    currentKey() && '-H "Authorization: Bearer $WIDELANE_API_KEY"',
    json && `-H 'Content-Type: application/json' -d ${quote(JSON.stringify(json))}`,
    ...(form ?? []).map(formArgument),
  ];
  return words.filter(Boolean).join(" ");
}

/**
 * A folded box of curl lines.
 * @param {...Command} commands
 * @returns {HTMLElement & {show: (...commands: Command[]) => void}}
 */
export function curlBox(...commands) {
  const lines = h("div", { class: "stack" });
  const box = h("details", { class: "curl" }, h("summary", {}, "curl"), lines);
  box.show = (...shown) => lines.replaceChildren(...shown.map(curlLine).map(copyable));
  box.show(...commands);
  return box;
}

/**
 * @param {string} line
 * @returns {HTMLElement}
 */
function copyable(line) {
  const code = h("code", {}, line);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(line);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy"), 1500);
    } catch {
      // Plain HTTP has no clipboard, except on localhost.
      getSelection().selectAllChildren(code);
    }
  };
  const button = h("button", { type: "button", onclick: copy }, "Copy");
  return h("div", { class: "command" }, code, button);
}
