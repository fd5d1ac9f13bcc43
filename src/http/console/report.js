// What a training reported: metrics, parameters, columns and the search.

import { card, h, table } from "./dom.js";
import { figure, percent } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

const METRICS = [
  ["accuracy", "Accuracy", percent],
  ["balanced_accuracy", "Balanced accuracy", percent],
  ["auc", "AUC", figure],
  ["average_precision", "Average precision", figure],
  ["log_loss", "Log loss", figure],
  ["rmse", "RMSE", figure],
  ["mae", "MAE", figure],
  ["r2", "R²", figure],
];
/** The matrix grows with the square of the classes, and beyond this nobody can read it. */
const MOST_CONFUSED_CLASSES = 50;

/**
 * @param {string} kind
 * @param {[string, string][]} pairs
 * @returns {HTMLElement}
 */
function facts(kind, pairs) {
  const fact = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: kind }, pairs.map(fact));
}

/**
 * @param {object} validation
 * @returns {HTMLElement}
 */
function confusionMatrix({ classes, confusion }) {
  const names = classes.map(String);
  if (names.length > MOST_CONFUSED_CLASSES) {
    return h(
      "p",
      { class: "muted" },
      "There are too many classes to show; the API has the matrix.",
    );
  }
  const rows = confusion.map((counts, actual) => {
    const total = counts.reduce((sum, count) => sum + count, 0);
    const cells = counts.map((count, predicted) => {
      const cell = h("td", { class: predicted === actual ? "count hit" : "count miss" }, count);
      cell.style.setProperty("--share", count && 0.2 + (0.8 * count) / total);
      return cell;
    });
    return [names[actual], ...cells];
  });
  const matrix = table("Confusion matrix", ["True ↓ predicted →", ...names], rows);
  matrix.classList.add("matrix");
  return matrix;
}

/**
 * @param {object} model
 * @returns {HTMLElement}
 */
export function metricsCard({ validation, params }) {
  if (!validation) {
    const why =
      params.type === "one_class"
        ? "has no right answers to score"
        : "was not validated: train with cv";
    return card("Metrics", h("p", { class: "muted" }, `This version ${why}.`));
  }
  const known = METRICS.filter(([key]) => validation[key] != null);
  const perClass = (one) => [
    String(one.class),
    one.rows,
    ...[one.precision, one.recall, one.f1].map(percent),
  ];
  const headings = ["Class", "Rows", "Precision", "Recall", "F1"];
  return card(
    "Metrics",
    h(
      "p",
      { class: "muted" },
      `From ${validation.rows} rows, each predicted by a model that had not seen it.`,
    ),
    facts(
      "tiles",
      known.map(([key, name, show]) => [name, show(validation[key])]),
    ),
    validation.confusion &&
      h(
        "div",
        { class: "pair" },
        h("div", {}, h("h3", {}, "Confusion matrix"), confusionMatrix(validation)),
        h(
          "div",
          {},
          h("h3", {}, "By class"),
          table("By class", headings, validation.per_class.map(perClass)),
        ),
      ),
  );
}

/**
 * @param {object} model
 * @param {HTMLElement} curl
 * @returns {HTMLElement}
 */
export function parametersCard({ params, training, n_features }, curl) {
  const pairs = (values) => Object.entries(values).map(([name, value]) => [name, figure(value)]);
  return card(
    "Parameters",
    facts("facts", pairs(params)),
    h("h3", {}, "Training"),
    facts("facts", pairs({ n_features, ...training })),
    curl,
  );
}

/**
 * @param {object} model
 * @returns {Child}
 */
export function columnsCard({ columns }) {
  if (!columns) return false;
  const note = ({ kind, used, reason, categories, median, terms, range, length }) => {
    if (!used) return reason ? `left out: ${reason}` : "left out";
    if (kind === "text") return `${terms} words and parts of words`;
    if (kind === "date") return range.join(" to ");
    if (kind === "vector") return `${length} numbers`;
    if (!categories) return `median ${figure(median)}`;
    const some = categories.slice(0, 8).map((category) => category ?? "(missing)");
    const others = categories.length - some.length;
    return some.join(", ") + (others > 0 ? ` and ${others} more` : "");
  };
  const rows = columns.map((column) => [
    column.name,
    column.kind,
    h("td", { class: "prose" }, note(column)),
  ]);
  return card("Columns", table("Columns", ["Name", "Kind", "Notes"], rows));
}

/**
 * @param {object} model
 * @returns {Child}
 */
export function searchCard({ search, validation }) {
  if (!search) return false;
  const names = [...new Set(search.flatMap((trial) => Object.keys(trial.params)))];
  const row = (trial) => [
    trial.status === "best"
      ? h("span", { class: "badge live" }, "best")
      : trial.status.replace("_", " "),
    figure(trial.score),
    ...names.map((name) => figure(trial.params[name])),
    [trial.weighting && `columns, round ${trial.weighting}`, trial.balanced && "classes"]
      .filter(Boolean)
      .join("; ") || "–",
    trial.folds,
  ];
  const bestFirst = search.toSorted((a, b) => (b.status === "best") - (a.status === "best"));
  const headings = ["Outcome", validation?.metric ?? "Score", ...names, "Weights", "Folds"];
  return card("Search", table("Candidates", headings, bestFirst.map(row)));
}
