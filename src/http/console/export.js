// Downloads of a model's files.

import { modelPath, send, urlOf } from "./api.js";
import { curlBox } from "./curl.js";
import { attempt, card, h, problemBox } from "./dom.js";

const FORMATS = [
  ["native", "Native file"],
  ["onnx", "ONNX"],
  ["libsvm", "LIBSVM model"],
  ["libsvm-range", "LIBSVM range file"],
];
/** Long enough for the browser to have started on the download. */
const KEPT_MS = 60_000;

/**
 * @param {Response} response
 * @returns {Promise<void>}
 */
async function save(response) {
  const download =
    /filename="([^"]+)"/.exec(response.headers.get("content-disposition"))?.[1] ?? "model";
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}

/**
 * @param {object} model
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
export function exportCard({ id, version, params }, signal) {
  const isScaled = params.scale !== "none";
  const formats = FORMATS.filter(([format]) => isScaled || format !== "libsvm-range");
  const call = (format) => ({
    path: modelPath(id, "/export"),
    query: { format, version },
    flags: ["-fOJ"],
  });
  const problem = problemBox();
  const link = ([format, name]) => {
    // Following the link would send no key, and would show a refusal as a page of JSON.
    const onclick = (event) => {
      event.preventDefault();
      attempt(problem, async () => save(await send(call(format), signal)));
    };
    return h("a", { class: "button", href: urlOf(call(format)), onclick }, name);
  };
  const advice = "The LIBSVM model takes rows that svm-scale -r has scaled with the range file.";
  return card(
    "Export",
    h("div", { class: "row" }, formats.map(link)),
    isScaled && h("p", { class: "muted" }, advice),
    problem,
    curlBox(...formats.map(([format]) => call(format))),
  );
}
