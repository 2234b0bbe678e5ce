// The profile tab: the flame graph, with the table and the callers beside it.

import { callersCard } from "./callers.js";
import { el } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { functionTable } from "./functions.js";
import { profileParams as params } from "./question.js";
import { summaryLine } from "./summary.js";

/** @returns {import("./types.js").Part} */
export function profileTab() {
  const graph = new FlameGraph("flame");
  const [functions, callers, summary] = [functionTable(), callersCard(), summaryLine()];
  const side = el("div", "side", functions.element, callers.element);

  // The table, the callers and the summary wait for the graph, so that it has the server to itself.
  function updateRest() {
    const is = (/** @type {string} */ state) => graph.panel.element.matches(state);
    side.classList.toggle("stale", is(".stale"));
    if (is("[aria-busy=true]")) return;
    side.hidden = summary.element.hidden = is(".has-notice");
    if (!side.hidden) [summary, functions, callers].forEach((part) => part.update(params()));
  }

  return {
    element: el("div", "tab", el("div", "columns", graph.element, side), summary.element),
    update() {
      graph.update(params(), updateRest);
      updateRest();
    },
  };
}
