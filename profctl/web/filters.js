// The filters in force, and a field that suggests more.

import { get, isOffline } from "./api.js";
import { combobox } from "./combobox.js";
import { button, el, fill, focusGraph, icon } from "./dom.js";
import { cost, share } from "./format.js";
import { labelFilters, pinned } from "./question.js";
import { sweepLabels } from "./scaling.js";
import { session, shown, tab } from "./session.js";
import { go, view } from "./state.js";

/** @import { Suggestion } from "./combobox.js" */
/** @import { Named, Params, Part } from "./types.js" */

const PATTERNS = /** @type {const} */ ([
  ["focus", "keep stacks that match a pattern"],
  ["ignore", "drop stacks that match"],
  ["hide", "charge matching frames to their callers"],
]);
const NO_INLINE = "no inlined frames";

/** These tabs account for all of a program's time. */
const takesStacks = () => !["speedup", "threads"].includes(tab());

/** The last answer is kept, since every letter that is typed asks again. */
let last = { key: "", time: 0, answer: Promise.resolve(/** @type {any} */ (null)) };

/** @param {string} route @param {Params} more */
function recent(route, more = {}) {
  const params = { source: pinned(shown()), ...labelFilters(), ...more };
  const key = JSON.stringify([route, params]);
  if (key !== last.key || Date.now() - last.time > 10_000) last = { key, time: Date.now(), answer: get(route, params) };
  return last.answer;
}

/** @returns {Promise<string[]>} */
export const labelKeys = () =>
  recent("labels").then(
    ({ keys }) => keys,
    () => [],
  );

/** @param {string} typed @returns {Promise<Suggestion[]>} */
async function suggest(typed) {
  const [, key, part] = typed.match(/^([^=:]+)=(.*)$/s) ?? [];
  const holds = (/** @type {string} */ text, /** @type {string} */ part) =>
    text.toLowerCase().includes(part.toLowerCase());
  if (key) {
    /** @type {{ rows: Named[], total: number, unit: string }} */
    const { rows, total, unit } = await recent("values", { key: key.trim(), limit: 20_000 });
    const hint = (/** @type {Named} */ row) =>
      `${row.name ? "" : "no such label · "}${cost(row.cost, unit)} · ${share(row.cost, total)}`;
    return rows.filter((row) => holds(row.name, part)).map((row) => ({ text: `${key}=${row.name}`, hint: hint(row) }));
  }
  return [
    ...(await labelKeys()).map((key) => ({ text: `${key}=`, hint: "label", isStart: true })),
    ...(takesStacks() ? PATTERNS : []).map(([name, hint]) => ({ text: `${name}:`, hint, isStart: true })),
    ...(takesStacks() ? [{ text: NO_INLINE, hint: "charge them to their hosts" }] : []),
  ].filter(({ text }) => holds(text, typed));
}

/** Keeps one value for each key, since no sample has two. @param {string} key @param {string} value */
export function filterBy(key, value) {
  go({ where: [...view.where.filter((one) => !one.startsWith(`${key}=`)), `${key}=${value}`] });
}

/** @param {typeof PATTERNS[number][0]} name @param {string} pattern @param {Partial<typeof view>} more */
export function addPattern(name, pattern, more = {}) {
  go({ [name]: [...new Set([...view[name], pattern])], zoom: "", ...more });
}

/** @param {string} text */
function accept(text) {
  const [, word = "", pattern] = text.match(/^(focus|ignore|hide)\s*:\s*(.+)$/is) ?? [];
  const [name] = PATTERNS.find(([name]) => name === word.toLowerCase()) ?? [];
  const [, key, value] = text.match(/^([^=]+?)\s*=\s*(.*)$/s) ?? [];
  if (!takesStacks() && key === "threads") go({ threads: value });
  else if (!takesStacks() && text && (name || !key || sweepLabels([`${key}=`]).length === 0))
    return "This tab accounts for all of a program's time; that filter applies under Profile.";
  else if (name) addPattern(name, pattern);
  else if (key) filterBy(key, value);
  else if (text === NO_INLINE) go({ no_inline: "true", zoom: "" });
  else if (text) return "Write KEY=VALUE for a label, or focus:PATTERN for a function.";
  return undefined;
}

/**
 * @param {{ where: string[], no_inline: unknown } & Record<typeof PATTERNS[number][0], string[]>} filters
 * @returns {[string, Partial<typeof view>][]} Each as text, with the change that removes it.
 */
function listed(filters) {
  /** @type {ReturnType<typeof listed>} */
  const list = filters.where.map((one) => [one, { where: view.where.filter((other) => other !== one) }]);
  for (const [name] of PATTERNS) {
    for (const one of filters[name])
      list.push([`${name}: ${one}`, { [name]: view[name].filter((other) => other !== one) }]);
  }
  if (filters.no_inline) list.push([NO_INLINE, { no_inline: "" }]);
  return list;
}

const given = () => listed({ ...session.flags, ...session.flags.patterns });

/** The filters of the view that the tab applies. */
function applied() {
  return listed(
    takesStacks() ? view : { where: sweepLabels(view.where), focus: [], ignore: [], hide: [], no_inline: "" },
  );
}

/** All that are in force, as text. */
export const filterTexts = () => [...given(), ...applied()].map(([text]) => text);

/** @param {string} text @param {() => void} [remove] */
function chip(text, remove) {
  const closer = remove && button(icon("close"), remove, { class: "plain", "aria-label": `Remove ${text}` });
  return el("span", { class: "chip", title: text }, el("span", {}, text), closer);
}

/** @returns {Part} */
export function filterBar() {
  const chips = el("div", "chips");
  let drawn = "";
  const field = combobox({ label: "Filter", placeholder: "Filter by label or function" }, suggest, accept);
  return {
    element: el("div", "filters", chips, !isOffline && field.element),
    update() {
      const key = JSON.stringify(applied());
      if (key === drawn) return;
      const hadFocus = chips.contains(document.activeElement);
      drawn = key;
      // An offline report has no switch that would say so.
      const frames = isOffline && session.flags.frames === "language" && chip("language frames");
      fill(
        chips,
        frames,
        ...given().map(([text]) => chip(text)),
        ...applied().map(([text, undo]) => chip(text, () => go(undo))),
      );
      if (hadFocus) focusGraph();
    },
  };
}
