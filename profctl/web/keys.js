// The keys that work anywhere, and the sheet that lists all keys.

import { el } from "./dom.js";
import { tab } from "./session.js";
import { go, view } from "./state.js";
import { switchTheme } from "./theme.js";

const KEYS = [
  ["/", "Search functions"],
  ["f", "Add a filter"],
  ["s", "Choose a source"],
  ["g", "Go to the graph"],
  ["t", "Go to the timeline"],
  ["← ↑ → ↓", "Move between frames, rows or times"],
  ["Shift ← →", "Extend a range of time"],
  ["Enter", "Zoom to the frame; select the row or range"],
  ["Esc", "Undo the search, then the zoom, then the selection"],
  ["i", "Invert the graph"],
  ["d", "Switch between light and dark"],
  ["1 – 6", "Switch tabs"],
  ["?", "Show this list"],
];

export const keySheet = el(
  "div",
  { id: "keys", class: "sheet keys", popover: "auto" },
  el("h2", {}, "Keys"),
  el("dl", {}, ...KEYS.flatMap(([key, meaning]) => [el("dt", {}, el("kbd", {}, key)), el("dd", {}, meaning)])),
);

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

/** @type {Record<string, () => void>} */
const ACTIONS = {
  "/": () => find(".search")?.focus(),
  f: () => find(".filter input")?.focus(),
  s: () => find(".source input")?.focus(),
  g: () => find(".flame")?.focus(),
  t: () => find(".plot")?.focus(),
  i: () => ["profile", "compare"].includes(tab()) && go({ inverted: view.inverted ? "" : "true", zoom: "" }),
  d: switchTheme,
  "?": () => keySheet.togglePopover(),
  Escape: () => go(view.search ? { search: "" } : view.zoom ? { zoom: "" } : { fn: "" }),
};

/** @param {KeyboardEvent} event */
export function press(event) {
  const { key, target } = event;
  const isTyping = target instanceof Element && target.matches("input:not([type=checkbox]), select");
  const isFind = key === "f" && (event.ctrlKey || event.metaKey) && !isTyping && find(".search");
  if (key === "Escape" && find(":popover-open")) return;
  if (key === "Escape" && isTyping) /** @type {HTMLElement} */ (target).blur();
  else if (!isFind && (isTyping || event.ctrlKey || event.metaKey || event.altKey)) return;
  const action = /^[1-9]$/.test(key) ? () => find(`nav a:nth-child(${key})`)?.click() : ACTIONS[isFind ? "/" : key];
  if (!action) return;
  event.preventDefault();
  action();
}
