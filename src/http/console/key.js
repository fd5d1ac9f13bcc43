// The API key, and the dialog that asks for it.

const STORED_AS = "widelane-key";
const dialog = document.getElementById("key-dialog");
const input = document.getElementById("key");
const forget = document.getElementById("forget-key");

/** @type {Promise<void> | undefined} Requests that are refused together share one question. */
let asking;

/** @returns {string | null} */
export function currentKey() {
  return sessionStorage.getItem(STORED_AS);
}

/**
 * @param {string} problem Why the last key would not do, if there was one.
 * @returns {Promise<void>} Settles when the dialog closes.
 */
export function askForKey(problem) {
  asking ??= new Promise((resolve) => {
    document.getElementById("key-problem").textContent = problem;
    dialog.addEventListener("close", () => resolve(), { once: true });
    dialog.showModal();
  }).finally(() => (asking = undefined));
  return asking;
}

dialog.addEventListener("cancel", (event) => event.preventDefault());
dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(STORED_AS, input.value.trim());
  input.value = "";
  forget.hidden = false;
  dialog.close();
});

forget.hidden = !currentKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(STORED_AS);
  location.reload();
});
