// Who calls the selected function, and whom it calls.

import { getSoon, isOffline } from "./api.js";
import { button, el, fill, focusGraph, icon, segments } from "./dom.js";
import { addPattern } from "./filters.js";
import { cost, counted } from "./format.js";
import { linesPanel } from "./lines.js";
import { Panel } from "./panel.js";
import { escapePattern } from "./search.js";
import { go, view } from "./state.js";
import { costColumn, nameCell, table } from "./table.js";

/** @import { Callers, Named, Params } from "./types.js" */

/** @param {Callers} answer @param {"Callers" | "Callees"} title @param {Named[]} rows */
function neighbours(answer, title, rows) {
  if (rows.length === 0) return el("p", "quiet", `No ${title.toLowerCase()} were sampled.`);
  const columns = [
    { title, class: "wide", cell: (/** @type {Named} */ row) => nameCell(row.name, answer.short_names) },
    costColumn("Cost", (/** @type {Named} */ row) => row.cost, answer),
  ];
  return table({ label: title, columns, rows, choose: (row) => go({ fn: row.name }) }).element;
}

export function callersCard() {
  const [host, title] = [el("div", "scroll"), el("h2", "grow")];
  const panel = Object.assign(new Panel("", host), { ask: getSoon });
  /** @param {"focus" | "hide"} filter @param {string} label @param {string} hint */
  const narrow = (filter, label, hint) => {
    const apply = () => {
      addPattern(filter, `^${escapePattern(view.fn)}$`, filter === "hide" ? { fn: "" } : {});
      focusGraph();
    };
    return !isOffline && button(label, apply, { title: hint });
  };
  const lines = linesPanel();
  const choices = [
    ["", "Calls"],
    ["true", "Lines"],
  ];
  const content = segments("Show", choices, (lines) => go({ lines }));
  const tools = [
    !isOffline && content.element,
    narrow("focus", "Focus", "Keep only the stacks that hold this function"),
    narrow("hide", "Hide", "Charge its cost to its callers"),
    button(icon("close"), () => (go({ fn: "" }), focusGraph()), { class: "plain", "aria-label": "Close" }),
  ];
  const props = { class: "card callers", "aria-label": "Callers and callees" };
  const element = el("section", props, el("div", "tools", title, ...tools), panel.element, lines.panel.element);

  /** @param {Callers} answer */
  function show(answer) {
    const hadFocus = host.contains(document.activeElement);
    fill(title, nameCell(answer.function, answer.short_names));
    fill(
      host,
      el(
        "p",
        {},
        el("b", {}, cost(answer.total, answer.unit)),
        " in all, ",
        el("b", {}, cost(answer.self, answer.unit)),
        " of its own",
      ),
      neighbours(answer, "Callers", answer.callers),
      neighbours(answer, "Callees", answer.callees),
      answer.left_out > 0 && el("p", "quiet", `Left out: ${counted(answer.left_out, "cheaper function")}.`),
    );
    if (hadFocus) /** @type {HTMLElement | null} */ (host.querySelector("tbody tr"))?.focus();
  }

  return {
    element,
    /** @param {Params} params */
    update(params) {
      element.hidden = !view.fn;
      const failed = () => fill(title, nameCell(view.fn, {}));
      if (view.fn) panel.load("callers", { ...params, function: view.fn }, show, failed);
      else panel.say(null);
      const showsLines = Boolean(view.fn && view.lines) && !isOffline;
      content.show(view.lines);
      [panel.element.hidden, lines.panel.element.hidden] = [showsLines, !showsLines];
      if (showsLines) lines.update({ ...params, function: view.fn });
      else lines.panel.say(null);
    },
  };
}
