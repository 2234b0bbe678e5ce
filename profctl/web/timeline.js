// The timeline with its legend and tools. It follows a live source.

import { Failure, isOffline } from "./api.js";
import { button, el, fill, menu } from "./dom.js";
import { filterBy, labelKeys } from "./filters.js";
import { Panel, isLoading } from "./panel.js";
import {
  forgetSnapshot,
  kind,
  labelFilters,
  rangeOf,
  rangeWord,
  session,
  shown,
  source,
  spanned,
  tab,
} from "./session.js";
import { FRESH } from "./sources.js";
import { announce, go, view } from "./state.js";
import { assignColours, times } from "./timeline-paint.js";
import { TimelinePlot, seriesTitle } from "./timeline-plot.js";

/** @import { Part, Timeline } from "./types.js" */

/** @type {Record<string, string>} */
const TITLES = { cpu: "CPU cores in use", "off-cpu": "Threads waiting", wall: "Threads" };

/** The source that gives a range of the timeline's. @param {Timeline} timeline @param {number[]} range */
function partOfSource({ recording }, range) {
  const labels = spanned().match(/@[\w.-]+=.*/s)?.[0] ?? "";
  const name = spanned()
    .replace(labels, "")
    .replace(/\[[^[]*\.\.[^[]*\]$/, "");
  return (recording ? `${name || recording}[${rangeWord(range)}]` : rangeWord(range)) + labels;
}

/** @param {Timeline} timeline @param {number[]} range @param {boolean} isSecond */
function select(timeline, range, isSecond) {
  const word = partOfSource(timeline, range);
  const [a, b] = [view.a, view.b].map(rangeOf);
  const distance = (/** @type {number[]} */ other) => Math.abs(other[0] + other[1] - range[0] - range[1]);
  if (!a || (tab() !== "compare" && !isSecond)) go({ source: spanned(), a: word, b: "", side: "" });
  else if (b && tab() === "compare") go(distance(a) < distance(b) ? { a: word } : { b: word });
  else go({ ...(range[0] < a[0] ? { a: word, b: view.a } : { b: word }), tab: "compare", side: "", zoom: "" });
}

function marks() {
  if (isOffline) return [];
  const titles = view.b || tab() === "compare" ? ["before", "after"] : ["selected"];
  return titles.flatMap((title, at) => {
    const range = rangeOf([view.a, view.b][at]);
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
  if (!rangeOf(view.a)) {
    const zoomOut = rangeOf(source()) && button("Zoom out", () => go({ source: wider }));
    return [el("span", "quiet hint", "Drag to select a range"), zoomOut];
  }
  const isSingle = tab() !== "compare";
  return [
    isSingle &&
      !view.b &&
      button("Compare…", () => go({ tab: "compare", zoom: "" }), {
        title: "With another range. Or drag that with Shift",
      }),
    isSingle && button("Zoom in", () => go({ source: shown(), ...FRESH, zoom: view.zoom, fn: view.fn })),
    button("Clear", () => go({ a: "", b: "", side: "" })),
  ];
}

/** @returns {Part} */
export function timelineCard() {
  /** @type {Timeline | null} */
  let timeline = null;
  let [timer, drawn, keysOf, seen] = [0, "", "", ""];
  let [keys, refreshed] = [["comm"], Date.now()];
  const plot = new TimelinePlot((range, isSecond) => timeline && select(timeline, range, isSecond));
  const panel = new Panel("terse", plot.element);
  const stack = menu("By", (by) => go({ stack: by === "comm" ? "" : by }));
  const live = button("", () => go({ paused: view.paused ? "" : "true" }), { class: "live", hidden: true });
  const [title, entries, buttons] = [el("h2"), el("div", "legend grow"), el("div", "row")];
  const tools = el("div", "tools", title, !isOffline && stack.element, entries, !isOffline && buttons, live);
  const element = el("section", { class: "card timeline", "aria-label": "Timeline" }, tools, panel.element);

  function draw() {
    live.hidden = isOffline || !timeline?.live;
    live.textContent = view.paused ? "Paused" : "Live";
    live.setAttribute("aria-pressed", String(!view.paused));
    if (timeline) plot.show(timeline, marks());
    // Buttons are kept where they can be, so that one under the pointer or the focus stays.
    const key = JSON.stringify([
      timeline?.series.map(({ name }) => name),
      timeline?.left_out,
      timeline?.by,
      view.a,
      view.b,
      source(),
      tab(),
    ]);
    if (key === drawn) return;
    drawn = key;
    fill(entries, ...(timeline ? legend(timeline) : []));
    fill(buttons, ...(timeline ? actions(timeline) : []));
  }

  /** Reloads the timeline. The profile follows once a hundredth of the range is new, but not while it is being read. */
  function follow() {
    const newest = timeline?.points.at(-1)?.end ?? "";
    if (!view.paused && !document.hidden && element.checkVisibility() && !plot.isDragging && !isLoading()) {
      const [start, end] = timeline ? times(timeline) : [0, 0];
      const isDue = newest !== seen && Date.now() - refreshed > (end - start) / 100;
      if (
        isDue &&
        !view.a &&
        !view.b &&
        !document.querySelector(".tooltip:not([hidden]), tr:hover, tr:focus-visible")
      ) {
        [seen, refreshed] = [newest, Date.now()];
        forgetSnapshot();
      }
      panel.expire();
      announce();
    }
    schedule();
  }

  function schedule() {
    clearTimeout(timer);
    const [start, end] = timeline?.points.length ? times(timeline.points[timeline.points.length - 1]) : [0, 6000];
    if (!isOffline && timeline?.live !== false)
      timer = setTimeout(follow, Math.min(Math.max((end - start) / 3, 1000), 20_000));
  }

  /** @param {Timeline | null} answer @param {unknown} [error] */
  function take(answer, error) {
    if (answer) assignColours(answer, timeline?.recording === answer.recording ? timeline : null);
    timeline = answer;
    element.classList.toggle("absent", error instanceof Failure && error.code === "no-timeline");
    draw();
    if (element.matches(".absent")) clearTimeout(timer);
    else schedule();
  }

  return {
    element,
    update() {
      const isOfSides = tab() === "compare" && view.a !== "" && !rangeOf(view.a);
      element.hidden = !session.store || isOfSides || (isOffline && tab() === "compare");
      if (element.hidden) return;
      const word = spanned();
      title.textContent = TITLES[kind()];
      stack.show(keys, view.stack || "comm");
      if (keysOf !== word + kind() && !isOffline)
        labelKeys().then((found) => stack.show((keys = found), view.stack || "comm"));
      keysOf = word + kind();
      panel.load("timeline", { source: word, by: view.stack, ...labelFilters() }, take, (error) => take(null, error));
      draw();
    },
  };
}
