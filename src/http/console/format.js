// Values as people read them.

const TYPES = {
  c_svc: "C-SVC classifier",
  nu_svc: "ν-SVC classifier",
  epsilon_svr: "ε-SVR regression",
  nu_svr: "ν-SVR regression",
  one_class: "One-class outlier detector",
};

/**
 * Rounds a measurement. Labels never pass through here: they are shown as they came.
 * @param {unknown} value
 * @returns {string}
 */
export function figure(value) {
  if (value == null) return "–";
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number" || Number.isInteger(value)) return String(value);
  return String(Math.abs(value) >= 1000 ? Number(value.toFixed(1)) : Number(value.toPrecision(4)));
}

/**
 * @param {number | null} share
 * @returns {string}
 */
export function percent(share) {
  return share == null ? "–" : `${(100 * share).toFixed(1)}%`;
}

/**
 * @param {string} timestamp
 * @returns {string}
 */
export function moment(timestamp) {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/**
 * @param {string} type
 * @returns {string}
 */
export function typeName(type) {
  return TYPES[type] ?? type;
}

/** @returns {[type: string, name: string][]} */
export function typeChoices() {
  return Object.entries(TYPES);
}
