// A form for one row, and the model's answer.

import { modelPath, read } from "./api.js";
import { curlBox } from "./curl.js";
import { attempt, card, field, fill, h, problemBox, select, warningList } from "./dom.js";
import { figure, percent } from "./format.js";

/** @typedef {{element: HTMLElement, row: () => unknown}} Editor */

/** A wider row is pasted, not typed field by field. */
const MOST_FIELDS = 100;

/**
 * @param {object} column
 * @returns {unknown} A cell to start from.
 */
function typicalCell({ kind, categories, median, range, length }) {
  if (categories) return categories[0];
  if (kind === "text") return "";
  if (kind === "date") return range[1];
  if (kind === "vector") return Array(length).fill(0);
  return Number((median ?? 0).toPrecision(12));
}

/**
 * @param {object} column
 * @returns {{control: HTMLElement, value: () => string | number | null}}
 */
function cellEditor(column) {
  const { categories } = column;
  if (categories) {
    const control = select(categories.map((category) => category ?? "(missing)"));
    control.selectedIndex = Math.max(
      0,
      categories.findIndex((category) => category !== null),
    );
    return { control, value: () => categories[control.selectedIndex] };
  }
  const start = typicalCell(column);
  if (typeof start !== "number") {
    const control = h("input", { value: Array.isArray(start) ? JSON.stringify(start) : start });
    return { control, value: () => control.value };
  }
  const control = h("input", { type: "number", step: "any", value: start, placeholder: "missing" });
  return { control, value: () => (control.value === "" ? null : control.valueAsNumber) };
}

/**
 * @param {object} model
 * @returns {Editor}
 */
function rowEditor({ columns, n_features }) {
  const used = columns?.filter((column) => column.used);
  if ((used?.length ?? n_features) > MOST_FIELDS) return jsonEditor(used);
  const inputs = used ?? Array.from({ length: n_features }, (_, at) => ({ name: `x${at + 1}` }));
  const cells = inputs.map((column) => ({ name: column.name, ...cellEditor(column) }));
  const entries = () => cells.map(({ name, value }) => [name, value()]);
  return {
    element: h(
      "div",
      { class: "fields cells" },
      cells.map(({ name, control }) => field(name, control)),
    ),
    row: () => (used ? Object.fromEntries(entries()) : cells.map(({ value }) => value())),
  };
}

/**
 * @param {object[] | undefined} columns
 * @returns {Editor}
 */
function jsonEditor(columns) {
  const typical = (column) => [column.name, typicalCell(column)];
  const start = columns ? Object.fromEntries(columns.map(typical)) : { indices: [0], values: [1] };
  const control = h("textarea", { rows: 8, spellcheck: "false" }, JSON.stringify(start));
  return { element: field("The row, as JSON", control), row: () => JSON.parse(control.value) };
}

/**
 * @param {object} model
 * @param {object} answer
 * @returns {import("./dom.js").Child}
 */
function verdict(
  { params },
  { predictions: [prediction], classes, probabilities, decision_values, warnings },
) {
  let text = String(prediction);
  if (params.type === "one_class") text = prediction > 0 ? "inlier" : "outlier";
  if (params.type.endsWith("svr")) text = figure(prediction);
  const decision = decision_values?.[0];
  const chance = (share, at) =>
    h(
      "li",
      {},
      h("span", {}, String(classes[at])),
      h("progress", { value: share, "aria-hidden": "true" }),
      h("span", {}, percent(share)),
    );
  return [
    h("p", {}, "Prediction ", h("output", {}, text)),
    probabilities &&
      h("ul", { class: "chances", "aria-label": "Probabilities" }, probabilities[0].map(chance)),
    typeof decision === "number" &&
      h("p", { class: "muted" }, `Decision value ${figure(decision)}`),
    warningList(warnings),
  ];
}

/**
 * @param {object} model
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
export function predictCard(model, signal) {
  const { element, row } = rowEditor(model);
  const call = () => ({
    method: "POST",
    path: modelPath(model.id, "/predict"),
    query: { version: model.version },
    json: { x: [row()] },
  });
  const [problem, curl] = [problemBox(), curlBox(call())];
  const result = h("div", { class: "verdict stack", "aria-live": "polite" });
  const oninput = () => {
    // An answer to another row would mislead.
    fill(result);
    try {
      curl.show(call());
    } catch {
      // Half-typed JSON has no curl line; sending it says what is wrong.
      curl.show();
    }
  };
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(problem, async () => fill(result, verdict(model, await read(call(), signal))));
  };
  const submit = h("div", {}, h("button", { class: "primary" }, "Predict"));
  return card(
    "Try a row",
    h("form", { class: "stack", oninput, onsubmit }, element, submit),
    problem,
    result,
    curl,
  );
}
