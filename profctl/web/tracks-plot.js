// The tracks and the flame chart, in which a drag zooms and a click chooses.

import { el, styled } from "./dom.js";
import { cost } from "./format.js";
import { stateTitle } from "./scaling.js";
import { times } from "./time.js";
import { figures, hideTooltip, showTooltip } from "./tooltip.js";
import { FRAME, GUTTER, TRACK, paintAxis, paintChart, paintTracks, timesOfStall } from "./tracks-paint.js";

/** @import { Occurrence, Stall, Tracks } from "./types.js" */

/** A shorter drag is a click. */
const LEAST_DRAG = 4;

/**
 * @typedef {object} Actions
 * @property {(range: number[]) => void} zoom
 * @property {(tid: number) => void} choose
 * @property {(stall: Stall, one: Occurrence) => void} open
 */

export class TracksPlot {
  /** @type {Tracks | null} */
  #tracks = null;
  /** @type {Stall[]} */
  #stalls = [];
  #axis = el("canvas", "axis");
  #rows = el("canvas", "rows");
  #chart = el("canvas", "stacks");
  #draft = el("div", { class: "mark draft", hidden: true });
  /** Where a drag began. @type {number | null} */
  #anchor = null;
  #actions;

  /** @param {Actions} actions */
  constructor(actions) {
    this.#actions = actions;
    const label = "Threads over time. + and - zoom, left and right move, up and down choose a thread.";
    const [axis, rows] = [el("div", "scroll times", this.#axis), el("div", "scroll upper", this.#rows)];
    const parts = [axis, rows, el("div", "scroll", this.#chart), this.#draft];
    this.element = el("div", { class: "lanes", tabindex: 0, role: "application", "aria-label": label }, ...parts);
    for (const canvas of [this.#axis, this.#rows, this.#chart]) {
      canvas.addEventListener("pointerdown", (event) => {
        if (event.button !== 0) return;
        this.#anchor = event.clientX;
        canvas.setPointerCapture(event.pointerId);
      });
      canvas.addEventListener("pointermove", (event) => this.#move(event));
      canvas.addEventListener("pointerup", (event) => this.#release(event));
      for (const name of ["pointerleave", "pointercancel"]) canvas.addEventListener(name, () => this.#rest());
    }
    this.element.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#paint()).observe(this.element);
  }

  /** @param {Tracks | null} tracks @param {Stall[]} stalls */
  show(tracks, stalls) {
    [this.#tracks, this.#stalls] = [tracks, stalls];
    this.#paint();
  }

  #paint() {
    if (!this.#tracks) return;
    const marks = this.#stalls.flatMap((stall) => stall.occurrences);
    paintTracks(this.#rows, this.#tracks, marks);
    paintChart(this.#chart, this.#tracks);
    paintAxis(this.#axis, this.#tracks);
  }

  /** As a part of the width. @param {number} clientX */
  #partAt(clientX) {
    const { left, width } = this.#rows.getBoundingClientRect();
    return (clientX - left - GUTTER) / (width - GUTTER);
  }

  /** @param {number} part */
  #timeAt(part) {
    const [start, end] = this.#tracks ? times(this.#tracks) : [0, 1];
    return start + (end - start) * Math.min(Math.max(part, 0), 1);
  }

  /** What lies under the pointer. @param {PointerEvent} event */
  #find({ target, clientX, clientY }) {
    const tracks = /** @type {Tracks} */ (this.#tracks);
    const [part, y] = [this.#partAt(clientX), clientY - /** @type {Element} */ (target).getBoundingClientRect().top];
    const [column, time, slack] = [Math.floor(part * tracks.columns), this.#timeAt(part), this.#timeAt(0.002)];
    const track = target === this.#rows ? tracks.threads[Math.floor(y / TRACK)] : undefined;
    const isHere = (/** @type {Occurrence} */ one) => {
      const [from, to] = timesOfStall(one);
      return part >= 0 && one.tid === track?.tid && from <= time && time <= to + slack - this.#timeAt(0);
    };
    const stall = this.#stalls.find((stall) => stall.occurrences.some(isHere));
    const boxes = target === this.#chart ? (tracks.chart?.boxes ?? []) : [];
    const box = boxes.find(
      ([depth, first, last]) => depth === Math.floor(y / FRAME) && first <= column && column < last,
    );
    return { tracks, column, track, stall, one: stall?.occurrences.find(isHere), box };
  }

  /** @param {PointerEvent} event */
  #move(event) {
    if (!this.#tracks) return;
    if (this.#anchor !== null) {
      const [from, to] = [this.#anchor, event.clientX].sort((a, b) => a - b);
      styled(this.#draft, { left: `${from - this.element.getBoundingClientRect().left}px`, width: `${to - from}px` });
      this.#draft.hidden = false;
      return hideTooltip();
    }
    const { tracks, column, track, stall, one, box } = this.#find(event);
    const time = (/** @type {number} */ nanoseconds) => cost(nanoseconds, "nanoseconds");
    if (stall && one) {
      const what = `${stall.estimated ? "about " : ""}${time(one.duration)} ${stall.state}; click for its profile`;
      showTooltip(event, [el("div", "name", stall.name), el("div", "place", what)]);
    } else if (track) {
      const reason = tracks.reasons[track.waiting[column] - 1];
      const rows = [track.running[column] > 0 && ["running", `${track.running[column]}%`]];
      const place = el("div", "place", `${track.comm} ${track.pid}${reason ? ` · ${stateTitle(reason)}` : ""}`);
      showTooltip(event, [el("div", "name", `${track.thread} ${track.tid}`), place, figures(rows)]);
    } else if (box && tracks.chart) {
      const [from, to] = [box[1], box[2]].map((edge) => this.#timeAt(edge / tracks.columns));
      const { name, module } = tracks.chart.functions[box[3]];
      showTooltip(event, [el("div", "name", name), el("div", "place", `about ${time((to - from) * 1e6)} ${module}`)]);
    } else {
      hideTooltip();
    }
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const anchor = this.#anchor;
    this.#rest();
    if (anchor === null || !this.#tracks) return;
    const { tracks, track, stall, one, box } = this.#find(event);
    const zoom = (/** @type {number[]} */ parts) => this.#actions.zoom(parts.map((part) => this.#timeAt(part)));
    if (Math.abs(event.clientX - anchor) >= LEAST_DRAG)
      zoom([anchor, event.clientX].sort((a, b) => a - b).map((x) => this.#partAt(x)));
    else if (stall && one) this.#actions.open(stall, one);
    else if (track) this.#actions.choose(track.tid);
    else if (box) zoom([box[1] / tracks.columns, box[2] / tracks.columns]);
  }

  #rest() {
    [this.#anchor, this.#draft.hidden] = [null, true];
    hideTooltip();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!this.#tracks || event.altKey || event.ctrlKey || event.metaKey) return;
    const { threads, tid } = this.#tracks;
    const [start, end] = times(this.#tracks);
    const parts = { "+": [0.25, 0.75], "-": [-0.5, 1.5], ArrowLeft: [-0.25, 0.75], ArrowRight: [0.25, 1.25] }[
      event.key
    ];
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const next = step && threads[threads.findIndex((track) => track.tid === tid) + step];
    if (parts) this.#actions.zoom(parts.map((part) => start + (end - start) * part));
    else if (next) this.#actions.choose(next.tid);
    else return;
    event.preventDefault();
  }
}
