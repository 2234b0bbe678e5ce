// Fields that take a source, and the bar that says what is shown.

import { get, isOffline } from "./api.js";
import { combobox } from "./combobox.js";
import { el, fill, segments } from "./dom.js";
import { filterBar } from "./filters.js";
import { length } from "./format.js";
import { liveButton } from "./live.js";
import { facts, forget, typedSources } from "./question.js";
import { ofScaling, pair, rangeOf, session, source, spanned, tab } from "./session.js";
import { BLANK, announce, go, view } from "./state.js";
import { local, span, zoneName } from "./time.js";

/** @import { Suggestion } from "./combobox.js" */
/** @import { Part, Recordings } from "./types.js" */

const RANGES = ["5m", "15m", "1h", "6h", "1d", "7d", "30d"];

/** The parts of the view that a new source resets. */
export const FRESH = {
  a: "",
  b: "",
  side: "",
  zoom: "",
  fn: "",
  span: "",
  tid: "",
  threads: "",
  paused: [],
  swap: "",
  interleave: "",
};

/** A name means its newest recording, so older ones go by ID. @param {Recordings} list */
export function newestFirst({ recordings }) {
  const newest = new Map(recordings.map((one) => [one.name, one.id]));
  return recordings.map((one) => ({ ...one, word: (newest.get(one.name) === one.id && one.name) || one.id })).reverse();
}

/** @param {string} typed @returns {Promise<Suggestion[]>} */
async function suggest(typed) {
  const recordings = session.store ? newestFirst(await get("recordings")) : [];
  const all = [
    ...session.sources.map((text) => ({ text, hint: "" })),
    ...recordings.flatMap((one) => [
      { text: one.word, hint: `${local(Date.parse(one.start)).slice(0, 16)} · ${length(one.seconds)}` },
      ...one.variants.map((variant) => ({ text: one.word + variant, hint: "" })),
    ]),
    ...(session.store ? [{ text: "2h..1h", hint: "from two hours ago to one" }] : []),
  ];
  return all.filter(({ text }) => text.toLowerCase().includes(typed.toLowerCase()));
}

/** The part before a range or labels. @param {string} word */
const stem = (word) => word.replace(/(\[[^[]*\.\.[^[]*\])?(@[\w.-]+=.*)?$/s, "");

/** A source as people read it. @param {string} word @param {boolean} isDated Even if it is of today. */
export function describeSource(word, isDated = false) {
  const [given, title] = Object.entries(session.titles).find(([given]) => word.startsWith(given)) ?? ["", ""];
  const name = typedSources().find((typed) => facts(typed)?.recording === stem(word));
  const named = name ? stem(name) + word.slice(stem(word).length) : title + word.slice(given.length);
  const range = rangeOf(named);
  return range ? named.replace(/[\d-]{10}T[\d:.]+Z\.\.[\d-]{10}T[\d:.]+Z/, span(range, isDated)) : named;
}

/** Filters suit another range of history, or another part of a recording, and little else. @param {string} word */
function open(word) {
  const isRange = (/** @type {string} */ text) => /^\d+[smhd]\b|^\d.*\.\./.test(stem(text));
  const isRelated = stem(word) === stem(source()) || (isRange(word) && isRange(source()));
  forget();
  go({ ...(isRelated ? FRESH : BLANK), tab: view.tab, source: word });
  announce();
}

/** @param {string} label @param {(word: string) => void} choose */
export function sourceField(label, choose) {
  if (isOffline) {
    const element = el("b", "fixed-source");
    return {
      element,
      show: (/** @type {string} */ word) => void fill(element, describeSource(word)),
    };
  }
  const placeholder = session.store ? "A recording, 15m, or 14:00..14:15" : "A file";
  let shown = "";
  const field = combobox({ label, placeholder }, suggest, (text) =>
    choose(text === describeSource(shown) ? shown : text.replace(" – ", "..")),
  );
  return { element: field.element, show: (/** @type {string} */ word) => field.show(describeSource((shown = word))) };
}

/** @returns {Part} */
export function sourceBar() {
  const field = sourceField("Source", open);
  const ranges = segments(
    "The last",
    RANGES.map((range) => [range]),
    open,
  );
  const side = segments(
    "Side",
    [
      ["", "Before"],
      ["b", "After"],
    ],
    (side) => go({ side, zoom: "" }),
  );
  const [filters, live] = [filterBar(), liveButton()];
  return {
    element: el(
      "div",
      "bar",
      field.element,
      session.store && !isOffline && ranges.element,
      session.store && el("span", { class: "quiet zone", title: "The zone of all times on this page" }, zoneName()),
      live.element,
      side.element,
      filters.element,
    ),
    update() {
      field.element.hidden = isOffline && tab() === "compare";
      const isOfScaling = ["speedup", "threads"].includes(tab());
      field.show(isOfScaling ? ofScaling() : spanned());
      side.element.hidden = tab() === "compare" || !pair()[1] || (isOfScaling && !isOffline);
      side.show(view.side);
      ranges.show(spanned());
      filters.update();
      live.update();
    },
  };
}
