// A model's history: promote, roll back and delete.

import { modelPath, send } from "./api.js";
import { curlBox } from "./curl.js";
import { attempt, card, h, problemBox, table } from "./dom.js";
import { figure, moment, percent } from "./format.js";
import { go, modelLink } from "./routes.js";

/**
 * @param {object} model
 * @returns {HTMLElement}
 */
export function liveBadge({ live }) {
  return h("span", { class: live ? "badge live" : "badge" }, live ? "live" : "not live");
}

/**
 * @param {object} model
 * @returns {string}
 */
function score({ validation }) {
  if (!validation) return "–";
  return validation.confusion
    ? `${percent(validation.accuracy)} accuracy`
    : `RMSE ${figure(validation.rmse)}`;
}

/**
 * @param {object} model The version on show.
 * @param {object[]} versions Oldest first.
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
export function versionsCard(model, versions, signal) {
  const { id } = model;
  const live = versions.find((one) => one.live)?.version ?? 0;
  const problem = problemBox();
  const promoting = (version) => ({
    method: "PUT",
    path: modelPath(id, "/live"),
    json: { version },
  });
  const deleting = (rest) => ({ method: "DELETE", path: modelPath(id, rest) });
  const perform = (call, next, question) => () => {
    if (question && !confirm(question)) return;
    attempt(problem, () => send(call, signal).then(() => go(next)));
  };

  const actions = (version) => {
    const verb = version < live ? "Roll back" : "Promote";
    const promote = {
      "aria-label": `${verb}${version < live ? " to" : ""} version ${version}`,
      onclick: perform(promoting(version), modelLink(id)),
    };
    const remove = {
      class: "danger",
      "aria-label": `Delete version ${version}`,
      onclick: perform(
        deleting(`/versions/${version}`),
        modelLink(id),
        `Delete version ${version} of ${id}?`,
      ),
    };
    return h(
      "div",
      { class: "actions" },
      h("button", promote, verb),
      h("button", remove, "Delete"),
    );
  };
  const row = (one) => [
    h(
      "a",
      { href: modelLink(id, one.version), "aria-current": one.version === model.version && "page" },
      `v${one.version}`,
    ),
    one.live ? liveBadge(one) : actions(one.version),
    score(one),
    one.params.kernel,
    one.training.support_vectors,
    moment(one.created_at),
  ];
  const headings = ["Version", "State", "Score", "Kernel", "Support vectors", "Created"];
  const removeAll = perform(deleting(), "#/", `Delete ${id} and all its versions?`);
  const other = model.live ? versions.findLast((one) => !one.live) : model;
  return card(
    "Versions",
    table("Versions", headings, versions.toReversed().map(row)),
    problem,
    h(
      "div",
      { class: "row" },
      h("a", { class: "button", href: `#/train/${id}` }, "Train a new version"),
      h("button", { class: "danger", onclick: removeAll }, "Delete the model"),
    ),
    curlBox(
      { path: modelPath(id, "/versions") },
      ...(other ? [promoting(other.version), deleting(`/versions/${other.version}`)] : []),
      deleting(),
    ),
  );
}
