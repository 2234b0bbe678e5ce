// The drawing of a flame graph, under the pointer and the keys.

import { el, styled } from "./dom.js";
import { ROW, extent, paint } from "./flame-paint.js";
import { describeFrame } from "./flame-tip.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Scene } from "./flame-paint.js" */

export class FlameCanvas {
  /** @type {Scene | null} */
  #scene = null;
  /** The frame under the pointer, or where the keys have led; -1 for none. */
  #cursor = -1;
  #canvas = el("canvas");
  #ring = el("div", { class: "ring", hidden: true });
  /** An element as tall as all rows, which scrolls while the canvas stays in sight. */
  #rows = el("div", "rows", this.#canvas, this.#ring);

  /** @param {(frame: number) => void} choose */
  constructor(choose) {
    const label = "Flame graph. The arrow keys move between frames, and Enter zooms.";
    this.element = el("div", { class: "flame", tabindex: 0, role: "application", "aria-label": label }, this.#rows);
    this.element.addEventListener("scroll", () => this.#paint());
    this.element.addEventListener("blur", () => this.#point(-1));
    this.element.addEventListener("keydown", (event) => this.#press(event, choose));
    this.#canvas.addEventListener("pointermove", (event) => this.#point(this.#frameUnder(event), event));
    this.#canvas.addEventListener("pointerleave", () => this.#point(-1));
    this.#canvas.addEventListener("click", (event) => {
      const frame = this.#frameUnder(event);
      // The first click of two has zoomed, and another frame now lies under the pointer.
      if (frame >= 0 && event.detail < 2) choose(frame);
    });
    new ResizeObserver(() => this.#paint()).observe(this.element);
  }

  /** @param {Scene} scene */
  show(scene) {
    const { graph, zoomed } = scene;
    const hasMoved = graph !== this.#scene?.graph || zoomed !== this.#scene.zoomed;
    this.#scene = scene;
    if (hasMoved) {
      this.#point(-1);
      let deepest = 0;
      for (let at = zoomed; at < graph.end[zoomed]; at++) deepest = Math.max(deepest, graph.depth[at]);
      styled(this.#rows, { height: `${(deepest + 2) * ROW}px` });
    }
    this.#paint();
  }

  /** Scrolls so that a frame's row is in the upper part, unless it is already. @param {number} frame */
  reveal(frame, upperPart = 0.9) {
    const { scrollTop, clientHeight } = this.element;
    const top = (this.#scene?.graph.depth[frame] ?? 0) * ROW;
    if (top < scrollTop || top + ROW > scrollTop + clientHeight * upperPart) {
      this.element.scrollTop = top - 4 * ROW;
      this.#paint();
    }
  }

  #paint() {
    styled(this.#canvas, { height: `${this.element.clientHeight}px` });
    if (this.#scene) paint(this.#canvas, this.#scene, Math.round(this.element.scrollTop));
  }

  /** @param {MouseEvent} event */
  #frameUnder({ offsetX, offsetY }) {
    if (!this.#scene) return -1;
    const { graph, zoomed } = this.#scene;
    const position = graph.left[zoomed] + ((offsetX + 0.5) / this.#canvas.clientWidth) * graph.width[zoomed];
    return graph.frameAt(Math.floor((offsetY + this.element.scrollTop) / ROW), position);
  }

  /** @param {number} frame @param {MouseEvent} [pointer] */
  #point(frame, pointer) {
    this.#cursor = frame;
    this.#ring.hidden = frame < 0;
    this.#canvas.classList.toggle("pointing", frame >= 0);
    if (frame < 0 || !this.#scene) return hideTooltip();
    const { graph, zoomed } = this.#scene;
    const [left, width] = extent(this.#scene, frame).map((part) => `${100 * part}%`);
    styled(this.#ring, { left, width, top: `${graph.depth[frame] * ROW}px` });
    if (!pointer) this.#ring.scrollIntoView({ block: "nearest" });
    const { left: clientX, bottom: clientY } = this.#ring.getBoundingClientRect();
    showTooltip(pointer ?? { clientX, clientY }, describeFrame(graph, frame, zoomed));
  }

  /** @param {KeyboardEvent} event @param {(frame: number) => void} choose */
  #press(event, choose) {
    if (!this.#scene || event.altKey || event.metaKey || event.ctrlKey) return;
    const { graph, zoomed } = this.#scene;
    const frame = this.#cursor < 0 ? zoomed : this.#cursor;
    const callees = frame < zoomed ? [graph.lineage(zoomed)[graph.depth[frame] + 1]] : graph.callees(frame);
    const siblings = frame > zoomed ? graph.callees(graph.parent[frame]) : [frame];
    siblings.sort((a, b) => graph.left[a] - graph.left[b]);
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowUp: graph.parent[frame],
      ArrowDown: callees.sort((a, b) => graph.width[b] - graph.width[a])[0],
      ArrowLeft: siblings[siblings.indexOf(frame) - 1],
      ArrowRight: siblings[siblings.indexOf(frame) + 1],
    };
    if (event.key === "Enter") choose(frame);
    else if (event.key in moves) this.#point(moves[event.key] ?? frame);
    else return;
    event.preventDefault();
  }
}
