// A flame graph laid out: where each frame lies, and how to get from one to the next.

/** @import { DiffFrames, Flame, Func } from "./types.js" */

export class Graph {
  /** @type {Set<number>} */
  #causes;

  /**
   * Frames come before their callees, so a frame and all below it are one stretch.
   * @param {Flame} flame
   * @param {boolean} widestFirst Otherwise siblings stay in the order of their names.
   */
  constructor(flame, widestFirst) {
    const { frames } = flame;
    const count = frames.depth.length;
    this.flame = flame;
    this.plain = "total" in frames ? frames : null;
    this.diff = "verdict" in frames ? frames : null;
    this.#causes = new Set(this.diff?.causes);
    this.depth = frames.depth;
    this.width = "total" in frames ? frames.total : frames.width;
    this.left = new Float64Array(count);
    this.parent = new Int32Array(count);
    /** For each frame, the first later frame that is not one of its callees. */
    this.end = new Int32Array(count).fill(count);
    /** By frame, the width of its callees. */
    this.filled = new Float64Array(count);
    const open = [0];
    for (let at = 1; at < count; at++) {
      for (const closed of open.splice(this.depth[at])) this.end[closed] = at;
      const parent = open[open.length - 1];
      this.parent[at] = parent;
      this.left[at] = this.left[parent] + this.filled[parent];
      this.filled[parent] += this.width[at];
      open.push(at);
    }
    for (let at = 0; widestFirst && at < count; at++) {
      let left = this.left[at];
      for (const callee of this.callees(at).sort((a, b) => this.width[b] - this.width[a])) {
        this.left[callee] = left;
        left += this.width[callee];
      }
    }
  }

  /** @param {number} frame */
  functionOf(frame) {
    return this.flame.functions[this.flame.frames.function[frame]];
  }

  /** The width of the callees that were too narrow to send. @param {number} frame */
  missing(frame) {
    const rest = this.plain ? this.width[frame] - this.plain.self[frame] - this.filled[frame] : 0;
    return rest > 1e-9 * this.width[frame] ? rest : 0;
  }

  /** @param {number} frame */
  callees(frame) {
    const callees = [];
    for (let at = frame + 1; at < this.end[frame]; at = this.end[at]) callees.push(at);
    return callees;
  }

  /** In a diff, whether a finding names a frame. The others only share in its change. @param {number} frame */
  isCause(frame) {
    return this.#causes.has(frame);
  }

  /** In a diff, the frame with the largest change that a finding names. */
  culprit() {
    const { before, after } = /** @type {DiffFrames} */ (this.diff);
    const size = (/** @type {number} */ at) => Math.abs(after[at] - before[at]);
    return [...this.#causes].reduce((best, at) => (best === 0 || size(at) > size(best) ? at : best), 0);
  }

  /** The path from the root to a frame. @param {number} frame */
  lineage(frame) {
    const frames = [frame];
    while (frame > 0) frames.push((frame = this.parent[frame]));
    return frames.reverse();
  }

  /** What stands for a frame in the URL. @param {number} frame */
  path(frame) {
    return this.lineage(frame)
      .slice(1)
      .map((at) => this.functionOf(at).id)
      .join(".");
  }

  /** The frame that a path leads to, as far as it does. @param {string} path */
  follow(path) {
    let frame = 0;
    for (const id of path.split(".")) {
      const next = this.callees(frame).find((at) => this.functionOf(at).id === id);
      if (next === undefined) break;
      frame = next;
    }
    return frame;
  }

  /** The frame of a row that holds a position; -1 if none. @param {number} depth @param {number} position */
  frameAt(depth, position) {
    let frame = 0;
    while (frame >= 0 && this.depth[frame] < depth) {
      const holds = (/** @type {number} */ at) =>
        position >= this.left[at] && position < this.left[at] + this.width[at];
      frame = this.callees(frame).find(holds) ?? -1;
    }
    return frame;
  }

  /**
   * The outermost frames of the chosen functions, from `top` down, so that no stack counts twice.
   * @param {(one: Func) => boolean} isChosen
   */
  outermost(isChosen, top = 0) {
    const chosen = this.flame.functions.map((one, at) => at > 0 && isChosen(one));
    const found = [];
    for (let at = top; at < this.end[top];) {
      const isFound = chosen[this.flame.frames.function[at]];
      if (isFound) found.push(at);
      at = isFound ? this.end[at] : at + 1;
    }
    return found;
  }
}
