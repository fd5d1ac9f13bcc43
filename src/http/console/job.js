// A training's progress.

import { Unavailable, read, readEvents, send } from "./api.js";
import { refreshCatalogue } from "./catalogue.js";
import { curlBox } from "./curl.js";
import { attempt, card, fill, h, problemBox } from "./dom.js";
import { figure } from "./format.js";
import { go, modelLink } from "./routes.js";

const RECONNECT_MS = 1000;

/**
 * @param {object} job
 * @returns {boolean}
 */
function isActive(job) {
  return job.state === "queued" || job.state === "running";
}

/**
 * @param {object} progress
 * @returns {number | undefined} The share done, where there is something to count.
 */
function shareDone({ phase, machines_done, machines, candidates_done, candidates }) {
  const isFolding = phase === "searching" || phase === "validating";
  if (candidates > 0) return isFolding ? candidates_done / candidates : undefined;
  return phase === "training" && machines > 1 ? machines_done / machines : undefined;
}

/**
 * @param {object} progress
 * @returns {string}
 */
function detail({ machines_done, candidates_done, candidates, iterations, gap, tol }) {
  const parts = [
    candidates > 1 && `${Math.floor(candidates_done)} of ${Math.ceil(candidates)} candidates`,
    machines_done > 1 && `${machines_done} machines trained`,
    iterations > 0 && `${iterations.toLocaleString()} iterations`,
    gap != null && tol != null && `gap ${figure(gap)}, done at ${figure(tol)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * Shows a job until it ends, then opens the model that it made.
 * @param {object} job
 * @param {HTMLElement} place
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export async function followJob(job, place, signal) {
  const events = { path: `/jobs/${job.id}/events`, flags: ["-N"] };
  const cancelling = { method: "POST", path: `/jobs/${job.id}/cancel` };
  const bar = h("progress", { "aria-label": "Training progress" });
  const status = h("p", { class: "phase", role: "status" });
  const [counts, problem] = [h("p", { class: "muted" }), problemBox()];
  const onclick = () => attempt(problem, () => send(cancelling, signal));
  const cancel = h("button", { type: "button", onclick }, "Cancel");
  const curl = curlBox(events, cancelling);
  // Cancel sits above the counts, whose changing length would move it under the pointer.
  const top = h("div", { class: "row" }, status, cancel);
  fill(place, card("Progress", top, bar, counts, problem, curl));
  place.scrollIntoView({ block: "nearest" });

  const show = () => {
    const share = shareDone(job.progress);
    if (share === undefined) bar.removeAttribute("value");
    else bar.value = share;
    const phase = job.state === "running" ? job.progress.phase : job.state;
    // A screen reader speaks every change, so the same words are not written again.
    if (status.textContent !== phase) status.textContent = phase;
    counts.textContent = detail(job.progress);
    bar.hidden = cancel.hidden = !isActive(job);
  };
  show();
  while (isActive(job)) {
    try {
      for await (job of readEvents(events, signal)) show();
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
    }
    if (isActive(job)) {
      status.textContent = "reconnecting";
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    }
  }
  if (job.state === "succeeded") return go(modelLink(job.model, job.version));
  if (job.state === "failed") problem.textContent = job.error.error;
  await refreshCatalogue();
}

/**
 * The page of a training that was started earlier, or elsewhere.
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Promise<HTMLElement[]>}
 */
export async function jobPage(id, signal) {
  const job = await read({ path: `/jobs/${encodeURIComponent(id)}` }, signal);
  const [place, problem] = [h("div"), problemBox()];
  attempt(problem, () => followJob(job, place, signal));
  return [h("h1", {}, `Training ${job.model}`), place, problem];
}
