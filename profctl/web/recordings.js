// The recordings tab: what the store holds.

import { button, el, fill } from "./dom.js";
import { counted, length, local, number, span } from "./format.js";
import { Panel, message } from "./panel.js";
import { rangeWord } from "./session.js";
import { FRESH, newestFirst } from "./sources.js";
import { go, link, view } from "./state.js";
import { noteList } from "./summary.js";
import { table } from "./table.js";

/** @import { Part, Recording, Recordings, Store } from "./types.js" */
/** @typedef {Omit<Recording, "name"> & { name: string, word: string }} Row */

/** @param {string} text @param {Partial<typeof view>} changes */
const opener = (text, changes) =>
  el("a", { href: link({ ...FRESH, where: [], search: "", sort: "", ...changes }) }, text);

/** @param {Store} store */
function storeLine({ dir, bytes, history_start, history_end }) {
  const range = [history_start, history_end].map((time) => Date.parse(time ?? ""));
  const history = history_start && opener(span(range), { tab: "profile", source: rangeWord(range) });
  return el(
    "span",
    "note",
    "Store ",
    el("code", {}, dir),
    `: ${(bytes / 1e6).toFixed(1)} MB`,
    history && ", with history of ",
    history,
    ".",
  );
}

/** @param {Row} row */
function links({ word: source, variants }) {
  const isSweep = variants.some((variant) => variant.includes("@threads="));
  return el(
    "span",
    "row",
    isSweep && opener("Speedup", { tab: "speedup", source }),
    variants.length === 2 && opener("Compare variants", { tab: "compare", source }),
  );
}

/** @param {(row: Row) => HTMLElement} tick @returns {import("./table.js").Column<Row>[]} */
function columns(tick) {
  const labels = (/** @type {Row} */ row) =>
    [...row.variants, ...Object.entries(row.labels).map((pair) => pair.join("="))].join(" ");
  const text = (/** @type {string} */ words) => el("span", { class: "remark", title: words }, words);
  return [
    { title: "", cell: tick },
    { title: "Name", cell: (row) => opener(row.name, { tab: "profile", source: row.word }), value: (row) => row.name },
    { title: "ID", cell: (row) => el("span", "remark", row.id) },
    {
      title: "Started",
      cell: (row) => local(Date.parse(row.start)).slice(0, 19),
      value: (row) => Date.parse(row.start),
    },
    { title: "Length", class: "number", cell: (row) => length(row.seconds), value: (row) => row.seconds },
    { title: "Samples", class: "number", cell: (row) => number(row.samples), value: (row) => row.samples },
    { title: "Runs", class: "number", cell: (row) => (row.runs > 1 ? number(row.runs) : ""), value: (row) => row.runs },
    { title: "Target", class: "wide", cell: (row) => text(row.target), value: (row) => row.target },
    { title: "Labels", class: "wide", cell: (row) => text(labels(row)) },
    { title: "State", cell: (row) => el("span", `state ${row.state}`, row.state), value: (row) => row.state },
    { title: "", cell: links },
  ];
}

/** @returns {Part} */
export function recordingsTab() {
  const [host, notes] = [el("div", "scroll"), el("div", "notes")];
  const panel = new Panel("", host);
  /** The last two recordings that were ticked. @type {Row[]} */
  let ticked = [];
  const compare = button("Compare two", () => {
    const [a, b] = [...ticked].sort((a, b) => Date.parse(a.start) - Date.parse(b.start)).map((row) => row.word);
    go({ ...FRESH, tab: "compare", source: b, a, b, sort: "" });
  });

  /** @param {Row} row */
  function tick(row) {
    const onchange = () => {
      ticked = box.checked ? [...ticked, row] : ticked.filter((other) => other !== row);
      compare.disabled = ticked.length !== 2;
    };
    const box = el("input", { type: "checkbox", "aria-label": `Compare ${row.name}`, onchange });
    return box;
  }

  /** @param {Recordings} list */
  function show(list) {
    const rows = newestFirst(list).map((row) => ({ ...row, name: row.name ?? "unnamed" }));
    [ticked, compare.disabled] = [[], true];
    const older = list.left_out > 0 ? [`Left out: ${counted(list.left_out, "older recording")}.`] : [];
    fill(notes, ...list.stores.map(storeLine), ...noteList(older), ...noteList(list.notes, "note warning"));
    fill(
      host,
      table({
        label: "Recordings",
        columns: columns(tick),
        rows,
        sort: view.sort || "started",
        onSort: (sort) => go({ sort }),
      }).element,
    );
    if (rows.length > 0) return;
    const how =
      "Make one with `sudo profilerd --name NAME --duration 10s`, or run the service to keep a month of history.";
    panel.cover(
      message(
        "No recordings yet",
        how,
        button("Look again", () => location.reload()),
      ),
    );
  }

  const tools = el("div", "tools", el("h2", "grow", "Recordings"), compare);
  return {
    element: el("div", "tab", el("section", "card roomy", tools, panel.element), el("footer", {}, notes)),
    update() {
      panel.expire();
      panel.load("recordings", {}, show);
    },
  };
}
