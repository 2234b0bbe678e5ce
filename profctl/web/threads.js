// The threads tab: how each thread spent its time, and the bottle graph.

import { get, isOffline } from "./api.js";
import { el, fill, menu, styled, swatch } from "./dom.js";
import { cost, counted, share } from "./format.js";
import { profileOf, scalingLayout, stateTitle, sweepParams, threadCount, tint } from "./scaling.js";
import { go, link, view } from "./state.js";
import { noteList, splitHeadline } from "./summary.js";
import { replaceTable, table } from "./table.js";
import { figures, hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Part, Speedup, Thread, Threads } from "./types.js" */

const time = (/** @type {number} */ nanoseconds) => cost(nanoseconds, "nanoseconds");

/** @param {Thread} thread @returns {[string, number][]} */
function states({ running, runnable, blocked_on, unaccounted }) {
  return Object.entries({ running, run_queue: runnable, ...blocked_on, unaccounted }).filter(([, spent]) => spent > 0);
}

/** @param {Thread} thread @param {number} wall */
function tip(thread, wall) {
  const rows = states(thread).map(([name, spent]) => [
    el("span", {}, swatch(tint(name)), stateTitle(name)),
    time(spent),
    share(spent, wall),
  ]);
  const content = () => [
    el("div", "name", `${thread.name} ${thread.tid}`),
    el("div", "place", `process ${thread.pid}`),
    figures(rows),
  ];
  return {
    onpointermove: (/** @type {PointerEvent} */ event) => showTooltip(event, content()),
    onpointerleave: hideTooltip,
  };
}

/** A box is as tall as its thread's share of the wall time, and as wide as its parallelism. @param {Threads} threads */
function bottle({ rows, wall, left_out }) {
  const ran = rows.filter((row) => row.share > 0).sort((a, b) => b.parallelism - a.parallelism);
  const widest = Math.ceil(Math.max(1, ...ran.map((row) => row.parallelism)) - 0.005);
  let below = 0;
  const boxes = ran.map((row, at) => {
    const [bottom, height, width] = [below / wall, row.share / wall, row.parallelism / widest];
    below += row.share;
    const label = height > 0.035 && `${row.name} ${row.tid} · ${row.parallelism.toFixed(2)}`;
    return styled(el("span", { class: "box", ...tip(row, wall) }, label), {
      inset: `auto ${50 - 50 * width}% ${100 * bottom}%`,
      height: `${100 * height}%`,
      background: `color-mix(in srgb, ${tint("running")} ${at % 2 ? 70 : 100}%, white)`,
    });
  });
  const lines = [0, 0.25, 0.5, 0.75, 1].map((part) =>
    styled(el("span", "level", time(part * wall)), { bottom: `${100 * part}%` }),
  );
  const caption = el(
    "span",
    "caption",
    "Height: share of the wall time",
    el("small", {}, `Width: parallelism, of ${widest}. Tall and narrow holds the rest up.`),
  );
  const isIdle = below < 0.93 * wall && left_out === 0;
  const idle =
    isIdle && styled(el("span", "box idle", "no thread ran"), { top: 0, bottom: `${(100 * below) / wall}%` });
  return el("div", "chart bottle", ...lines, el("div", "stack", ...boxes, idle, caption));
}

/** @param {Threads} threads @param {string} count Of threads; empty if the source is no sweep. */
function threadTable({ rows, wall, run }, count) {
  /** @param {string} title @param {(row: Thread) => number} value @param {(value: number) => string} show */
  const figure = (title, value, show = time) => ({
    title,
    class: "number",
    value,
    cell: (/** @type {Thread} */ row) => show(value(row)),
  });
  const key = (/** @type {Thread} */ row) => `${row.pid} ${row.name}`;
  const namesakes = Map.groupBy(rows, key);
  const name = (/** @type {Thread} */ row) => {
    // Only in a sweep does a sample say which of several threads of one name it is of.
    const own = count ? [`threads=${count}`, `tid=${row.tid}`] : [`pid=${row.pid}`, `thread=${row.name}`];
    const where = [...new Set([...sweepParams().where, ...(run?.split(/@(?=[\w.-]+=)/).slice(1) ?? []), ...own])];
    const href = isOffline ? undefined : link({ ...profileOf(where), kind: "wall" });
    const alike = count || isOffline ? 1 : (namesakes.get(key(row))?.length ?? 1);
    return alike > 1 ? el("span", {}, `${row.name} `, el("a", { href }, `all ${alike}`)) : el("a", { href }, row.name);
  };
  const strip = (/** @type {Thread} */ row) => {
    const parts = states(row).map(([state, spent]) =>
      styled(el("i"), { width: `${(100 * spent) / wall}%`, background: tint(state) }),
    );
    return el("span", { class: "strip", ...tip(row, wall) }, ...parts);
  };
  const columns = [
    { title: "Thread", cell: name, value: (/** @type {Thread} */ row) => row.name },
    figure("TID", (row) => row.tid, String),
    figure(
      "Share",
      (row) => row.share,
      (part) => share(part, wall),
    ),
    figure(
      "Parallelism",
      (row) => row.parallelism,
      (count) => (count ? count.toFixed(2) : ""),
    ),
    figure("Running", (row) => row.running),
    figure("Runnable", (row) => row.runnable),
    figure("Blocked", (row) => row.blocked),
    { title: "Its time", class: "wide", cell: strip },
  ];
  return table({ label: "Threads", columns, rows, sort: view.sort || "share", onSort: (sort) => go({ sort }) }).element;
}

/** @returns {Part} */
export function threadsTab() {
  const legend = el("div", "legend");
  const counts = menu("Thread count", (threads) => go({ threads }));
  const { element, panel, headline, plot, details, notes } = scalingLayout("Threads", legend, counts.element);
  /** @type {Threads | null} */
  let threads = null;
  let sweep = { of: "", counts: /** @type {string[]} */ ([]) };

  function draw() {
    const count = threadCount() || (sweep.counts.at(-1) ?? "");
    counts.element.hidden = sweep.counts.length < 2 && !threadCount();
    counts.show(sweep.counts, count);
    [notes, headline, legend].forEach((part) => fill(part));
    if (!threads) return;
    const { rows, run, left_out } = threads;
    const seen = new Set(rows.flatMap((row) => states(row).map(([name]) => name)));
    fill(headline, ...splitHeadline(threads.headline));
    fill(legend, ...[...seen].map((name) => el("span", {}, swatch(tint(name)), stateTitle(name))));
    fill(plot, bottle(threads));
    replaceTable(details, threadTable(threads, count));
    const more = [
      run ? `This is the run ${run}.` : [],
      left_out > 0 ? `Left out: ${counted(left_out, "thread")}.` : [],
    ];
    fill(notes, ...noteList([...more.flat(), ...threads.notes]));
  }

  /** @param {Threads | null} answer */
  const take = (answer) => ((threads = answer), draw());
  return {
    element,
    async update() {
      const { source, where } = sweepParams();
      const of = JSON.stringify(sweepParams());
      const chosen = threadCount() ? [...where, `threads=${threadCount()}`] : where;
      panel.load("threads", { ...sweepParams(), where: chosen }, take, () => take(null));
      if (sweep.of === of) return draw();
      const asked = (sweep = { of, counts: sweep.counts });
      /** @type {Speedup | null} What is no sweep has no counts to choose from. */
      const speedup = await get("speedup", { source, where }).catch(() => null);
      asked.counts = speedup?.runs.map((run) => String(run.threads)) ?? [];
      draw();
    },
  };
}
