// The plot of a timeline, in which the pointer and the keys select ranges.

import { isOffline } from "./api.js";
import { el, fill, styled, swatch } from "./dom.js";
import { bare, cost } from "./format.js";
import { span, times } from "./time.js";
import { MARGIN, paintTimeline, rateOf, rates, seriesColour } from "./timeline-paint.js";
import { figures, hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Point, Timeline } from "./types.js" */

/** A shorter drag is a click. */
const LEAST_DRAG = 4;

/** @param {Timeline} timeline @param {number} at */
export function seriesTitle(timeline, at) {
  const { series, left_out, by } = timeline;
  const name = series[at] ? series[at].name || (by === "wait" ? "running" : `no ${by}`) : `${left_out} more`;
  const process = by === "pid" && timeline.names[name];
  return [swatch(`var(--${seriesColour(timeline, at)})`), process ? `${process} ${name}` : name];
}

export class TimelinePlot {
  /** @type {Timeline | null} */
  #timeline = null;
  #canvas = el("canvas");
  #marks = el("div");
  #draft = el("div", { class: "mark draft", hidden: true });
  #area = el("div", "area", this.#marks, this.#draft);
  /** Holds the flags of deploys, over the same stretch as the area. */
  flags = el("div", "deploys");
  /** Where a drag began. @type {{ time: number, x: number } | null} */
  #anchor = null;
  /** The points that the keys have led from and to. */
  #keyed = { from: -1, to: -1 };

  /** @param {(range: number[], isSecond: boolean) => void} select */
  constructor(select) {
    const label = "Timeline. The arrow keys move, with Shift they extend the range, and Enter selects it.";
    this.element = el(
      "div",
      { class: "plot", tabindex: 0, role: "application", "aria-label": label },
      this.#canvas,
      this.#area,
      this.flags,
    );
    const inset = [MARGIN.top, MARGIN.right, MARGIN.bottom, MARGIN.left].map((size) => `${size}px`).join(" ");
    [this.#area, this.flags].forEach((layer) => styled(layer, { inset }));
    this.#area.addEventListener("pointerdown", (event) => {
      if (isOffline || event.button !== 0) return;
      this.#anchor = { time: this.#timeAt(event), x: event.clientX };
      this.#area.setPointerCapture(event.pointerId);
    });
    this.#area.addEventListener("pointermove", (event) => this.#hover(event));
    this.#area.addEventListener("pointerup", (event) => {
      const range = this.#anchor && this.#dragged(event);
      this.#rest();
      if (range) select(range, event.shiftKey);
    });
    for (const name of ["pointerleave", "pointercancel"]) this.#area.addEventListener(name, () => this.#rest());
    this.element.addEventListener("blur", () => this.#rest());
    this.element.addEventListener("keydown", (event) => this.#press(event, select));
    new ResizeObserver(() => this.#timeline && paintTimeline(this.#canvas, this.#timeline)).observe(this.element);
  }

  get isDragging() {
    return this.#anchor !== null;
  }

  /** @param {Timeline} timeline @param {{ range: number[], title: string }[]} marks */
  show(timeline, marks) {
    this.#timeline = timeline;
    paintTimeline(this.#canvas, timeline);
    const boxes = marks.map(({ range, title }) =>
      this.#place(el("div", `mark ${title}`, el("span", {}, title)), range),
    );
    fill(this.#marks, ...boxes);
  }

  /** @param {HTMLElement} box @param {number[]} range */
  #place(box, range) {
    const [start, end] = this.#timeline ? times(this.#timeline) : [0, 1];
    const [left, right] = range.map((time) => 100 * Math.min(Math.max((time - start) / (end - start), 0), 1));
    box.hidden = left === right;
    return styled(box, { left: `${left}%`, width: `${right - left}%` });
  }

  /** @param {PointerEvent} event */
  #timeAt({ clientX }) {
    const [start, end] = this.#timeline ? times(this.#timeline) : [0, 1];
    const { left, width } = this.#area.getBoundingClientRect();
    return start + (end - start) * Math.min(Math.max((clientX - left) / width, 0), 1);
  }

  /** What a drag selects, snapped to whole points as the store will snap it. @param {PointerEvent} event */
  #dragged(event) {
    const now = this.#timeAt(event);
    const isDrag = this.#anchor && Math.abs(event.clientX - this.#anchor.x) >= LEAST_DRAG;
    const [from, to] = [now, (isDrag && this.#anchor?.time) || now].sort((a, b) => a - b);
    const touched = (this.#timeline?.points ?? []).map(times).filter(([start, end]) => end > from && start <= to);
    const inside = touched.filter(([start, end]) => (start + end) / 2 >= from && (start + end) / 2 < to);
    const chosen = inside.length > 0 ? inside : touched;
    return chosen.length > 0 ? [chosen[0][0], chosen[chosen.length - 1][1]] : null;
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const range = this.#dragged(event);
    if (range) return this.#preview(range, event);
    this.#draft.hidden = true;
    showTooltip(event, ["Nothing was recorded here."]);
  }

  /** @param {number[]} range @param {{ clientX: number, clientY: number }} [pointer] */
  #preview(range, pointer) {
    const timeline = /** @type {Timeline} */ (this.#timeline);
    const { left: clientX, bottom: clientY } = this.#place(this.#draft, range).getBoundingClientRect();
    const points = timeline.points.filter((point) => times(point)[0] >= range[0] && times(point)[1] <= range[1]);
    /** @param {(point: Point) => number} part */
    const sum = (part) => points.reduce((sum, point) => sum + part(point), 0);
    const length = sum((point) => times(point)[1] - times(point)[0]);
    const { level, unit } = timeline;
    const rows = rates(points[0], timeline).map((_, at) => {
      const weight = (/** @type {Point} */ point) =>
        level ? (times(point)[1] - times(point)[0]) / Math.max(length, 1) : 1;
      const spent = sum((point) => (point.costs[at] ?? point.other) * weight(point));
      const [title, rate] = [el("span", {}, ...seriesTitle(timeline, at)), rateOf(spent, length, unit)];
      const pace = level ? "" : unit === "nanoseconds" ? rate.toFixed(2) : `${bare(rate, unit)}/s`;
      return spent > 0 && [title, cost(spent, unit), pace];
    });
    showTooltip(pointer ?? { clientX, clientY }, [el("div", "name", span(range)), figures(rows)]);
  }

  #rest() {
    [this.#anchor, this.#draft.hidden] = [null, true];
    hideTooltip();
  }

  /** @param {KeyboardEvent} event @param {(range: number[], isSecond: boolean) => void} select */
  #press(event, select) {
    const points = this.#timeline?.points ?? [];
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity, Enter: 0 }[
      event.key
    ];
    if (step === undefined || points.length === 0 || event.altKey || event.metaKey) return;
    event.preventDefault();
    const within = (/** @type {number} */ at) => Math.min(Math.max(at, 0), points.length - 1);
    const to = within(this.#keyed.to + step);
    const from = event.shiftKey || step === 0 ? within(this.#keyed.from) : to;
    this.#keyed = { from, to };
    const range = [times(points[Math.min(from, to)])[0], times(points[Math.max(from, to)])[1]];
    if (step !== 0) return this.#preview(range);
    this.#rest();
    if (!isOffline) select(range, event.shiftKey);
  }
}
