// The recordings tab: what the store holds.

import { button, el, fill } from "./dom.js";
import { counted, length, number } from "./format.js";
import { Panel, message } from "./panel.js";
import { rangeWord } from "./session.js";
import { newestFirst } from "./sources.js";
import { BLANK, announce, go, link, view } from "./state.js";
import { noteList } from "./summary.js";
import { replaceTable, table } from "./table.js";
import { local, span, zoneName } from "./time.js";

/** @import { Part, Recording, Recordings, Store } from "./types.js" */
/** @typedef {Omit<Recording, "name"> & { name: string, word: string }} Row */

const LOOK_EVERY = 3000;

/** @param {string} text @param {Partial<typeof view>} changes */
const opener = (text, changes) => el("a", { href: link({ ...BLANK, ...changes }) }, text);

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
  /** The IDs of those that are ticked. @type {Set<string>} */
  const ticked = new Set();
  /** @type {Row[]} */
  let rows = [];
  let [drawn, timer] = ["", 0];
  const compare = button("Compare two", () => {
    const [a, b] = rows
      .filter(({ id }) => ticked.has(id))
      .sort((a, b) => Date.parse(a.start) - Date.parse(b.start))
      .map((row) => row.word);
    go({ ...BLANK, tab: "compare", source: b, a, b });
  });

  /** @param {Row} row */
  function tick(row) {
    const onchange = () => {
      ticked[box.checked ? "add" : "delete"](row.id);
      compare.disabled = ticked.size !== 2;
    };
    const box = el("input", { type: "checkbox", "aria-label": `Compare ${row.name}`, onchange });
    box.checked = ticked.has(row.id);
    return box;
  }

  /** @param {Recordings} list */
  function show(list) {
    rows = newestFirst(list).map((row) => ({ ...row, name: row.name ?? "unnamed" }));
    ticked.forEach((id) => rows.some((row) => row.id === id) || ticked.delete(id));
    compare.disabled = ticked.size !== 2;
    const older = list.left_out > 0 ? [`Left out: ${counted(list.left_out, "older recording")}.`] : [];
    fill(notes, ...list.stores.map(storeLine), ...noteList(older), ...noteList(list.notes, "note warning"));
    // A row that is replaced between a press and its release takes no click.
    const key = JSON.stringify([rows, view.sort]);
    if (key !== drawn && !host.matches(":active")) {
      const sorting = { sort: view.sort || "started", onSort: (/** @type {string} */ sort) => go({ sort }) };
      replaceTable(host, table({ label: "Recordings", columns: columns(tick), rows, ...sorting }).element);
      drawn = key;
    }
    if (rows.length > 0) return;
    const how =
      "Make one with `sudo profilerd --name NAME --duration 10s`, or run the service to keep a month of history.";
    panel.cover(message("No recordings yet", how));
  }

  const tools = el("div", "tools", el("h2", "grow", "Recordings"), el("span", "quiet zone", zoneName()), compare);
  return {
    element: el("div", "tab", el("section", "card roomy", tools, panel.element), el("footer", {}, notes)),
    update() {
      panel.expire();
      panel.load("recordings", {}, show);
      clearTimeout(timer);
      timer = setTimeout(() => tools.isConnected && announce(), LOOK_EVERY);
    },
  };
}
