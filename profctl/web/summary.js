// The line under a profile: its size, what it leaves out, and how far its stacks can be trusted.

import { isOffline } from "./api.js";
import { el, fill } from "./dom.js";
import { cost, counted, length, number, share } from "./format.js";
import { Panel, prose } from "./panel.js";
import { nameCell, table } from "./table.js";
import { local, zoneName } from "./time.js";

/** @import { BinaryCounts, Params, Quality, Summary } from "./types.js" */

/** @param {string[]} texts @param {string} classes */
export const noteList = (texts, classes = "note") => texts.map((text) => el("span", classes, ...prose(text)));

/** A headline's first sentence, and the rest in a lighter style. @param {string} headline */
export function splitHeadline(headline) {
  const [, answer = headline, rest = ""] = headline.match(/^(.*?\.)( .*)$/s) ?? [];
  return [answer, el("span", {}, rest.replaceAll("->", "→"))];
}

/** @param {Quality} quality */
function qualityDetails({ summary, hints, counts }) {
  /** @typedef {BinaryCounts & { name: string }} Row */
  const rows = Object.entries(counts.binaries).map(([name, binary]) => ({ name, ...binary }));
  /** @param {string} title @param {keyof BinaryCounts} count */
  const part = (title, count) => ({
    title,
    class: "number",
    cell: (/** @type {Row} */ row) => share(row[count], row.samples),
  });
  const columns = [
    { title: "Binary", class: "wide", cell: (/** @type {Row} */ row) => nameCell(row.name, {}) },
    { title: "Samples", class: "number", cell: (/** @type {Row} */ row) => number(row.samples) },
    part("Whole", "whole"),
    part("Repaired", "bridged"),
    part("Guessed here", "guessed"),
    part("Cut here", "cut"),
    part("No name", "unnamed"),
    part("Running, no name", "running_unnamed"),
  ];
  const meaning =
    "Of the samples shown that pass through each binary. Repaired stacks needed its unwind tables. A guessed step took a frame pointer on trust, so a caller may be missing. `profctl doctor BINARY` checks one.";
  const sum = (/** @type {Record<string, number>} */ reasons) => Object.values(reasons).reduce((a, b) => a + b, 0);
  const totals = `Of ${counted(counts.samples, "sample")}: ${number(sum(counts.cut))} cut, ${number(counts.guessed)} guessed, ${number(sum(counts.unnamed_samples))} running code without a name.`;
  return [
    el("h2", {}, summary),
    el("p", "quiet totals", totals),
    ...noteList(hints, "note warning"),
    el(
      "div",
      "scroll",
      table({ label: "Stack quality", columns, rows: rows.sort((a, b) => b.samples - a.samples) }).element,
    ),
    el("p", "quiet", ...prose(meaning)),
  ];
}

/** @param {Summary} summary */
function size({ total, unit, samples, seconds, kind, start, memory }) {
  const isTimeKind = ["cpu", "off-cpu", "wall"].includes(kind);
  const isTime = isTimeKind && unit === "nanoseconds";
  const busy = `${(total / 1e9 / seconds).toFixed(2)} ${kind === "cpu" ? "cores" : "threads"}`;
  const more = [
    kind !== "cpu" && (isTimeKind ? ` of ${kind.replace("cpu", "CPU")} time` : memory ? ` ${kind}` : ` of ${kind}`),
    samples !== null && unit !== "samples" && ` in ${counted(samples, memory ? "sampled block" : "sample")}`,
    seconds > 0 && `, over ${length(seconds)}`,
    seconds > 0 && isOffline && start && ` from ${local(Date.parse(start)).slice(0, 19)} ${zoneName()}`,
    seconds > 0 && isTime && `: ${busy}`,
  ];
  return el("span", "size", el("b", {}, cost(total, unit)), ...more);
}

export function summaryLine() {
  const [lead, line] = [el("div", "lead"), el("div", "notes")];
  const details = el("div", { id: "quality", class: "sheet quality", popover: "auto" });
  const panel = new Panel("silent", line);

  /** @param {Summary} summary */
  function show(summary) {
    const { quality, notes } = summary;
    const props = {
      type: "button",
      popovertarget: "quality",
      class: `grade ${quality?.hints.length ? "poor" : "good"}`,
    };
    fill(line, size(summary), quality && el("button", props, quality.summary), ...noteList(notes));
    line.append(...noteList(quality?.hints ?? [], "note warning"));
    fill(lead, ...noteList(summary.lead, "note warning"));
    fill(details, ...(quality ? qualityDetails(quality) : []));
  }

  return {
    /** What must be read before the graph. */
    lead,
    element: el("footer", {}, panel.element, details),
    /** @param {Params} params */
    update: (params) => panel.load("summary", params, show),
  };
}
