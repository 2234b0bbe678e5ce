// The compare tab: two sides, their verdicts and the differential graph.

import { Failure, isOffline } from "./api.js";
import { combobox } from "./combobox.js";
import { button, el, icon } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { groupingMenu } from "./functions.js";
import { message } from "./panel.js";
import { diffParams, facts, unpinned } from "./question.js";
import { residentCard } from "./resident.js";
import { kind, sides } from "./session.js";
import { sourceField } from "./sources.js";
import { go, view } from "./state.js";
import { verdictsCard } from "./verdicts.js";

/** @import { Part } from "./types.js" */

const BASES = [
  { text: "second", hint: "" },
  { text: "run", hint: "" },
  { text: "share", hint: "of the total" },
  { text: "1,1", hint: "or the operations before and after" },
];

function invitation() {
  const missing = view.a ? "second" : "first";
  const how = document.querySelector(".timeline")?.checkVisibility()
    ? `Drag across the timeline to select the ${missing} range, or name a source above.`
    : "Name a source for each side above.";
  return message(view.a ? "Now choose what to compare it with" : "Choose two things to compare", how);
}

/** @returns {Part} */
export function compareTab() {
  /** The source that gives each side alone. */
  let words = ["", ""];
  const set = (/** @type {string[]} */ [a, b]) => go({ a, b, zoom: "", swap: "", interleave: "" });
  const fields = [
    sourceField("Before", (word) => set([word, words[1]])),
    sourceField("After", (word) => set([words[0], word])),
  ];
  const openers = ["", "b"].map((side) => {
    const open = () => go({ tab: "profile", a: words[0], b: words[1], side, zoom: "" });
    return button(side ? "After" : "Before", open, {
      class: `side-title ${side ? "after" : "before"}`,
      title: "Show this side alone",
    });
  });
  // The two counts of one file are no sources of their own. The numbers of operations go with their sides.
  const swapSides = () =>
    go({
      ...(words[0] || words[1] ? { a: words[1], b: words[0] } : { swap: view.swap ? "" : "true" }),
      per: view.per.split(",").reverse().join(","),
      zoom: "",
    });
  const swap = button(icon("swap"), swapSides, {
    "aria-label": "Swap the sides",
    title: "Swap the sides",
  });
  const per = combobox(
    { label: "Per", placeholder: "default, or N,M" },
    async () => BASES,
    (per) => go({ per }),
  );
  const perField = el("div", "menu", el("span", {}, "Per"), per.element);
  const grouping = groupingMenu({ zoom: "", fn: "" });
  const terms = isOffline ? [] : [swap, el("span", "spring"), perField, grouping.element];
  const bar = el("div", "bar sides", openers[0], fields[0].element, openers[1], fields[1].element, ...terms);

  const graph = new FlameGraph("diff-flame");
  const verdicts = verdictsCard((diff) => {
    if (sides().source !== undefined || isOffline) showSides(diff?.sources?.map(unpinned) ?? ["", ""]);
    graph.knowFormerNames(diff?.moves.filter(({ how }) => how === "renamed") ?? []);
    lay(true);
  });

  const resident = residentCard("resident-diff", ({ sources }) => {
    if (sides().source !== undefined || isOffline) showSides(sources?.map(unpinned) ?? ["", ""]);
  });
  const card = () => (kind() === "resident" ? resident : verdicts);

  /** @param {string[]} sources */
  function showSides(sources) {
    words = sources;
    fields.forEach((field, at) => field.show(words[at] || (isOffline ? `count ${view.swap ? 2 - at : at + 1}` : "")));
    openers.forEach((opener, at) => (opener.disabled = !words[at]));
  }

  /** @param {boolean} hasDiff */
  function lay(hasDiff) {
    graph.element.hidden = verdicts.notes.hidden = !hasDiff || card() === resident;
    verdicts.element.classList.toggle("alone", !hasDiff);
  }

  /** @param {unknown} error */
  function failed(error) {
    lay(false);
    if (!sides().source) return;
    showSides(["", ""]);
    if (error instanceof Failure && error.code === "one-side") card().panel.cover(invitation());
  }

  return {
    element: el("div", "tab", bar, verdicts.element, resident.element, graph.element, verdicts.notes),
    update() {
      const { before = "", after = "", source } = sides();
      if (source === undefined) showSides([before, after]);
      swap.setAttribute("aria-pressed", String(source !== undefined && view.swap !== ""));
      per.show(view.per);
      grouping.update();
      resident.element.hidden = card() !== resident;
      verdicts.element.hidden = perField.hidden = grouping.element.hidden = card() === resident;
      if (source === undefined ? !before || !after : facts(source)?.range && !facts(source)?.recording) {
        showSides([before, after]);
        lay(false);
        return card().panel.say(invitation());
      }
      card().update(diffParams(), failed);
      if (card() === resident) return lay(false);
      if (verdicts.panel.element.matches("[aria-busy=false]:not(.has-notice)")) lay(true);
      graph.update(diffParams());
    },
  };
}
