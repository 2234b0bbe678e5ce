// The profile tab: the flame graph, with the table and the callers beside it.

import { callersCard } from "./callers.js";
import { el } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { functionTable } from "./functions.js";
import { profileParams as params } from "./question.js";
import { residentCard } from "./resident.js";
import { kind } from "./session.js";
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
    if (is("[aria-busy=true]") || kind() === "resident") return;
    side.hidden = summary.lead.hidden = summary.element.hidden = is(".has-notice");
    if (!side.hidden) [summary, functions, callers].forEach((part) => part.update(params()));
  }

  const [resident, columns] = [residentCard("resident"), el("div", "columns", graph.element, side)];
  return {
    element: el("div", "tab", summary.lead, columns, summary.element, resident.element),
    update() {
      columns.hidden = kind() === "resident";
      resident.element.hidden = !columns.hidden;
      if (columns.hidden) {
        summary.lead.hidden = summary.element.hidden = true;
        return resident.update(params());
      }
      graph.update(params(), updateRest);
      updateRest();
    },
  };
}
