// Draws what each thread did over time, and one thread's flame chart, on one axis.

import { fit } from "./flame-paint.js";
import { colourByName } from "./palette.js";
import { session } from "./session.js";
import { clearCanvas, themed } from "./theme.js";
import { times } from "./time.js";
import { ticks } from "./timeline-paint.js";

/** @import { Occurrence, Tracks } from "./types.js" */

/** The room for the names of threads, and the heights of rows. */
export const [GUTTER, TRACK, FRAME] = [170, 24, 18];

/** Before this, a time is perf's, which counts from a boot. */
export const isSinceBoot = (/** @type {number} */ time) => time < Date.UTC(1980, 0);

/** In milliseconds. @param {Occurrence} stall */
export const timesOfStall = ({ start, duration }) => [Date.parse(start), Date.parse(start) + duration / 1e6];

/** @param {HTMLCanvasElement} canvas @param {Tracks} tracks */
function begin(canvas, tracks) {
  const { context, width } = clearCanvas(canvas);
  const [start, end] = times(tracks);
  const room = width - GUTTER;
  context.font = `11px ${themed("sans")}`;
  return {
    context,
    width,
    ofColumn: (/** @type {number} */ column) => GUTTER + Math.round((room * column) / tracks.columns),
    ofTime: (/** @type {number} */ time) => GUTTER + room * Math.min(Math.max((time - start) / (end - start), 0), 1),
  };
}

/** @param {HTMLCanvasElement} canvas @param {Tracks} tracks */
export function paintAxis(canvas, tracks) {
  const { context, width, ofTime } = begin(canvas, tracks);
  const [start, end] = times(tracks);
  context.fillStyle = themed("quiet");
  for (const [time, text] of ticks(start, end, (width - GUTTER) / 110)) {
    context.fillRect(Math.round(ofTime(time)), 4, 1, 16);
    context.fillText(isSinceBoot(time) ? `${time / 1000} s` : text, ofTime(time) + 5, 10);
  }
}

/** @param {HTMLCanvasElement} canvas @param {Tracks} tracks @param {Occurrence[]} stalls */
export function paintTracks(canvas, tracks, stalls) {
  canvas.style.height = `${tracks.threads.length * TRACK}px`;
  const { context, width, ofColumn, ofTime } = begin(canvas, tracks);
  const [ink, wash, line, alarm, green] = ["ink", "accent-wash", "line", "slower", "time-running"].map(themed);
  const tints = tracks.reasons.map((reason) => themed(`time-${reason}`) || themed("series-other"));
  const [start, end] = times(tracks);
  const byThread = Map.groupBy(stalls, ({ tid }) => tid);
  tracks.threads.forEach(({ tid, thread, running, waiting, samples }, row) => {
    const [top, height] = [row * TRACK + 5, TRACK - 8];
    context.fillStyle = wash;
    if (tid === tracks.tid) context.fillRect(0, row * TRACK, GUTTER - 4, TRACK);
    context.fillStyle = line;
    context.fillRect(0, (row + 1) * TRACK - 1, width, 1);
    context.fillStyle = ink;
    context.fillText(`${thread} ${tid}`, 12, row * TRACK + TRACK / 2, GUTTER - 20);
    running.forEach((percent, column) => {
      const [left, size] = [ofColumn(column), Math.max(ofColumn(column + 1) - ofColumn(column), 1)];
      if (waiting[column]) {
        context.fillStyle = tints[waiting[column] - 1];
        context.fillRect(left, top, size, height);
      }
      if (percent === 0) return;
      const bar = Math.max(Math.round((height * percent) / 100), 1);
      context.fillStyle = green;
      context.fillRect(left, top + height - bar, size, bar);
    });
    context.fillStyle = themed("frame-ink");
    for (const column of samples) context.fillRect(ofColumn(column) - 1, top + height / 2 - 1, 2, 2);
    context.fillStyle = alarm;
    for (const [from, to] of (byThread.get(tid) ?? []).map(timesOfStall)) {
      if (to > start && from < end) context.fillRect(ofTime(from), top - 4, Math.max(ofTime(to) - ofTime(from), 3), 4);
    }
  });
}

/** @param {HTMLCanvasElement} canvas @param {Tracks} tracks */
export function paintChart(canvas, tracks) {
  const { functions = [], boxes = [] } = tracks.chart ?? {};
  canvas.style.height = `${boxes.reduce((rows, [depth]) => Math.max(rows, depth + 1), 1) * FRAME}px`;
  const { context, ofColumn } = begin(canvas, tracks);
  const track = tracks.threads.find(({ tid }) => tid === tracks.tid);
  context.fillStyle = themed("quiet");
  context.fillText(`Stacks of ${track?.thread ?? "thread"} ${tracks.tid}`, 12, FRAME / 2, GUTTER - 20);
  context.font = `11px ${themed("mono")}`;
  const [colours, ink, letter] = [functions.map(colourByName), themed("frame-ink"), context.measureText("m").width];
  for (const [depth, first, last, at] of boxes) {
    const [left, size] = [ofColumn(first), ofColumn(last) - ofColumn(first)];
    context.fillStyle = colours[at];
    context.fillRect(left, depth * FRAME, size > 3 ? size - 1 : size || 1, FRAME - 1);
    const room = Math.floor((size - 6) / letter);
    if (room < 3) continue;
    const { name, short_name = name } = functions[at];
    context.fillStyle = ink;
    context.fillText(fit(session.flags.verbatim ? name : short_name, room), left + 3, depth * FRAME + FRAME / 2);
  }
}
