// The verdicts of a diff: the answer first, then each change.

import { button, el, fill } from "./dom.js";
import { bare, number } from "./format.js";
import { Panel } from "./panel.js";
import { isFound, searchPattern } from "./search.js";
import { shortName } from "./session.js";
import { go, view } from "./state.js";
import { noteList, splitHeadline } from "./summary.js";
import { nameCell, replaceTable, table } from "./table.js";

/** @import { Diff, DiffRow, Params } from "./types.js" */

const ORDER = ["slower", "faster", "unconfirmed", "moved", "noise"];

/** @type {Record<string, string>} */
const MOVES = { outlined: "no longer inlined", "other-caller": "same work, other caller", "new-line": "new line" };

/**
 * @typedef {{ name: string, before: number, after: number, delta: number, verdict: string, change: string,
 *   remark: string, also?: string[] }} Row
 */

/** A move is one row, under the name that the graph gives it. @param {Diff} diff @returns {Row[]} */
function rowsOf({ rows, changes, unconfirmed, unconfirmed_changes, moves, short_names }) {
  const short = (/** @type {string} */ name) => shortName(name, short_names);
  /** @param {DiffRow} row */
  function place({ scope, calling, includes, under, counted_in }) {
    const parts = [
      calling ? `calling ${short(calling)}` : scope === "total" && "with callees",
      counted_in && `the rest is counted in ${short(counted_in)}`,
      includes.length > 0 && `with ${includes.map(short).join(", ")}`,
      under.length > 0 && `under ${under.map(short).join(" › ")}`,
    ];
    return parts.filter(Boolean).join("; ");
  }
  const tested = rows.map((row, at) => ({ ...row, change: changes[at], remark: place(row) }));
  const movers = unconfirmed.map((row, at) => ({
    ...row,
    verdict: "unconfirmed",
    change: unconfirmed_changes[at],
    remark: place(row),
  }));
  const moved = moves.map(({ from, to, how, before, after }) => ({
    name: how === "outlined" ? from : to,
    before,
    after,
    delta: after - before,
    also: [from, to],
    verdict: "moved",
    change: MOVES[how] ?? how,
    remark: `${short(from)} → ${short(to)}`,
  }));
  const isMover = (/** @type {Row} */ row) => movers.some(({ name }) => name === row.name);
  const all = [...tested.filter((row) => row.verdict !== "moved" && !isMover(row)), ...movers, ...moved];
  return all.sort((a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict));
}

/** @param {Diff} diff @returns {import("./table.js").Column<Row>[]} */
function columns({ unit, short_names }) {
  /** @param {string} title @param {(row: Row) => number} value */
  const amount = (title, value) => ({
    title,
    class: "number",
    value,
    cell: (/** @type {Row} */ row) => bare(value(row), unit),
  });
  return [
    {
      title: "Verdict",
      cell: (row) => el("b", `verdict ${row.verdict}`, row.verdict),
      value: (row) => -ORDER.indexOf(row.verdict),
    },
    { title: "Name", class: "wide", cell: (row) => nameCell(row.name, short_names), value: (row) => row.name },
    amount("Before", (row) => row.before),
    amount("After", (row) => row.after),
    {
      title: "Difference",
      class: "number",
      value: (row) => row.delta,
      cell: (row) => `${row.delta > 0 ? "+" : ""}${bare(row.delta, unit)}`,
    },
    { title: "Change (95% interval)", cell: (row) => el("span", `change ${row.verdict}`, row.change) },
    { title: "Where", class: "wide", cell: (row) => el("span", { class: "remark", title: row.remark }, row.remark) },
  ];
}

/** @param {(diff: Diff | null) => void} loaded */
export function verdictsCard(loaded) {
  const [headline, host, notes] = [el("h2", "headline grow"), el("div", "scroll"), el("div", "notes")];
  const [lead, evidence] = [el("div", "lead"), el("ul", "evidence")];
  const noise = button("", () => go({ all: view.all ? "" : "true" }));
  const panel = new Panel("", el("div", "tools", headline, noise), lead, host);
  /** @type {{ diff: Diff, rows: Row[] } | null} */
  let shown = null;
  /** @type {{ key: string, select?: (name: string) => void }} */
  let drawn = { key: "" };

  function draw() {
    if (!shown) return;
    const { short_names } = shown.diff;
    const named = (/** @type {Row} */ row) => ({ ...row, short_name: shortName(row.name, short_names) });
    const pattern = view.search ? searchPattern(shown.rows.map(named)) : null;
    // A frame that is chosen in the graph has its row, whatever its verdict.
    const isListed = (/** @type {Row} */ row) =>
      pattern ? isFound(pattern, named(row)) : view.all || row.verdict !== "noise";
    const rows = shown.rows.filter((row) => isListed(row) || row.name === view.fn);
    const key = JSON.stringify([view.sort, rows.map((row) => row.name)]);
    if (key !== drawn.key) {
      const choose = (/** @type {Row} */ row) => go({ fn: row.name === view.fn ? "" : row.name, zoom: "" });
      const { element, select } = table({
        label: "Verdicts",
        columns: columns(shown.diff),
        rows,
        choose,
        sort: view.sort,
        onSort: (sort) => go({ sort }),
      });
      replaceTable(host, rows.length > 0 && element, evidence);
      if (drawn.key) host.scrollTop = 0;
      drawn = { key, select };
    }
    drawn.select?.(view.fn);
    const quiet = shown.rows.filter((row) => row.verdict === "noise").length + shown.diff.left_out;
    noise.textContent = `${view.all ? "Hide" : "Show"} ${number(quiet)} within noise`;
    noise.hidden = quiet === 0;
  }

  /** @param {Diff} diff @param {boolean} isNew */
  function show(diff, isNew) {
    if (isNew) host.scrollTop = 0;
    [shown, drawn.key] = [{ diff, rows: rowsOf(diff) }, ""];
    fill(headline, ...splitHeadline(diff.headline));
    fill(lead, ...noteList(diff.lead, "note warning"));
    fill(evidence, ...diff.evidence.map((sentence) => el("li", {}, sentence.replaceAll("->", "→"))));
    evidence.hidden = diff.evidence.length === 0;
    const leftOut = diff.left_out > 0 ? [`The ${number(diff.left_out)} smallest changes are not listed.`] : [];
    fill(notes, ...noteList([diff.reach, ...leftOut, ...diff.notes]), ...noteList(diff.caveats, "note warning"));
    draw();
    loaded(diff);
  }

  return {
    panel,
    notes: el("footer", {}, notes),
    element: el("section", { class: "card verdicts", "aria-label": "Verdicts" }, panel.element),
    /** @param {Params} params @param {(error: unknown) => void} failed */
    update(params, failed) {
      panel.load("diff", { ...params, limit: 20_000 }, show, failed);
      draw();
    },
  };
}
