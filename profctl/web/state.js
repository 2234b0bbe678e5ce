// The view: all that the reader has chosen. It lives in the URL's fragment, so Back and links work.

export const BLANK = {
  /** profile, compare, changes, timeline, threads, speedup or recordings. */
  tab: "",
  /** What the timeline spans. */
  source: "",
  /** The selection, or the two sides, each a source. */
  a: "",
  b: "",
  /** `b` for a profile of the second side. */
  side: "",
  where: /** @type {string[]} */ ([]),
  kind: "",
  /** A perf event, or another tool's sample type, in the place of a kind. */
  event: "",
  focus: /** @type {string[]} */ ([]),
  ignore: /** @type {string[]} */ ([]),
  hide: /** @type {string[]} */ ([]),
  no_inline: "",
  /** all or language. */
  frames: "",
  /** The label that the timeline is stacked by. */
  stack: "",
  /** The live sources as they were pinned when the reader paused. */
  paused: /** @type {string[]} */ ([]),
  inverted: "",
  zoom: "",
  search: "",
  /** The selected function. */
  fn: "",
  /** Whether its lines are shown, and not its callers. */
  lines: "",
  /** What the rows of a table stand for. */
  by: "",
  sort: "",
  per: "",
  /** Whether a diff takes its repeated measurements in turns. */
  interleave: "",
  /** Whether the two counts of one file change sides. */
  swap: "",
  /** Whether a diff lists what is within noise. */
  all: "",
  /** The time that the tracks are zoomed to, and the thread of the flame chart. */
  span: "",
  tid: "",
  /** The thread count of a sweep that is looked at. */
  threads: "",
};

/** @typedef {typeof BLANK} View */

/** @type {Readonly<View>} */
export let view = read();

/** @type {(() => void)[]} */
const watchers = [];

function read() {
  const params = new URLSearchParams(location.hash.slice(1));
  const known = Object.entries(BLANK).map(([name, blank]) => [
    name,
    Array.isArray(blank) ? params.getAll(name) : (params.get(name) ?? ""),
  ]);
  return /** @type {View} */ (Object.fromEntries(known));
}

/** @param {import("./types.js").Params} params Those without a value are left out. */
export function encode(params) {
  const pairs = Object.entries(params).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value ? [[name, String(value)]] : [])),
  );
  return new URLSearchParams(pairs);
}

/** @param {Partial<View>} changes */
export function link(changes) {
  return `#${encode({ ...view, ...changes })}`.replaceAll("%3A", ":");
}

/**
 * @param {Partial<View>} changes
 * @param {{ replace?: boolean }} options Whether Back skips the view that is left.
 */
export function go(changes, { replace = false } = {}) {
  const next = link(changes);
  if (next === link({})) return;
  history[replace ? "replaceState" : "pushState"](null, "", next);
  announce();
}

/** @param {() => void} watcher */
export function watch(watcher) {
  watchers.push(watcher);
}

export function announce() {
  view = read();
  watchers.forEach((watcher) => watcher());
}

addEventListener("popstate", announce);
