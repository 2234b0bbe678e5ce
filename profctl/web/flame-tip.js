// All that is known about one frame.

import { el } from "./dom.js";
import { change, cost, share } from "./format.js";
import { view } from "./state.js";
import { figures } from "./tooltip.js";

/** @type {Record<string, string>} */
const KINDS = { inlined: "inlined", kernel: "kernel", jit: "JIT", process: "process" };

/** @param {import("./graph.js").Graph} graph @param {number} frame @param {number} zoomed */
export function describeFrame(graph, frame, zoomed) {
  const { name, kind = "", module, file, line } = graph.functionOf(frame);
  const origin = [module, KINDS[kind]].filter(Boolean).join(" · ");
  const { unit, per } = graph.flame;
  const { plain, diff, width } = graph;
  /** @param {string} title @param {number[]} costs @param {number} whole */
  const row = (title, costs, whole) => [title, cost(costs[frame], unit), share(costs[frame], whole)];
  return [
    el("div", "name", name),
    origin && el("div", "place", origin),
    file && el("div", "place", line ? `${file}:${line}` : file),
    plain &&
      figures([
        row("Total", width, width[0]),
        !view.inverted && row("Self", plain.self, width[0]),
        zoomed > 0 && frame > zoomed && ["Of the zoomed frame", "", share(width[frame], width[zoomed])],
      ]),
    diff &&
      figures([
        row(per === "share" ? "Before" : `Before, per ${per}`, diff.before, diff.before[0]),
        row("After", diff.after, diff.after[0]),
        [
          view.inverted ? "On this path" : "With callees",
          change(diff.before[frame], diff.after[frame]),
          el("b", `verdict ${diff.verdict[frame]}`, diff.verdict[frame].replace("noise", "no finding")),
        ],
      ]),
  ];
}
