// The source lines of the selected function, with their cost.

import { getSoon } from "./api.js";
import { el, fill } from "./dom.js";
import { Panel } from "./panel.js";
import { noteList } from "./summary.js";
import { costColumn, table } from "./table.js";

/** @import { Lines, Params, SourceLine } from "./types.js" */

/** @param {Lines} lines @param {string} file */
function fileTable(lines, file) {
  const rows = lines.rows.filter((row) => row.file === file).map((row) => ({ ...row, name: String(row.line) }));
  const total = costColumn("Total", (/** @type {SourceLine} */ row) => row.total, lines);
  const columns = [
    { title: "Line", class: "number", cell: (/** @type {SourceLine} */ row) => String(row.line || "?") },
    {
      title: file.split("/").at(-1) || "no file",
      class: "wide file",
      cell: (/** @type {SourceLine} */ row) => el("span", { class: "code", title: row.text ?? "" }, row.text),
    },
    { ...total, cell: (/** @type {SourceLine} */ row) => row.total > 0 && total.cell(row) },
  ];
  return table({ label: "Lines", columns, rows }).element;
}

export function linesPanel() {
  const host = el("div", "scroll");
  const panel = Object.assign(new Panel("terse", host), { ask: getSoon });

  /** @param {Lines} lines */
  function show(lines) {
    const files = [...new Set(lines.rows.map((row) => row.file))];
    fill(host, ...files.map((file) => fileTable(lines, file)), el("p", "notes", ...noteList(lines.notes)));
  }

  return { panel, update: (/** @type {Params} */ params) => panel.load("lines", params, show) };
}
