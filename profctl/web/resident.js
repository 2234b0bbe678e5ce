// The table of who holds memory and who grew, of one source or between two.

import { isOffline } from "./api.js";
import { el, fill, menu } from "./dom.js";
import { filterBy } from "./filters.js";
import { cost, counted } from "./format.js";
import { Panel } from "./panel.js";
import { go, view } from "./state.js";
import { noteList, splitHeadline } from "./summary.js";
import { replaceTable, table } from "./table.js";

/** @import { Params, Resident, ResidentRow } from "./types.js" */
/** @typedef {import("./table.js").Column<ResidentRow>} Column */

const NOTABLE = 2 ** 20;

/** @param {string} title @param {keyof ResidentRow} field @returns {Column} */
const size = (title, field) => ({
  title,
  class: "number",
  value: (row) => Number(row[field] ?? 0),
  cell: (row) => (row[field] ? cost(Number(row[field]), "bytes") : ""),
});

/** @param {string} title @param {"grew" | "delta"} field @returns {Column} */
const change = (title, field) => ({
  ...size(title, field),
  cell({ [field]: bytes = 0, verdict }) {
    const tone =
      Math.abs(bytes) < NOTABLE || verdict === "same" ? "quiet" : bytes > 0 ? "change slower" : "change faster";
    return el("span", tone, `${bytes > 0 ? "+" : ""}${cost(bytes, "bytes")}`);
  },
});

const COLUMNS = {
  resident: [
    change("Grew", "grew"),
    size("Mean", "total"),
    size("Peak", "peak"),
    size("Anonymous", "anonymous"),
    size("File", "file"),
    size("Shared", "shared"),
    size("Swapped", "swapped"),
  ],
  "resident-diff": [
    change("Change", "delta"),
    { title: "Mostly", cell: (/** @type {ResidentRow} */ row) => row.mostly },
    size("Before", "before"),
    size("After", "after"),
    size("Peak before", "peak_before"),
    size("Peak after", "peak_after"),
  ],
};

/** @param {ResidentRow} row */
function nameOf({ name, program, kills }) {
  const killed = kills ? el("b", "verdict slower", counted(kills, "OOM kill")) : null;
  return el("span", "who", program ? `${program} ${name}` : name, killed);
}

/** @param {keyof typeof COLUMNS} route @param {(answer: Resident) => void} [loaded] */
export function residentCard(route, loaded) {
  const [headline, lead, host, notes] = [
    el("h2", "headline grow"),
    el("div", "lead"),
    el("div", "scroll"),
    el("div", "notes"),
  ];
  const grouping = menu("By", (by) => go({ by: by === "comm" ? "" : by, stack: by === "comm" ? "" : by }));
  const panel = new Panel("", lead, host, notes);
  /** @type {Resident | null} */
  let shown = null;
  let sorted = "";

  function draw() {
    if (!shown) return;
    const { by, rows, left_out } = shown;
    const { element } = table({
      label: "Resident memory",
      rows,
      columns: [{ title: by, class: "wide", cell: nameOf, value: (row) => row.name }, ...COLUMNS[route]],
      choose: isOffline ? undefined : ({ name }) => filterBy(by, name === "[none]" ? "" : name),
      sort: (sorted = view.sort),
      onSort: (sort) => go({ sort }),
    });
    replaceTable(host, element, left_out > 0 && el("p", "quiet", `Left out: ${counted(left_out, "smaller row")}.`));
  }

  /** @param {Resident} answer */
  function show(answer) {
    shown = answer;
    fill(headline, ...splitHeadline(answer.headline));
    fill(lead, ...noteList(answer.lead, "note warning"));
    fill(notes, ...noteList(answer.notes));
    draw();
    loaded?.(answer);
  }

  const tools = el("div", "tools", headline, !isOffline && grouping.element);
  return {
    panel,
    element: el("section", { class: "card resident", "aria-label": "Resident memory" }, tools, panel.element),
    /** @param {Params} params @param {(error: unknown) => void} [failed] */
    update(params, failed) {
      grouping.show(["comm", "pid", "unit", "container", "cgroup", "host"], view.by || "comm");
      panel.load(route, { ...params, by: view.by }, show, (error) => {
        fill(headline);
        failed?.(error);
      });
      if (sorted !== view.sort) draw();
    },
  };
}
