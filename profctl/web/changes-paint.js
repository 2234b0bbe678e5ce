// Draws a function's share over time, with the moments of its change.

import { clearCanvas, themed } from "./theme.js";
import { MARGIN, ticks } from "./timeline-paint.js";

/** @import { Change, ShareSeries } from "./types.js" */

/** @param {HTMLCanvasElement} canvas @param {ShareSeries} series @param {Change} change @param {number} step In milliseconds. */
export function paintSeries(canvas, { times, shares }, change, step) {
  const { context, width, height } = clearCanvas(canvas);
  const starts = times.map(Date.parse);
  const [start, end] = [starts[0], starts[starts.length - 1] + step];
  const plot = { width: width - MARGIN.left - MARGIN.right, height: height - MARGIN.top - MARGIN.bottom };
  // One spike must not flatten the rest.
  const usual = shares.toSorted((a, b) => a - b)[Math.floor(0.98 * (shares.length - 1))];
  const ceiling = Math.min(Number((1.25 * Math.max(usual, change.before, change.after)).toPrecision(2)), 100);
  const x = (/** @type {number} */ time) => Math.round(MARGIN.left + (plot.width * (time - start)) / (end - start));
  const y = (/** @type {number} */ share) => Math.round(MARGIN.top + plot.height * (1 - Math.min(share / ceiling, 1)));

  context.font = `11px ${themed("sans")}`;
  /** @param {string} text @param {CanvasTextAlign} textAlign @param {number} left @param {number} top */
  const write = (text, textAlign, left, top) =>
    Object.assign(context, { textAlign, fillStyle: themed("quiet") }).fillText(text, left, top);
  for (const share of [0, ceiling]) {
    write(`${share}%`, "right", MARGIN.left - 7, y(share) + 1);
    Object.assign(context, { fillStyle: themed("line") }).fillRect(MARGIN.left, y(share), plot.width, 1);
  }
  for (const [time, text] of ticks(start, end, plot.width / 100))
    if (x(time) < width - 28) write(text, "center", x(time), height - 8);

  const moments = [change.time, change.mended].flatMap((time) => (time ? Date.parse(time) : []));
  const [usualColour, changedColour] = ["series-other", change.verdict].map(themed);
  starts.forEach((time, at) => {
    const middle = time + step / 2;
    context.fillStyle = middle >= moments[0] && !(middle >= moments[1]) ? changedColour : usualColour;
    context.fillRect(x(time), y(shares[at]), Math.max(x(time + step) - x(time), 1), y(0) - y(shares[at]));
  });
  context.fillStyle = themed("ink");
  for (const time of moments) context.fillRect(x(time), MARGIN.top - 4, 1, plot.height + 4);
}
