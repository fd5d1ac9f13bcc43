// The page of one version of a model.

import { modelPath, read, readAll } from "./api.js";
import { curlBox } from "./curl.js";
import { h, warningList } from "./dom.js";
import { exportCard } from "./export.js";
import { moment, typeName } from "./format.js";
import { plotCard } from "./plot.js";
import { predictCard } from "./predict.js";
import { columnsCard, metricsCard, parametersCard, searchCard } from "./report.js";
import { liveBadge, versionsCard } from "./versions.js";

/**
 * @param {string} id
 * @param {string | undefined} version Without it, the live one.
 * @param {AbortSignal} signal
 * @returns {Promise<import("./dom.js").Child>}
 */
export async function modelPage(id, version, signal) {
  const describing = { path: modelPath(id), query: { version } };
  const [model, versions] = await Promise.all([
    read(describing, signal),
    readAll({ path: modelPath(id, "/versions") }, "versions", signal),
  ]);
  const { type, kernel } = model.params;
  const summary = [
    `Version ${model.version}`,
    typeName(type),
    `${kernel} kernel`,
    moment(model.created_at),
  ];
  return [
    h(
      "header",
      {},
      h("div", { class: "row" }, h("h1", {}, model.id), liveBadge(model)),
      h("p", { class: "muted" }, summary.join(" · ")),
    ),
    warningList(model.warnings),
    h("div", { class: "pair wide-first" }, plotCard(model, signal), predictCard(model, signal)),
    metricsCard(model),
    h("div", { class: "pair" }, parametersCard(model, curlBox(describing)), columnsCard(model)),
    searchCard(model),
    versionsCard(model, versions, signal),
    exportCard(model, signal),
  ];
}
