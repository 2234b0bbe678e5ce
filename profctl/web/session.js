// What the server shows, and what the view asks of it.

import { diffRoute, get, isOffline } from "./api.js";
import { view } from "./state.js";

/** @import { Recordings, Session, ShortNames } from "./types.js" */

/** @type {Session} */
export let session;

/** Whether an offline report is that of a diff. */
let holdsDiff = false;

let usualSource = "";
/** @type {string[]} */
let usualPair = [];

export async function openSession() {
  session = await get("session");
  usualSource = session.sources[0] ?? "";
  usualPair = session.sources.length > 1 ? session.sources : [];
  if (isOffline) {
    if (session.view && !location.hash) history.replaceState(null, "", `#${session.view}`);
    const route = await diffRoute();
    holdsDiff = route !== "";
    usualPair = (holdsDiff && (await get(route, sides())).sources) || [];
  } else if (!usualSource) {
    usualSource = await get("recordings", { limit: 1 }).then(latest, () => "");
  }
}

/** The last hour of history, or else the newest recording. @param {Recordings} list */
function latest({ stores, recordings }) {
  const history = stores.find((store) => store.history_end);
  const [start, end] = [history?.history_start, history?.history_end].map((time) => Date.parse(time ?? ""));
  const newest = recordings.at(-1);
  if (!history || (newest && Date.parse(newest.start) > end)) return newest ? (newest.name ?? newest.id) : "";
  if (Date.now() - end > 120_000) return rangeWord([Math.max(start, end - 3600_000), end]);
  return end - start > 900_000 ? "1h" : end - start > 300_000 ? "15m" : "5m";
}

/** @param {number[]} range In milliseconds. */
export const rangeWord = (range) => range.map((time) => new Date(time).toISOString()).join("..");

/** The range that a source names as the timeline writes it, if it does. @param {string} word */
export function rangeOf(word) {
  const range = word
    .match(/([\d-]{10}T[\d:.]+Z)\.\.([\d-]{10}T[\d:.]+Z)/)
    ?.slice(1)
    .map(Date.parse);
  return range?.every(Number.isFinite) ? range : null;
}

export function tab() {
  if (view.tab) return view.tab;
  return holdsDiff ? "compare" : usualSource || view.source || isOffline ? "profile" : "recordings";
}

/** The source that was chosen last, before any range was selected in it. */
export const source = () => view.source || usualSource;

/** The selection, or the two sides, as far as there are any. */
export const pair = () => (view.a || view.b || view.source ? [view.a, view.b] : usualPair);

/** The source that the profile tab shows. */
export const shown = () => pair()[view.side === "b" ? 1 : 0] || source();

/** What the timeline spans: what is shown, or the source that it was selected from. */
export const spanned = () =>
  !isOffline && (["compare", "changes"].includes(tab()) || rangeOf(shown())) ? source() : shown();

/** The sides of the diff. Without either, the source may hold both. @returns {Record<string, string>} */
export function sides() {
  if ((view.a || view.b) && !isOffline) return { before: view.a, after: view.b };
  const [before, after] = session.sources;
  return after && !view.source ? { before, after } : { source: source() };
}

export const kind = () => view.kind || (view.event ? "cpu" : session.flags.kind);
export const event = () => view.event || (view.kind ? "" : (session.flags.event ?? ""));

/** A speedup stack is of a whole sweep, and a side of a comparison is only part of one. */
export const ofScaling = () => (!isOffline && (tab() === "speedup" || view.b) ? source() : shown());

/** @type {WeakMap<ShortNames, Map<string, string>>} */
const numbered = new WeakMap();

/** Names that would look alike are numbered. @param {string} name @param {ShortNames} shortNames */
export function shortName(name, shortNames) {
  if (session.flags.verbatim || !Object.hasOwn(shortNames, name)) return name;
  if (!numbered.has(shortNames)) {
    const alike = Map.groupBy(Object.keys(shortNames), (whole) => shortNames[whole]);
    const pairs = [...alike].flatMap(([short, all]) =>
      all.map((whole, at) => /** @type {const} */ ([whole, all.length > 1 ? `${short} #${at + 1}` : short])),
    );
    numbered.set(shortNames, new Map(pairs));
  }
  return numbered.get(shortNames)?.get(name) ?? name;
}
