// Draws a timeline: stacked steps, hatched gaps, and its axes.

import { clearCanvas, themed } from "./theme.js";
import { local, offsetAt, times } from "./time.js";

/** @import { Timeline } from "./types.js" */

/** The margins around the plot, as in views.css. */
export const MARGIN = { left: 40, right: 12, top: 8, bottom: 20 };
const DAY = 86_400_000;
/** The distances between ticks, in milliseconds. */
const STEPS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200,
  10_800, 21_600, 43_200,
]
  .map((seconds) => seconds * 1000)
  .concat([1, 2, 7, 14, 28, 91, 364, 3640, 36_400].map((days) => days * DAY));

/** The variable with a series' colour; that of all others after the last. @param {Timeline} timeline @param {number} at */
export const seriesColour = ({ series }, at) => `series-${series[at]?.colour ?? "other"}`;

const COLOURS = [0, 1, 2, 3, 4, 5, 6, 7];
/** By label and value, the colours that series have had, the most recent last. @type {Map<string, number>} */
const known = new Map();

/** A series keeps its colour, also through a filter that hides it. @param {Timeline} timeline */
export function assignColours({ series, by }) {
  const isFree = (/** @type {number | undefined} */ colour) => series.every((one) => one.colour !== colour);
  for (const one of series) one.colour = [known.get(`${by}=${one.name}`)].find(isFree);
  const had = [...known].filter(([key]) => key.startsWith(`${by}=`)).map(([, colour]) => colour);
  const free = COLOURS.filter(isFree).sort((a, b) => had.lastIndexOf(a) - had.lastIndexOf(b));
  for (const one of series) {
    one.colour ??= free.shift() ?? 0;
    known.delete(`${by}=${one.name}`);
    known.set(`${by}=${one.name}`, one.colour);
  }
  for (const key of [...known.keys()].slice(0, -200)) known.delete(key);
}

/** Busy CPUs or threads for time, and else how much a second. @param {number} cost @param {number} milliseconds @param {string} unit */
export const rateOf = (cost, milliseconds, unit) =>
  cost / (unit === "nanoseconds" ? 1e6 : 1e-3) / Math.max(milliseconds, 1);

/** By series, the height of a point. @param {import("./types.js").Point} point @param {Timeline} timeline */
export function rates(point, { level, unit }) {
  const [start, end] = times(point);
  return [...point.costs, point.other].map((cost) => (level ? cost : rateOf(cost, end - start, unit)));
}

/** The multiple in which the axis counts, and its letter. @param {number} peak @param {string} unit @returns {[number, string]} */
function multipleOf(peak, unit) {
  const base = unit === "bytes" ? 1024 : 1000;
  const power = [4, 3, 2, 1].find((power) => peak >= 1.5 * base ** power) ?? 0;
  return [base ** power, ["", unit === "bytes" ? "K" : "k", "M", "G", "T"][power]];
}

/** @param {HTMLCanvasElement} canvas @param {Timeline} timeline */
export function paintTimeline(canvas, timeline) {
  const { context, width, height } = clearCanvas(canvas);
  const [start, end] = times(timeline);
  const plot = { width: width - MARGIN.left - MARGIN.right, height: height - MARGIN.top - MARGIN.bottom };
  const x = (/** @type {number} */ time) =>
    Math.round(MARGIN.left + plot.width * Math.min(Math.max((time - start) / (end - start), 0), 1));
  const heights = timeline.points.map((point) => rates(point, timeline));
  const highest = Math.max(0.02, ...heights.map((stack) => stack.reduce((sum, rate) => sum + rate)));
  const [multiple, letter] = multipleOf(highest, timeline.unit);
  const [stacks, peak] = [heights.map((stack) => stack.map((rate) => rate / multiple)), highest / multiple];
  const decade = 10 ** Math.floor(Math.log10(peak / 2));
  const level = decade * ([1, 2, 5].find((factor) => peak <= 3 * factor * decade) ?? 10);
  const ceiling = peak / level - Math.floor(peak / level) < 0.25 ? peak : Math.ceil(peak / level) * level;
  const y = (/** @type {number} */ rate) => MARGIN.top + plot.height * (1 - rate / ceiling);

  const [line, quiet] = ["line", "quiet"].map(themed);
  context.font = `11px ${themed("sans")}`;
  /** @param {string} text @param {CanvasTextAlign} textAlign @param {number} left @param {number} top */
  const write = (text, textAlign, left, top) =>
    Object.assign(context, { textAlign, fillStyle: quiet }).fillText(text, left, top);
  for (let rate = 0; rate <= 1.001 * ceiling; rate += level) {
    context.fillStyle = line;
    context.fillRect(MARGIN.left, Math.round(y(rate)), plot.width, 1);
    write(Number(rate.toPrecision(3)) + (rate ? letter : ""), "right", MARGIN.left - (letter ? 4 : 7), y(rate) + 1);
  }
  for (const [time, text] of ticks(start, end, plot.width / 100)) {
    context.fillStyle = line;
    context.fillRect(x(time), y(0), 1, 4);
    if (x(time) < width - 28) write(text, "center", x(time), height - 8);
  }
  for (const gap of timeline.gaps) {
    const [left, right] = times(gap).map(x);
    hatch(context, [left, MARGIN.top, right - left, plot.height], quiet);
    if (right - left > 120)
      write(
        timeline.recording ? "no data" : "nothing recorded",
        "center",
        (left + right) / 2,
        MARGIN.top + plot.height / 2,
      );
  }
  const colours = [...timeline.series, null].map((_, at) => themed(seriesColour(timeline, at)));
  timeline.points.forEach((point, at) => {
    const [left, right] = times(point).map(x);
    let below = 0;
    stacks[at].forEach((rate, series) => {
      const [bottom, top] = [below, (below += rate)].map((sum) => Math.round(y(sum)));
      context.fillStyle = colours[series];
      context.fillRect(left, top, right - left > 6 ? right - left - 1 : Math.max(right - left, 1), bottom - top);
    });
  });
}

/** Round times of the local clock. @param {number} start @param {number} end @param {number} most */
export function ticks(start, end, most) {
  const step = STEPS.find((step) => (end - start) / step <= most);
  const offset = offsetAt(start);
  /** @type {[number, string][]} */
  const found = [];
  if (!step) return found;
  for (let tick = Math.ceil((start + offset) / step) * step - offset; tick <= end; tick += step) {
    // Long steps stay on round hours when the clocks change.
    const time = step > 3_600_000 ? tick + offset - offsetAt(tick) : tick;
    const text = local(time);
    const isDay = step >= DAY || (step >= 60_000 && text.slice(11, 16) === "00:00");
    found.push([
      time,
      isDay
        ? text.slice(0, 10)
        : text.slice(11, step < 10 ? 23 : step < 100 ? 22 : step < 1000 ? 21 : step < 60_000 ? 19 : 16),
    ]);
  }
  return found;
}

/** @param {CanvasRenderingContext2D} context @param {number[]} box @param {string} colour */
function hatch(context, [left, top, width, height], colour) {
  context.save();
  context.beginPath();
  context.rect(left, top, width, height);
  context.clip();
  context.beginPath();
  for (let at = left - height; at < left + width; at += 7) {
    context.moveTo(at, top + height);
    context.lineTo(at + height, top);
  }
  Object.assign(context, { strokeStyle: colour, lineWidth: 1, globalAlpha: 0.45 }).stroke();
  context.restore();
}
