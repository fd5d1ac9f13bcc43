// Builds elements. Strings become text nodes, so a user's labels are never parsed as markup.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */

let lastId = 0;

/**
 * @param {string} tag
 * @param {Record<string, any>} attributes `on…` names add listeners; false or null is left out.
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, children);
  return element;
}

/**
 * Replaces what an element holds.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
}

/**
 * @param {string} title
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function card(title, ...children) {
  return h("section", { class: "card stack", "aria-label": title }, h("h2", {}, title), children);
}

/**
 * A control with its label.
 * @param {string} label
 * @param {HTMLElement} control
 * @returns {HTMLElement}
 */
export function field(label, control) {
  control.id = `field-${++lastId}`;
  const kind = control.type === "checkbox" ? "field tick" : "field";
  return h("div", { class: kind }, h("label", { for: control.id }, label), control);
}

/**
 * @param {(string | [value: string, text: string])[]} choices
 * @param {Record<string, any>} [attributes]
 * @returns {HTMLSelectElement}
 */
export function select(choices, attributes = {}) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h(
    "select",
    attributes,
    pairs.map(([value, text]) => h("option", { value }, text)),
  );
}

/**
 * A table whose first column names its rows. It scrolls alone, so that the page does not.
 * @param {string} name
 * @param {Child[]} headings
 * @param {Child[][]} rows A cell that is already a `td` is kept as it is.
 * @returns {HTMLElement}
 */
export function table(name, headings, rows) {
  const cell = (child) => (child instanceof HTMLTableCellElement ? child : h("td", {}, child));
  const line = ([first, ...rest]) => h("tr", {}, h("th", { scope: "row" }, first), rest.map(cell));
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  return h(
    "div",
    { class: "scroll", tabindex: 0 },
    h("table", { "aria-label": name }, h("thead", {}, head), h("tbody", {}, rows.map(line))),
  );
}

/**
 * @param {{message: string}[]} warnings
 * @returns {Child}
 */
export function warningList(warnings = []) {
  const items = warnings.map(({ message }) => h("li", {}, message));
  return items.length > 0 && h("ul", { class: "warnings", "aria-label": "Warnings" }, items);
}

/** @returns {HTMLElement} A place for an error, unseen while it is empty. */
export function problemBox() {
  return h("p", { class: "problem", role: "alert" });
}

/**
 * Runs an action, and shows its failure unless the user called it off.
 * @param {HTMLElement} problem
 * @param {() => Promise<unknown>} action
 * @returns {Promise<void>}
 */
export async function attempt(problem, action) {
  problem.textContent = "";
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") problem.textContent = error.message;
  }
}
