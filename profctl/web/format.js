// Costs, shares and times as people read them, in the forms of profctl's reports.

/** @param {number} value Whole numbers come in full, others to three digits. */
export function number(value) {
  if (Number.isInteger(value) || Math.abs(value) >= 99.95) return Math.round(value).toLocaleString("en-US");
  return value.toPrecision(3);
}

/** `1.50 MiB`. @param {number} count */
function bytes(count) {
  const step = [4, 3, 2, 1].find((power) => Math.abs(count) >= 1023.5 * 1024 ** (power - 1)) ?? 0;
  const scaled = count / 1024 ** step;
  const digits = step === 0 || Math.abs(scaled) >= 99.95 ? number(scaled) : scaled.toPrecision(3);
  return `${digits} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

/** `418 ms`, `26,074,728 Ir`. @param {number} value @param {string} unit */
export function cost(value, unit) {
  if (unit === "percent") return `${value.toFixed(2)}%`;
  if (unit === "bytes") return bytes(value);
  if (unit !== "nanoseconds") return `${number(value)} ${value === 1 && unit === "samples" ? "sample" : unit}`;
  if (value === 0) return "0";
  const step = [3600e9, 1e9, 1e6, 1e3].findIndex((size, at) => Math.abs(value) >= size * (at ? 0.9995 : 2));
  const scaled = value / ([3600e9, 1e9, 1e6, 1e3][step] ?? 1);
  const digits = Math.abs(scaled) >= 99.95 ? number(scaled) : scaled.toPrecision(3);
  return `${digits} ${["h", "s", "ms", "µs"][step] ?? "ns"}`;
}

/** For a column, which names only the units that are scaled. @param {number} value @param {string} unit */
export function bare(value, unit) {
  return ["nanoseconds", "bytes", "percent"].includes(unit) ? cost(value, unit) : number(value);
}

/** @param {number} part @param {number} whole */
export function share(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** `+20%`, `4.5x`, `new`. @param {number} before @param {number} after */
export function change(before, after) {
  if (before === 0 || after === 0) return before === 0 ? "new" : "gone";
  if (after >= 4 * before) return `${(after / before).toFixed(1)}x`;
  const percent = 100 * (after / before - 1);
  return `${percent > 0 ? "+" : ""}${percent.toFixed(Math.abs(percent) < 2.95 ? 1 : 0)}%`;
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A stretch of wall time. @param {number} seconds */
export function length(seconds) {
  if (seconds < 100) return cost(seconds * 1e9, "nanoseconds");
  if (seconds < 6000) return `${(seconds / 60).toFixed(seconds < 600 ? 1 : 0)} min`;
  return seconds < 200_000 ? `${(seconds / 3600).toFixed(1)} h` : `${(seconds / 86400).toFixed(1)} days`;
}

/** A message of the server as a sentence. @param {string} text */
export function sentence(text) {
  const first = text.replace(
    /^(the|this|no|nothing|there|a|too|only|it|give|waiting|history)\b/,
    (word) => word[0].toUpperCase() + word.slice(1),
  );
  return /[.?]$/.test(first) ? first : `${first}.`;
}
