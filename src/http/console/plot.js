// A model's picture, and the choice of its axes.

import { modelPath, send } from "./api.js";
import { curlBox } from "./curl.js";
import { attempt, card, field, h, problemBox, select } from "./dom.js";

/** A list is no way to choose among more columns than this. */
const MOST_LISTED = 500;

/**
 * @param {object} model
 * @returns {HTMLSelectElement | HTMLInputElement}
 */
function axisControl({ columns, n_features }) {
  const used = columns?.filter((column) => column.used);
  if ((used?.length ?? n_features) > MOST_LISTED) {
    return h("input", { placeholder: "a name or a number" });
  }
  const names =
    used?.map(({ name }) => name) ?? Array.from({ length: n_features }, (_, at) => `x${at + 1}`);
  return select([["", "the most telling"], ...names]);
}

/**
 * @param {object} model
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
export function plotCard(model, signal) {
  if (model.params.kernel === "precomputed") {
    return card(
      "Plot",
      h("p", { class: "muted" }, "A precomputed kernel has no features to plot."),
    );
  }
  const regresses = model.params.type.endsWith("svr");
  const subject = regresses ? "fit, its tube" : "regions, boundary, street";
  const alt = `Plot of ${model.id}: the ${subject} and support vectors`;
  const image = h("img", { class: "plot", alt, hidden: true });
  const [x, y] = [axisControl(model), axisControl(model)];
  const [problem, curl] = [problemBox(), curlBox()];
  const frame = h("div", { class: "plot-frame" }, image);
  let drawing = new AbortController();

  const draw = async () => {
    drawing.abort();
    const mine = (drawing = new AbortController());
    const query = { version: model.version, x: x.value, y: y.value };
    const call = {
      path: modelPath(model.id, "/plot.svg"),
      query,
      flags: ["-o", `${model.id}.svg`],
    };
    curl.show(call);
    frame.ariaBusy = "true";
    await attempt(problem, async () => {
      // An <img> cannot send the key, so the picture is fetched first.
      const picture = await (await send(call, AbortSignal.any([signal, mine.signal]))).blob();
      URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(picture);
      image.hidden = false;
    });
    if (drawing === mine) frame.ariaBusy = "false";
  };
  const onchange = ({ target }) => {
    // One column cannot be on both axes.
    if (x.value === y.value) (target === x ? y : x).value = "";
    draw();
  };
  signal.addEventListener("abort", () => URL.revokeObjectURL(image.src));
  draw();
  const axes = [field("Horizontal axis", x), !regresses && field("Vertical axis", y)];
  const choice = model.n_features > 1 && h("div", { class: "fields", onchange }, axes);
  return card("Plot", frame, problem, choice, curl);
}
