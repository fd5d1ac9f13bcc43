// The list of models and of trainings under way.

import { readAll } from "./api.js";
import { curlBox } from "./curl.js";
import { attempt, fill, h, problemBox } from "./dom.js";
import { currentRoute, modelLink } from "./routes.js";

const place = document.getElementById("catalogue");
let latest = new AbortController();

/**
 * @param {string} href
 * @param {string} name
 * @param {string} note
 * @param {boolean} isCurrent
 * @returns {HTMLElement}
 */
function entry(href, name, note, isCurrent) {
  const attributes = { href, "aria-current": isCurrent && "page" };
  return h("li", {}, h("a", attributes, h("strong", {}, name), " ", h("small", {}, note)));
}

/** @returns {Promise<void>} */
export async function refreshCatalogue() {
  latest.abort();
  const { signal } = (latest = new AbortController());
  const [listing, problem] = [{ path: "/models" }, problemBox()];
  await attempt(problem, async () => {
    // This goes first and alone, so that a missing key costs one refusal.
    const models = await readAll(listing, "models", signal);
    const inState = (state) => readAll({ path: "/jobs", query: { state } }, "jobs", signal);
    const jobs = (await Promise.all(["running", "queued"].map(inState))).flat();
    const route = currentRoute();
    const jobEntry = ({ id, model }) =>
      entry(`#/jobs/${id}`, model, "in training", id === route.id);
    const modelEntry = ({ id, version, params }) =>
      entry(modelLink(id), id, `v${version} · ${params.type} · ${params.kernel}`, id === route.id);
    fill(
      place,
      jobs.length > 0 && [h("h2", {}, "Trainings"), h("ul", {}, jobs.map(jobEntry))],
      h("h2", {}, "Models"),
      models.length > 0
        ? h("ul", {}, models.map(modelEntry))
        : h("p", { class: "muted" }, "None yet."),
      curlBox(listing),
    );
  });
  if (problem.textContent) fill(place, problem);
}
