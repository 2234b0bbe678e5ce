// The speedup tab: for each thread count, what was gained and what took the rest.

import { isOffline } from "./api.js";
import { el, fill, styled, swatch } from "./dom.js";
import { cost, counted } from "./format.js";
import { profileOf, scalingLayout, sweepParams, threadCount, tint } from "./scaling.js";
import { shortName } from "./session.js";
import { go, link } from "./state.js";
import { noteList, splitHeadline } from "./summary.js";
import { table } from "./table.js";
import { figures, hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Cause, Part, Speedup, SpeedupRun } from "./types.js" */
/** @typedef {{ name: string, title: string, meaning: string, size: number }} Term A size is in threads. */

const PARTS = { waits: "waits", runs_meanwhile: "runs meanwhile", uses_more_cpu: "uses more CPU" };

/**
 * The speedup and the losses, which add up to the thread count.
 * @param {Speedup} speedup
 * @param {SpeedupRun} run
 * @returns {Term[]}
 */
function terms({ losses, has_baseline }, run) {
  const [title, meaning] = has_baseline ? ["speedup", "against one thread"] : ["utilization", "threads that ran"];
  const lost = losses.map((loss) => ({ ...loss, size: run.losses[loss.name] }));
  const achieved = { name: "running", title, meaning, size: run.speedup ?? run.utilization };
  return [achieved, ...lost.filter(({ size }) => Math.abs(size) >= 0.005)];
}

/** Negative terms hang below the axis. @param {Speedup} speedup @param {SpeedupRun} chosen */
function chart(speedup, chosen) {
  const stacks = speedup.runs.map((run) => terms(speedup, run));
  const reach = (/** @type {number} */ sign) =>
    Math.max(...stacks.map((stack) => stack.reduce((sum, { size }) => sum + Math.max(sign * size, 0), 0)));
  const [above, below] = [reach(1), reach(-1)];
  // Narrow bars have room for figures only. The table beside them names the colours.
  const isDense = speedup.runs.length > 4;
  const percent = (/** @type {number} */ threads) => `${(100 * threads) / (above + below)}%`;
  const bars = speedup.runs.map((run, at) => {
    let [top, bottom] = [below, below];
    const boxes = stacks[at].map(({ name, title, size }) => {
      const start = size > 0 ? (top += size) - size : (bottom += size);
      const label =
        Math.abs(size) > 0.04 * (above + below) && (isDense ? size.toFixed(1) : `${title} ${size.toFixed(2)}`);
      return styled(el("span", "box", label), {
        bottom: percent(start),
        height: percent(Math.abs(size)),
        background: tint(name),
      });
    });
    const rows = stacks[at].map(({ name, title, size }) => [
      el("span", {}, swatch(tint(name)), title),
      size.toFixed(2),
    ]);
    const props = {
      type: "button",
      class: "stack",
      "aria-pressed": run === chosen,
      "aria-label": counted(run.threads, "thread"),
      onclick: () => (hideTooltip(), go({ threads: String(run.threads) })),
      onpointermove: (/** @type {PointerEvent} */ event) =>
        showTooltip(event, [el("b", {}, counted(run.threads, "thread")), figures(rows)]),
      onpointerleave: hideTooltip,
    };
    const caption = el(
      "span",
      "caption",
      isDense ? String(run.threads) : counted(run.threads, "thread"),
      (!isDense || run === chosen) && el("small", {}, cost(run.wall, "nanoseconds")),
    );
    return el("button", props, ...boxes, caption);
  });
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(above / 8.5)));
  const levels = Array.from({ length: Math.floor(above / step + 0.01) + 1 }, (_, at) => at * step);
  const lines = levels.map((level) => styled(el("span", "level", String(level)), { bottom: percent(below + level) }));
  return el("div", isDense ? "chart dense" : "chart", ...lines, ...bars);
}

/** @param {Speedup} speedup @param {SpeedupRun} run */
function explanation(speedup, run) {
  const title = (/** @type {Term} */ term) => el("span", {}, swatch(tint(term.name)), term.title);
  const [achieved, ...lost] = terms(speedup, run);
  const losses = table({
    label: "Losses",
    rows: [achieved, ...lost.sort((a, b) => b.size - a.size)],
    columns: [
      { title: "Part", cell: title },
      { title: "Threads", class: "number", cell: (term) => term.size.toFixed(2) },
      { title: "Meaning", class: "wide", cell: (term) => el("span", "quiet", term.meaning) },
    ],
  });
  /** @param {Cause} cause */
  const place = ({ path, part }) => {
    const text = path.map((name) => shortName(name, speedup.short_names)).join(" › ");
    const where = [...sweepParams().where, `threads=${run.threads}`];
    const changes = { ...profileOf(where), kind: part === "waits" ? "off-cpu" : "", fn: path.at(-1) };
    return el("a", { class: "path", href: isOffline ? undefined : link(changes) }, text);
  };
  const causes = table({
    label: "Causes",
    rows: run.causes.map((cause) => ({ ...cause, name: cause.loss })),
    columns: [
      { title: "Loss", cell: ({ name }) => title(lost.find((term) => term.name === name) ?? achieved) },
      { title: "Threads", class: "number", cell: (cause) => cause.threads.toFixed(2) },
      { title: "Code that", cell: (cause) => el("span", "quiet", PARTS[cause.part]) },
      { title: "Where", class: "wide", cell: place },
    ],
  });
  const [least, most] = run.wall_range.map((wall) => cost(wall, "nanoseconds"));
  const spread =
    run.repeats > 1 && el("p", "quiet", `The mean of ${run.repeats} runs, which took ${least} to ${most}.`);
  return [losses.element, run.causes.length > 0 && causes.element, spread];
}

/** @returns {Part} */
export function speedupTab() {
  const { element, panel, headline, plot, details, notes } = scalingLayout("Speedup");
  /** @type {Speedup | null} */
  let speedup = null;

  function draw() {
    fill(notes, ...noteList(speedup?.notes ?? []));
    if (!speedup) return void fill(headline);
    const at = speedup.runs.findLastIndex(
      (run, at, all) => String(run.threads) === threadCount() || (!threadCount() && at === all.length - 1),
    );
    const [run, hadFocus] = [/** @type {SpeedupRun} */ (speedup.runs.at(at)), plot.contains(document.activeElement)];
    fill(headline, ...splitHeadline(speedup.headlines.at(at) ?? ""));
    fill(plot, chart(speedup, run));
    fill(details, ...explanation(speedup, run));
    if (hadFocus) /** @type {HTMLElement | null} */ (plot.querySelector("[aria-pressed=true]"))?.focus();
  }

  /** @param {Speedup | null} answer */
  const take = (answer) => ((speedup = answer), draw());
  return {
    element,
    update() {
      panel.load("speedup", sweepParams(), take, () => take(null));
      draw();
    },
  };
}
