// Shows the page that the address names.

import { refreshCatalogue } from "./catalogue.js";
import { attempt, fill, problemBox } from "./dom.js";
import { jobPage } from "./job.js";
import { modelPage } from "./model.js";
import { currentRoute } from "./routes.js";
import { trainPage } from "./train.js";

const main = document.querySelector("main");
let visit = new AbortController();

/**
 * @param {AbortSignal} signal Fires when the user leaves the page.
 * @returns {Promise<import("./dom.js").Child>}
 */
async function build(signal) {
  const { page, id, version } = currentRoute();
  if (page === "models" && id) return modelPage(id, version, signal);
  if (page === "jobs" && id) return jobPage(id, signal);
  return trainPage(id, signal);
}

/** @returns {Promise<void>} */
async function render() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  await refreshCatalogue();
  const problem = problemBox();
  let content = problem;
  await attempt(problem, async () => (content = await build(signal)));
  if (signal.aborted) return;
  fill(main, content);
  document.title = [main.querySelector("h1")?.textContent, "widelane"].filter(Boolean).join(" · ");
}

addEventListener("hashchange", async () => {
  await render();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
render();
