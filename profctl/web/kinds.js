// The switch between kinds of time and of memory, and the menu of a source's events.

import { get } from "./api.js";
import { el, menu, segments } from "./dom.js";
import { pinned } from "./question.js";
import { event, kind, session, shown } from "./session.js";
import { go } from "./state.js";

const KINDS = [
  ["cpu", "CPU"],
  ["off-cpu", "Off-CPU"],
  ["wall", "Wall"],
  ["resident", "Memory"],
  ["allocated", "Allocated"],
  ["retained", "Retained"],
];
/** These are offered only where they were recorded. */
const RARE = ["allocated", "retained"];
const NO_EVENT = "none";

/** @returns {import("./types.js").Part} */
export function kindSwitch() {
  /** @param {string} next */
  function choose(next) {
    const isUsual = next === session.flags.kind && !session.flags.event;
    // Resident memory has other rows, and no stacks to filter.
    const rows = (next === "resident") !== (kind() === "resident") && { by: "", sort: "", focus: [], ignore: [] };
    go({ kind: isUsual ? "" : next, event: "", zoom: "", ...rows });
  }
  const kinds = segments("Kind", KINDS, choose);
  const events = menu("Event", (name) => (name === NO_EVENT ? choose("cpu") : go({ event: name, kind: "", zoom: "" })));
  const NONE = { kinds: /** @type {string[]} */ ([]), events: /** @type {string[]} */ ([]) };
  let [asked, found] = ["", NONE];

  function draw() {
    kinds.show(event() ? "" : kind());
    kinds.element.querySelectorAll("button").forEach((one, at) => {
      const [name] = KINDS[at];
      one.hidden = RARE.includes(name) && name !== kind() && !found.kinds.includes(name);
    });
    events.element.hidden = !event() && (found.events.length === 0 || found.events.length + found.kinds.length < 2);
    events.show([NO_EVENT, ...found.events], event() || NO_EVENT);
  }

  /** @param {string} word */
  async function ask(word) {
    asked = word;
    const answer = await get("types", { source: pinned(word) }).catch(() => NONE);
    if (asked !== word) return;
    found = answer;
    draw();
  }

  return {
    element: el("div", "row kinds", events.element, kinds.element),
    update() {
      if (shown() !== asked) ask(shown());
      draw();
    },
  };
}
