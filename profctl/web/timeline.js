// The timeline with its legend and tools.

import { Failure, get, isOffline } from "./api.js";
import { deployFlags } from "./deploys.js";
import { button, el, fill, menu } from "./dom.js";
import { filterBy, labelKeys } from "./filters.js";
import { Panel } from "./panel.js";
import { facts, filters, pinned } from "./question.js";
import { event, kind, rangeOf, rangeWord, session, shown, source, spanned, tab } from "./session.js";
import { FRESH } from "./sources.js";
import { go, view } from "./state.js";
import { span, times } from "./time.js";
import { assignColours } from "./timeline-paint.js";
import { TimelinePlot, seriesTitle } from "./timeline-plot.js";

/** @import { Deploy, Part, Timeline } from "./types.js" */

/** @type {Record<string, string>} */
const TITLES = {
  cpu: "CPU cores in use",
  "off-cpu": "Threads waiting",
  wall: "Threads",
  resident: "Resident memory",
  allocated: "Allocated, a second",
  retained: "Retained, a second, when it was judged",
};

/** The source that gives a range of the timeline's. @param {Timeline} timeline @param {number[]} range */
function partOfSource({ recording }, range) {
  return (recording ? `${recording}[${rangeWord(range)}]` : rangeWord(range)) + (facts(spanned())?.labels ?? "");
}

/** The times of a side or of the selection, however they were typed. @param {string} word */
function timesOf(word) {
  const range = facts(word)?.range;
  return range ? times(range) : null;
}

/** The source, widened where a selected range of history would lie outside it. */
function drawnSource() {
  const isHistory = (/** @type {string} */ word) => timesOf(word) && !facts(word)?.recording;
  const sides = spanned() === source() ? [view.a, view.b].filter(isHistory) : [];
  const own = (isHistory(spanned()) && timesOf(spanned())) || [];
  const all = [...own, ...sides.flatMap((word) => timesOf(word) ?? [])];
  const range = [Math.min(...all), Math.max(...all)];
  if (sides.length === 0 || String(range) === String(own)) return pinned(spanned());
  return rangeWord(range) + (facts(spanned())?.labels ?? "");
}

/** @param {Timeline} timeline @param {number[]} range @param {boolean} isSecond */
function select(timeline, range, isSecond) {
  const word = partOfSource(timeline, range);
  const [a, b] = [view.a, view.b].map(timesOf);
  const distance = (/** @type {number[]} */ other) => Math.abs(other[0] + other[1] - range[0] - range[1]);
  if (!a || (tab() !== "compare" && !isSecond)) go({ source: spanned(), a: word, b: "", side: "", span: "" });
  else if (b && tab() === "compare") go(distance(a) < distance(b) ? { a: word } : { b: word });
  else go({ ...(range[0] < a[0] ? { a: word, b: view.a } : { b: word }), tab: "compare", side: "", zoom: "" });
}

/** @param {Timeline} timeline @param {number[][]} sides @param {string} filter */
function compareSides(timeline, sides, filter) {
  const [a, b] = sides
    .map((range) => partOfSource(timeline, range))
    .map((word) => (word.includes(filter) ? word : word + filter));
  go({ tab: "compare", source: spanned(), a, b, side: "", zoom: "", span: "", interleave: "" });
}

function marks() {
  if (isOffline) return [];
  const titles = view.b || tab() === "compare" ? ["before", "after"] : ["selected"];
  return titles.flatMap((title, at) => {
    const range = timesOf([view.a, view.b][at]);
    return range ? [{ range, title }] : [];
  });
}

/** @param {Timeline} timeline */
function legend(timeline) {
  const entries = timeline.series.map(({ name }, at) => {
    const props = { class: "plain", title: `Show only ${timeline.by}=${name}`, disabled: isOffline || undefined };
    return button(el("span", {}, ...seriesTitle(timeline, at)), () => filterBy(timeline.by, name), props);
  });
  return [...entries, timeline.left_out > 0 && el("span", {}, ...seriesTitle(timeline, entries.length))];
}

/** @param {Timeline} timeline */
function actions(timeline) {
  const [start, end] = times(timeline);
  const wider = timeline.recording
    ? source().replace(/\[[^[]*\.\.[^[]*\]/, "")
    : partOfSource(timeline, [start - (end - start) / 2, Math.min(end + (end - start) / 2, Date.now())]);
  const selected = timesOf(view.a);
  if (!selected) {
    const zoomOut = rangeOf(source()) && button("Zoom out", () => go({ source: wider }));
    return [el("span", "quiet hint", "Drag to select a range"), zoomOut];
  }
  const isSingle = tab() !== "compare";
  return [
    isSingle && el("span", "selection", span(timesOf(shown()) ?? selected)),
    isSingle &&
      !view.b &&
      button("Compare…", () => go({ tab: "compare", zoom: "" }), {
        title: "With another range. Or drag that with Shift",
      }),
    isSingle && button("Zoom in", () => go({ source: shown(), ...FRESH, zoom: view.zoom, fn: view.fn })),
    button("Clear", () => go({ a: "", b: "", side: "", span: "" })),
  ];
}

/** @returns {Part} */
export function timelineCard() {
  /** @type {Timeline | null} */
  let timeline = null;
  let [drawn, keysOf, keys] = ["", "", ["comm"]];
  const plot = new TimelinePlot((range, isSecond) => timeline && select(timeline, range, isSecond));
  const panel = new Panel("terse", plot.element);
  const stack = menu("By", (by) => go({ stack: by === "comm" ? "" : by }));
  const [title, entries, buttons] = [el("h2"), el("div", "legend grow"), el("div", "row")];
  const tools = el("div", "tools", title, !isOffline && stack.element, entries, !isOffline && buttons);
  const element = el("section", { class: "card timeline", "aria-label": "Timeline" }, tools, panel.element);

  /** @type {Deploy[]} */
  let deploys = [];
  let [deploysOf, flagged] = ["", ""];

  /** Flags are only an aid, so the timeline neither waits for them nor fails with them. @param {import("./types.js").Params} params */
  async function loadDeploys(params) {
    const request = JSON.stringify(params);
    if (isOffline || request === deploysOf) return;
    deploysOf = request;
    const { rows } = await get("deploys", params).catch(() => ({ rows: [] }));
    if (request !== deploysOf) return;
    deploys = rows;
    drawFlags();
  }

  function drawFlags() {
    const [own, key] = [timeline, JSON.stringify([deploys, timeline?.start, timeline?.end, timeline?.recording])];
    if (key === flagged) return;
    flagged = key;
    fill(plot.flags, ...(own ? deployFlags(deploys, own, (sides, filter) => compareSides(own, sides, filter)) : []));
  }

  function draw() {
    drawFlags();
    if (timeline) plot.show(timeline, marks());
    // Buttons are kept where they can be, so that one under the pointer or the focus stays.
    const key = JSON.stringify([
      timeline?.series.map(({ name }) => name),
      timeline?.left_out,
      timeline?.by,
      timesOf(view.a),
      timesOf(view.b),
      view.side,
      source(),
      tab(),
    ]);
    if (key === drawn) return;
    drawn = key;
    fill(entries, ...(timeline ? legend(timeline) : []));
    fill(buttons, ...(timeline ? actions(timeline) : []));
  }

  /** @param {Timeline | null} answer @param {unknown} [error] */
  function take(answer, error) {
    if (answer) assignColours(answer);
    timeline = answer;
    element.classList.toggle("absent", error instanceof Failure && error.code === "no-timeline");
    draw();
  }

  return {
    element,
    update() {
      const isOfSides = tab() === "compare" && view.a !== "" && !timesOf(view.a);
      element.hidden = !session.store || isOfSides || (isOffline && tab() === "compare");
      if (element.hidden) return;
      const word = spanned();
      const { where, focus, ignore, snapshot } = filters();
      const isFiltered = [focus, ignore, session.flags.patterns.focus, session.flags.patterns.ignore].flat().length > 0;
      title.textContent = (event() ? `${event()}, a second` : TITLES[kind()]) + (isFiltered ? ", filtered" : "");
      stack.show(keys, view.stack || "comm");
      if (keysOf !== word + kind() && !isOffline)
        labelKeys().then((found) => stack.show((keys = found), view.stack || "comm"));
      keysOf = word + kind();
      const params = {
        source: drawnSource(),
        by: view.stack,
        where,
        kind: view.kind,
        event: view.event,
        focus,
        ignore,
        snapshot,
      };
      panel.load(
        "timeline",
        params,
        (answer) => take(answer),
        (error) => take(null, error),
      );
      loadDeploys({ source: params.source, where });
      draw();
    },
  };
}
