// The one question that all parts of the page and all downloads answer: the view's sources, pinned
// to recording IDs and absolute times, and its filters.

import { get, isOffline } from "./api.js";
import { pair, session, shown, sides, source } from "./session.js";
import { view } from "./state.js";

/** @import { Resolved } from "./types.js" */

/** By the source as it was typed; null for one that the server does not know. @type {Map<string, Resolved | null>} */
let resolved = new Map();
let snapshot = "";
forget();

/** Makes the next update ask again what its sources are, and read the store again. */
export function forget() {
  [resolved, snapshot] = [new Map(), newSnapshot()];
}

function newSnapshot() {
  return Math.random().toString(36).slice(2);
}

export const typedSources = () => [...new Set([source(), ...pair()])].filter(Boolean);

/** @param {string} word */
export const facts = (word) => resolved.get(word);

/** @param {string} word */
export const pinned = (word) => facts(word)?.source ?? word;

/** A source that the server has derived from a pinned one, as it would be typed. @param {string} word */
export function unpinned(word) {
  const [typed, own] = [...resolved].find(([, one]) => one && word.startsWith(one.source)) ?? [];
  return own ? typed + word.slice(own.source.length) : word;
}

export const isLive = () => typedSources().some((word) => facts(word)?.live);

/** What a pause writes into the URL: each live source as it was typed, and as it is pinned. */
export const moment = () => typedSources().flatMap((word) => (facts(word)?.live ? `${word}|${pinned(word)}` : []));

/** @param {string} word */
const heldAt = (word) => view.paused.find((one) => one.startsWith(`${word}|`))?.slice(word.length + 1) ?? "";

/** @param {string} word */
const isResolved = (word) => resolved.has(word) && (!heldAt(word) || !facts(word) || heldAt(word) === pinned(word));

export const needsResolving = () => session.store && !isOffline && !typedSources().every(isResolved);

/** @param {string} word @returns {Promise<Resolved | null>} A failure is shown by the part that then meets it. */
export async function ask(word) {
  const held = heldAt(word);
  /** @type {Resolved | null} */
  const answer = await get("resolve", { source: held || word }).catch(() => null);
  return answer && held ? { ...answer, source: held, live: true } : answer;
}

export async function resolve() {
  const words = typedSources();
  const answers = await Promise.all(words.map((word) => (isResolved(word) ? (facts(word) ?? null) : ask(word))));
  if (String(words) === String(typedSources())) resolved = new Map(words.map((word, at) => [word, answers[at]]));
}

/** The recording in which ranges were selected, if the source's name has come to mean another. */
export function formerRecording() {
  const [own, { recording, range } = {}] = [facts(source()), facts(view.a) ?? undefined];
  const isSelection = recording && range && view.a.startsWith(recording) && (!view.b || view.b.startsWith(recording));
  return isSelection && own?.recording && own.recording !== recording ? recording + own.labels : "";
}

/** Moves a live source on. @param {string} word @param {Resolved} newer */
export function advance(word, newer) {
  // A recording without a window is pinned to its ID alone, as it is once it has ended.
  if (facts(word)?.live && !newer.live) snapshot = newSnapshot();
  if (resolved.has(word)) resolved.set(word, newer);
}

export const labelFilters = () => ({ where: view.where, kind: view.kind, event: view.event, names: "true" });

/** With the snapshot, the server reads a source once for all parts. */
export function filters() {
  const { focus, ignore, hide, no_inline, frames } = view;
  return { ...labelFilters(), focus, ignore, hide, no_inline, frames, snapshot };
}

export const profileParams = () => ({ source: pinned(shown()), ...filters() });

/** An offline report holds one diff, on the terms with which it was saved. */
export function diffParams() {
  const words = Object.fromEntries(Object.entries(sides()).map(([side, word]) => [side, pinned(word)]));
  const { by, per, swap, interleave } = view;
  return { ...words, ...(isOffline ? {} : { by, per, swap, interleave }), ...filters() };
}
