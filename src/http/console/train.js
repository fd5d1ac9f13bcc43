// The page that uploads a file and trains on it.

import { read } from "./api.js";
import { refreshCatalogue } from "./catalogue.js";
import { columnsOf } from "./columns.js";
import { curlBox } from "./curl.js";
import { attempt, card, field, fill, h, problemBox, select } from "./dom.js";
import { typeChoices } from "./format.js";
import { followJob } from "./job.js";

const FORMATS = ["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "libsvm", "npy"];
const KERNELS = ["rbf", "laplace", "linear", "poly", "sigmoid", "precomputed"];

/**
 * @param {string} name
 * @param {string} placeholder
 * @param {Record<string, any>} [more]
 * @returns {HTMLElement}
 */
function input(name, placeholder, more = {}) {
  return h("input", { name, placeholder, autocomplete: "off", spellcheck: "false", ...more });
}

/**
 * @param {[string, string][]} columns
 * @returns {HTMLElement} A list of the columns where they are known, or else a free field.
 */
function targetField(columns) {
  if (columns.length === 0) return field("Target", input("target", "a name, a number or last"));
  const target = select([...columns, ["", "none (find outliers)"]], { name: "target" });
  target.selectedIndex = columns.length - 1;
  return field("Target", target);
}

/** @returns {HTMLElement[]} */
function optionFields() {
  const tick = (name, value) => h("input", { type: "checkbox", name, value });
  const further = h("textarea", {
    name: "further",
    rows: 2,
    spellcheck: "false",
    placeholder: "ignore=notes\npromote=false",
  });
  return [
    h(
      "div",
      { class: "fields" },
      field("Type", select([["", "from the target"], ...typeChoices()], { name: "type" })),
      field("Kernel", select([["", "from the columns"], ...KERNELS], { name: "kernel" })),
      field("Cost (c)", input("c", "1, or a list: 1,10,100")),
      field("Gamma", input("gamma", "scale")),
      field("Validation folds (cv)", input("cv", "none", { type: "number", min: 2, value: 5 })),
      field("Class weight", input("class_weight", "balanced, or a:1,b:5")),
    ),
    h(
      "div",
      { class: "row" },
      field("Search for the best c and gamma", tick("search", "auto")),
      field("Give probabilities", tick("probability", "true")),
    ),
    field("Further options, one name=value a line", further),
  ];
}

/**
 * @param {HTMLFormElement} form
 * @returns {import("./api.js").Call}
 */
function trainingCall(form) {
  const { data, further, ...chosen } = Object.fromEntries(new FormData(form));
  const options = new Map(Object.entries(chosen).filter(([, value]) => value !== ""));
  for (const line of further.split("\n").filter((text) => text.trim())) {
    const [name, ...value] = line.split("=");
    options.set(name.trim(), value.join("=").trim());
  }
  options.set("wait", "false");
  const file = data.name ? data : new File([], "data.csv");
  return { method: "POST", path: "/models", form: [...options, ["data", file]] };
}

/**
 * Keeps the target and the type in step: only outlier detection goes without a target.
 * @param {HTMLFormElement} form
 * @param {EventTarget} changed
 */
function reconcile(form, changed) {
  const { target, type, cv } = form.elements;
  if (changed === target && target.options) {
    if (target.value === "") type.value = "one_class";
    else if (type.value === "one_class") type.value = "";
  } else if (type.value === "one_class" && changed !== target) {
    target.value = "";
  }
  cv.disabled = type.value === "one_class";
}

/**
 * @param {string} id The model to add a version to, or "".
 * @param {AbortSignal} signal
 * @returns {HTMLElement[]}
 */
export function trainPage(id, signal) {
  const file = h("input", { type: "file", name: "data", required: true });
  const format = select([["", "from the file's name"], ...FORMATS], { name: "format" });
  const name = input("id", "made up if left empty", {
    value: id,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}",
    title: "Up to 64 letters, digits, dots, dashes and underscores",
  });
  let target = targetField([]);
  const submit = h("button", { class: "primary" }, "Train");
  const [problem, curl, progress] = [problemBox(), curlBox(), h("div")];

  const onchange = async ({ target: changed }) => {
    if ((changed === file || changed === format) && file.files[0]) {
      const found = targetField(await columnsOf(file.files[0], format.value).catch(() => []));
      target.replaceWith(found);
      target = found;
    }
    reconcile(form, changed);
    oninput();
  };
  const oninput = () => curl.show(trainingCall(form));
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    await attempt(problem, async () => {
      const job = await upload(trainingCall(form), progress, signal);
      refreshCatalogue();
      await followJob(job, progress, signal);
    });
    submit.disabled = false;
  };
  const form = h(
    "form",
    { class: "stack", onchange, oninput, onsubmit },
    card(
      "Data",
      field("Data file", file),
      h("div", { class: "fields" }, target, field("Model name", name), field("Format", format)),
    ),
    card("Options", optionFields(), problem, h("div", { class: "row" }, submit), curl),
  );
  oninput();
  const advice = "Upload a table and pick the column to predict. A name in use gets a new version.";
  return [
    h("header", {}, h("h1", {}, "Train a model"), h("p", { class: "muted" }, advice)),
    form,
    progress,
  ];
}

/**
 * @param {import("./api.js").Call} call
 * @param {HTMLElement} place Shows the upload while it lasts.
 * @param {AbortSignal} signal
 * @returns {Promise<object>} The queued job.
 */
async function upload(call, place, signal) {
  const stop = new AbortController();
  const cancel = h("button", { type: "button", onclick: () => stop.abort() }, "Stop the upload");
  fill(place, card("Uploading", h("progress", { "aria-label": "Upload" }), h("div", {}, cancel)));
  place.scrollIntoView({ block: "nearest" });
  try {
    return await read(call, AbortSignal.any([signal, stop.signal]));
  } finally {
    fill(place);
  }
}
