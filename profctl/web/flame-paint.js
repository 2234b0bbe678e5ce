// Draws the rows of a flame graph that are in sight, the root at the top.

import { change, share } from "./format.js";
import { session } from "./session.js";
import { clearCanvas, themed } from "./theme.js";

/** @import { Graph } from "./graph.js" */

export const ROW = 20;
const PADDING = 5;

/**
 * @typedef {object} Scene
 * @property {Graph} graph
 * @property {import("./palette.js").Palette} palette
 * @property {number} zoomed The frame that fills the width.
 * @property {boolean[] | null} matches By function, while there is a search.
 * @property {string} selected The name of a function.
 */

/** Where a frame lies, as parts of the width. @param {Scene} scene @param {number} frame */
export function extent({ graph, zoomed }, frame) {
  if (graph.depth[frame] <= graph.depth[zoomed]) return [0, 1];
  return [(graph.left[frame] - graph.left[zoomed]) / graph.width[zoomed], graph.width[frame] / graph.width[zoomed]];
}

/** @typedef {{ frame: number, left: number, top: number, size: number }} Box In whole pixels. */

/**
 * The frames in sight, and the room of those that were too narrow to send, for which `frame` is -1.
 * @param {Scene} scene
 * @param {{ width: number, height: number, scroll: number }} sight
 */
function boxesOf({ graph, zoomed, matches }, { width, height, scroll }) {
  const scale = width / graph.width[zoomed];
  const callers = graph.lineage(zoomed).slice(0, -1);
  const boxes = callers.map((frame, row) => ({ frame, left: 0, top: row * ROW - scroll, size: width }));
  for (let frame = zoomed; frame < graph.end[zoomed];) {
    const start = (graph.left[frame] - graph.left[zoomed]) * scale;
    const [left, top] = [Math.round(start), graph.depth[frame] * ROW - scroll];
    const size = Math.round(start + graph.width[frame] * scale) - left;
    // A frame under a pixel shows only if it holds a pixel's middle, so thin ones fill their true share.
    if (top > height || (size === 0 && !matches)) {
      frame = graph.end[frame];
      continue;
    }
    if (size > 0 || matches?.[graph.flame.frames.function[frame]]) boxes.push({ frame, left, top, size });
    const from = Math.round(start + graph.filled[frame] * scale);
    const to = Math.round(start + (graph.filled[frame] + graph.missing(frame)) * scale);
    if (to > from) boxes.push({ frame: -1, left: from, top: top + ROW, size: to - from });
    frame += 1;
  }
  return boxes.filter(({ top }) => top > -ROW);
}

/** @param {HTMLCanvasElement} canvas @param {Scene} scene @param {number} scroll */
export function paint(canvas, scene, scroll) {
  const { graph, zoomed, matches, selected, palette } = scene;
  const { context, width, height } = clearCanvas(canvas);
  const [faded, fadedInk, ink, mark, found] = ["faded", "faded-ink", "frame-ink", "mark", "found"].map(themed);
  const boxes = boxesOf(scene, { width, height, scroll });
  /** @param {number} frame */
  const colourOf = (frame) => {
    if (matches) return matches[graph.flame.frames.function[frame]] ? found : faded;
    return frame < zoomed ? faded : palette.of(frame);
  };
  fillBoxes(context, boxes, colourOf);

  context.font = `11.5px ${themed("mono")}`;
  context.strokeStyle = mark;
  const letter = context.measureText("m").width;
  for (const { frame, left, top, size } of boxes) {
    if (frame > 0 && graph.functionOf(frame).name === selected) {
      const inset = (context.lineWidth = size > 8 ? 2 : 1) / 2;
      context.strokeRect(left + inset, top + inset, Math.max(size - 1 - 2 * inset, 0), ROW - 1 - 2 * inset);
    }
    const room = Math.floor((size - 2 * PADDING) / letter);
    if (frame < 0 || room < 3) continue;
    const [name, figure] = label(graph, frame, room);
    context.fillStyle = colourOf(frame) === faded ? fadedInk : ink;
    context.fillText(name, left + PADDING, top + ROW / 2);
    context.globalAlpha = graph.diff ? 1 : 0.62;
    if (figure) context.fillText(figure, left + size - PADDING - figure.length * letter, top + ROW / 2);
    context.globalAlpha = 1;
  }
}

/**
 * Fills the frames a colour at a time, since setting one costs far more than a rectangle.
 * @param {CanvasRenderingContext2D} context
 * @param {Box[]} boxes
 * @param {(frame: number) => string} colourOf
 */
function fillBoxes(context, boxes, colourOf) {
  /** @type {Map<string, Box[]>} */
  const byColour = new Map();
  for (const box of boxes) {
    const colour = colourOf(box.frame);
    const alike = byColour.get(colour);
    if (alike) alike.push(box);
    else byColour.set(colour, [box]);
  }
  for (const [colour, alike] of byColour) {
    context.fillStyle = colour;
    for (const { left, top, size } of alike) context.fillRect(left, top, size > 3 ? size - 1 : size || 1, ROW - 1);
  }
}

/** A frame's name and its figure, as far as they fit. @param {Graph} graph @param {number} frame @param {number} room */
function label(graph, frame, room) {
  const { name, short_name } = graph.functionOf(frame);
  const text = session.flags.verbatim ? name : (short_name ?? name);
  if (!graph.diff) {
    const [own, callers] = [frame, graph.parent[frame]].map((at) => share(graph.width[at], graph.width[0]));
    return [fit(text, room), text.length + 9 < room && own !== callers ? own : ""];
  }
  const { verdict, before, after } = graph.diff;
  const isOwn = verdict[frame] !== "noise" && (frame === 0 || verdict[frame] === "moved" || graph.isCause(frame));
  const figure = !isOwn || room < 15 ? "" : verdict[frame] === "moved" ? "moved" : change(before[frame], after[frame]);
  return [fit(text, room - (figure ? figure.length + 1 : 0)), figure];
}

/** The end of a path says most, so namespaces go first. @param {string} name @param {number} room */
export function fit(name, room) {
  while (name.length > room && /^\w+(<[\w&…]*>)?::[^<]/.test(name)) name = name.slice(name.indexOf("::") + 2);
  return name.length > room ? `${name.slice(0, room - 1)}…` : name;
}
