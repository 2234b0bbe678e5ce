// The table of what costs most.

import { isOffline } from "./api.js";
import { el, menu } from "./dom.js";
import { filterBy } from "./filters.js";
import { cost, counted, number } from "./format.js";
import { Panel } from "./panel.js";
import { isFound, searchPattern } from "./search.js";
import { kind, shortName } from "./session.js";
import { go, view } from "./state.js";
import { costColumn, nameCell, replaceTable, reveal, table } from "./table.js";

/** @import { Params, Top, TopRow } from "./types.js" */

const IN_CODE = ["function", "line", "file", "module"];

/** @type {import("./table.js").Column<TopRow>[]} */
const WAIT_COLUMNS = [
  {
    title: "Waits",
    class: "number",
    cell: ({ waits }) => (waits ? number(waits) : ""),
    value: (row) => row.waits ?? 0,
  },
  {
    title: "Longest",
    class: "number",
    cell: ({ waits, longest }) => (!waits ? "" : longest ? cost(longest, "nanoseconds") : "<1 ms"),
    value: (row) => row.longest ?? 0,
  },
];

/** The menu that says what the rows of a table stand for. @param {Partial<typeof view>} alsoChanges */
export function groupingMenu(alsoChanges = {}) {
  const { element, show } = menu("By", (by) => go({ by: by === "function" ? "" : by, ...alsoChanges }));
  const labels = () =>
    isOffline ? [] : ["comm", "thread", "unit", ...(["off-cpu", "wall"].includes(kind()) ? ["wait"] : [])];
  return { element, update: () => show([...IN_CODE, ...labels()], view.by || "function") };
}

export function functionTable() {
  const host = el("div", "scroll");
  const panel = new Panel("", host);
  const grouping = groupingMenu();
  const count = el("span", "quiet");
  /** @type {{ top: Top, by: string } | null} */
  let loaded = null;
  /** @type {{ key: string, select?: (name: string) => void }} */
  let drawn = { key: "" };

  // The callers' card takes its room from the table.
  new ResizeObserver(() => reveal(host)).observe(host);

  /** @param {boolean} isNewer Whether the rows are the same but for newer samples. */
  function draw(isNewer = false) {
    if (!loaded) return;
    const { top, by } = loaded;
    const named = (/** @type {TopRow} */ { name }) => ({ name, short_name: shortName(name, top.short_names) });
    const pattern = view.search ? searchPattern(top.rows.map(named)) : null;
    const key = JSON.stringify([pattern?.source, view.sort]);
    if (key !== drawn.key) {
      const rows = pattern ? top.rows.filter((row) => isFound(pattern, named(row))) : top.rows;
      const { element, select } = table({
        label: "Costs",
        rows,
        columns: [
          { title: by, class: "wide", cell: (row) => nameCell(row.name, top.short_names), value: (row) => row.name },
          costColumn("Self", (/** @type {TopRow} */ row) => row.self, top),
          costColumn("Total", (/** @type {TopRow} */ row) => row.total, top),
          ...(top.rows.some((row) => row.waits) ? WAIT_COLUMNS : []),
        ],
        choose: (row) => choose(by, row.name),
        sort: view.sort || "self",
        onSort: (sort) => go({ sort }),
      });
      const leftOut = top.left_out > 0 && `Left out: ${counted(top.left_out, "row")} with less self cost.`;
      replaceTable(host, element, leftOut && el("p", "quiet", leftOut));
      if (!isNewer) host.scrollTop = 0;
      count.textContent = view.search ? `${counted(rows.length, "row")} found` : counted(rows.length, "row");
      drawn = { key, select };
    }
    drawn.select?.(view.fn);
  }

  const tools = el("div", "tools", el("h2", {}, "Costs"), count, el("span", "spring"), grouping.element);
  return {
    element: el("section", { class: "card functions", "aria-label": "Costs" }, tools, panel.element),
    /** @param {Params} params */
    update(params) {
      const by = view.by || "function";
      grouping.update();
      panel.load("top", { ...params, by, limit: 20_000 }, (top, isNew) => {
        [loaded, drawn.key] = [{ top, by }, ""];
        draw(!isNew);
      });
      draw();
    },
  };
}

/** A function is selected; the value of a label becomes a filter. @param {string} by @param {string} name */
function choose(by, name) {
  if (by === "function" || by === "line") {
    const fn = by === "line" ? name.replace(/ \S+:\d+$/, "") : name;
    go({ fn: fn === view.fn ? "" : fn });
  } else if (!isOffline && !IN_CODE.includes(by)) {
    filterBy(by, name === "[none]" ? "" : name);
  }
}
