// The heat map: a column for each second, and a row for each part of a second. What recurs within
// seconds shows as bands and slopes.

import { el } from "./dom.js";
import { counted } from "./format.js";
import { clearCanvas, themed } from "./theme.js";
import { span } from "./time.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Heat } from "./types.js" */

/** @param {(range: number[]) => void} zoom */
export function heatMap(zoom) {
  /** @type {Heat | null} */
  let heat = null;
  /** The range that is zoomed to, and the cell in which a drag began. */
  let [marked, anchor] = /** @type {(number[] | null)[]} */ ([null, null]);

  /** @param {Heat} heat @param {number} column @param {number} row */
  const timesOfCell = ({ first_second, counts }, column, row) =>
    [row, row + 1].map((edge) => 1000 * (first_second + column) + (1000 * edge) / counts[0].length);

  /** @param {PointerEvent} event */
  function cellAt({ clientX, clientY }) {
    const { counts } = /** @type {Heat} */ (heat);
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const index = (/** @type {number} */ part, /** @type {number} */ count) =>
      Math.min(Math.max(Math.floor(part * count), 0), count - 1);
    const [column, row] = [
      index((clientX - left) / width, counts.length),
      index((clientY - top) / height, counts[0].length),
    ];
    return { range: timesOfCell(/** @type {Heat} */ (heat), column, row), count: counts[column][row] };
  }

  function paint() {
    const shown = heat;
    if (!shown) return;
    const { context, width, height } = clearCanvas(canvas);
    const most = shown.counts.flat().reduce((most, count) => Math.max(most, count), 1);
    const [across, down] = [width / shown.counts.length, height / shown.counts[0].length];
    const [hot, cold] = ["accent", "quiet"].map(themed);
    shown.counts.forEach((rows, column) =>
      rows.forEach((count, row) => {
        const [from, to] = timesOfCell(shown, column, row);
        context.fillStyle = !marked || (to > marked[0] && from < marked[1]) ? hot : cold;
        context.globalAlpha = count / most;
        const [left, right] = [column, column + 1].map((edge) => Math.round(edge * across));
        const [top, bottom] = [row, row + 1].map((edge) => Math.round(edge * down));
        context.fillRect(left, top, right - left, bottom - top);
      }),
    );
    context.globalAlpha = 1;
  }

  /** @type {HTMLCanvasElement} */
  const canvas = el("canvas", {
    onpointerdown: (/** @type {PointerEvent} */ event) => (anchor = cellAt(event).range),
    onpointermove(/** @type {PointerEvent} */ event) {
      const { range, count } = cellAt(event);
      showTooltip(event, [el("div", "name", span(range)), el("div", "place", counted(count, "sample"))]);
    },
    onpointerup(/** @type {PointerEvent} */ event) {
      const edges = [...(anchor ?? []), ...cellAt(event).range];
      anchor = null;
      zoom([Math.min(...edges), Math.max(...edges)]);
    },
    onpointerleave: hideTooltip,
  });
  const hint = el("span", "quiet", "Seconds run across, and the time within each runs down");
  const tools = el("div", "tools", el("h2", {}, "Heat map"), hint);
  const element = el("section", { class: "card heat", "aria-label": "Heat map", hidden: true }, tools, canvas);
  new ResizeObserver(paint).observe(element);
  return {
    element,
    /** @param {Heat | null} answer @param {number[] | null} zoomed */
    show(answer, zoomed) {
      [heat, marked, element.hidden] = [answer, zoomed, !answer];
      paint();
    },
  };
}
