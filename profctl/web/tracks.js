// The timeline tab: a track for each thread, a flame chart, the stalls, and a heat map.

import { button, el, fill, swatch } from "./dom.js";
import { cost, counted, number } from "./format.js";
import { heatMap } from "./heat.js";
import { Panel } from "./panel.js";
import { profileParams } from "./question.js";
import { stateTitle, tint } from "./scaling.js";
import { rangeOf, rangeWord, source } from "./session.js";
import { go, view } from "./state.js";
import { noteList } from "./summary.js";
import { nameCell, replaceTable, table } from "./table.js";
import { times } from "./time.js";
import { GUTTER, timesOfStall } from "./tracks-paint.js";
import { TracksPlot } from "./tracks-plot.js";

/** @import { Occurrence, Part, Stall, Stalls, Tracks } from "./types.js" */

/** In milliseconds. At the highest frequency, that is some 20 samples. */
const NARROWEST = 2;
const time = (/** @type {number} */ nanoseconds) => cost(nanoseconds, "nanoseconds");

/** Shows the profile of a range. @param {Tracks} tracks @param {number[]} range @param {string} filter @param {string} kind */
function openProfile({ recording, labels }, [start, end], filter, kind) {
  const word = rangeWord([Math.floor(start), Math.ceil(end)]);
  const a = (recording ? `${recording}[${word}]` : word) + labels + (labels.includes(filter) ? "" : filter);
  go({ tab: "profile", source: source(), a, b: "", side: "", zoom: "", fn: "", span: "", kind });
}

/** @param {Stalls} stalls @param {(stall: Stall) => void} choose */
function stallTable({ rows, short_names }, choose) {
  const length = (/** @type {Stall} */ row) => (row.estimated ? "~" : "") + time(row.duration);
  /** @type {import("./table.js").Column<Stall>[]} */
  const columns = [
    { title: "Where", class: "wide", cell: (row) => nameCell(row.name, short_names) },
    { title: "State", cell: (row) => el("span", {}, swatch(tint(row.reason ?? "running")), row.reason ?? "running") },
    { title: "Longest", class: "number", cell: length },
    { title: "Times", class: "number", cell: (row) => number(row.count) },
    { title: "Every", class: "number", cell: (row) => (row.every ? time(row.every) : "") },
  ];
  return table({ label: "Stalls", columns, rows, choose }).element;
}

/** @param {Tracks} tracks @param {boolean} hasStalls */
function legendOf({ threads, reasons }, hasStalls) {
  const seen = new Set(threads.flatMap(({ waiting }) => [...new Set(waiting)]));
  const states = ["running", ...reasons.filter((_, at) => seen.has(at + 1))];
  const entries = states.map((name) => el("span", {}, swatch(tint(name)), stateTitle(name)));
  return [...entries, hasStalls && el("span", {}, swatch("var(--slower)"), "stall")];
}

/** @returns {Part} */
export function tracksTab() {
  /** @type {Tracks | null} */
  let tracks = null;
  /** @type {Stalls | null} */
  let stalls = null;

  /** @param {number[]} range */
  function zoom([from, to]) {
    const [first, last] = tracks ? times(tracks.whole) : [from, to];
    const length = Math.max(Math.round(to - from), NARROWEST);
    const start = Math.max(Math.min(Math.round(from), last + 1 - length), first);
    go({ span: length >= last - first ? "" : rangeWord([start, start + length]) });
  }
  /** @param {Stall} stall @param {Occurrence} one */
  const open = (stall, one) =>
    tracks && openProfile(tracks, timesOfStall(one), `@tid=${one.tid}`, stall.estimated ? "" : "off-cpu");

  const plot = new TracksPlot({ zoom, open, choose: (tid) => go({ tid: String(tid) }) });
  const heat = heatMap(zoom);
  const [legend, list, notes, headline] = [
    el("div", "legend grow"),
    el("div", "scroll"),
    el("div", "notes"),
    el("p", "headline"),
  ];
  const [plotPanel, listPanel] = [new Panel("", plot.element), new Panel("", headline, list)];
  const whole = button("Show all", () => go({ span: "" }));
  const profile = button("Profile of this range", () => tracks && openProfile(tracks, times(tracks), "", view.kind));
  const hint = el("span", "quiet hint", "Drag to zoom; click a thread or a stall");
  const tools = el("div", "tools", el("h2", {}, "Threads"), legend, hint, whole, profile);
  const side = el(
    "div",
    "side",
    el(
      "section",
      { class: "card stalls", "aria-label": "Stalls" },
      el("div", "tools", el("h2", {}, "Stalls")),
      listPanel.element,
    ),
    heat.element,
  );
  const card = el("section", { class: "card tracks", "aria-label": "Threads over time" }, tools, plotPanel.element);

  function draw() {
    side.hidden = !stalls;
    [whole.hidden, profile.hidden, hint.hidden] = [!view.span, !tracks, !tracks];
    plot.show(tracks, stalls?.rows ?? []);
    heat.show(tracks?.heat ?? null, rangeOf(view.span));
    fill(legend, ...(tracks ? legendOf(tracks, Boolean(stalls?.rows.length)) : []));
    const more = [
      tracks?.left_out ? `Left out: ${counted(tracks.left_out, "thread")} that ran less; filter by comm or tid.` : [],
      tracks?.chart?.condensed ? "Each column of the stacks shows what took most of its time; zoom in for all." : [],
    ];
    fill(notes, ...noteList([...more.flat(), ...(stalls?.notes ?? [])]));
  }

  /** The threads that stall lead the list, so their tracks wait for the stalls. */
  function loadTracks() {
    const [from, to] = rangeOf(view.span) ? view.span.split("..") : [];
    const first = [...new Set(stalls?.rows.slice(0, 10).map(({ tid }) => String(tid)))];
    const columns = Math.min(Math.max(plot.element.clientWidth - GUTTER, 200), 4000);
    const take = (/** @type {Tracks | null} */ answer) => ((tracks = answer), draw());
    const params = { ...profileParams(), kind: "", event: "", from, to, columns, first, tid: view.tid };
    plotPanel.load("tracks", params, take, () => take(null));
  }

  /** @param {Stalls | null} answer */
  function takeStalls(answer) {
    stalls = answer;
    side.hidden = !stalls;
    headline.textContent = answer?.headline ?? "";
    replaceTable(list, answer && answer.rows.length > 0 && stallTable(answer, (stall) => open(stall, stall)));
    loadTracks();
    draw();
  }

  return {
    element: el("div", "tab", el("div", "columns", card, side), el("footer", {}, notes)),
    update() {
      listPanel.load("stalls", { ...profileParams(), kind: "", event: "" }, takeStalls, () => takeStalls(null));
      if (!listPanel.element.matches("[aria-busy=true]")) loadTracks();
      draw();
    },
  };
}
