// The changes tab: what got lastingly slower or faster, each with its series.

import { paintSeries } from "./changes-paint.js";
import { button, el, fill } from "./dom.js";
import { Panel } from "./panel.js";
import { labelFilters, pinned } from "./question.js";
import { event, kind, session, source } from "./session.js";
import { go, view } from "./state.js";
import { noteList } from "./summary.js";
import { nameCell } from "./table.js";
import { local } from "./time.js";

/** @import { Change, Changes, Part, ShareSeries } from "./types.js" */

const percent = (/** @type {number} */ share) => `${share.toFixed(share < 9.95 ? 1 : 0)}%`;

/** @param {Change} change */
function compare({ sources: [a, b], compares_shares }) {
  const terms = { per: compares_shares ? "share" : "", interleave: "true" };
  go({ tab: "compare", source: source(), a, b, ...terms, kind: "", event: "", side: "", zoom: "", fn: "", by: "" });
}

/** @param {Change} change @param {ShareSeries} series @param {Changes} changes @param {boolean} isRecent */
function finding(change, series, changes, isRecent) {
  const when = (/** @type {string} */ time) => local(Date.parse(time)).slice(0, changes.step < 60e9 ? 19 : 16);
  const state = isRecent ? "too recent to call lasting" : change.mended ? `mended ${when(change.mended)}` : "";
  const cores = `${change.cores > 0 ? "+" : ""}${Number(change.cores.toPrecision(2))} cores`;
  const { namespace, ...name } = change.labels;
  const service = [namespace, ...Object.values(name)].filter(Boolean).join("/");
  const facts = [
    `${change.shape === "drift" ? "drifts from " : ""}${when(change.time)}`,
    change.at_that_time,
    state,
    series.name !== change.name && `drawn: ${series.name}`,
  ];
  const canvas = el("canvas", { role: "img", "aria-label": `The share of ${series.name} over time` });
  const paint = () => paintSeries(canvas, series, change, changes.step / 1e6);
  new ResizeObserver(paint).observe(canvas);
  const element = el(
    "section",
    { class: "card finding", "data-name": change.name },
    el(
      "div",
      "tools",
      el("b", state ? "quiet" : change.verdict, change.verdict),
      nameCell(change.name, changes.short_names),
      change.calling && el("span", "quiet", `calling ${change.calling}`),
      el("span", {}, `${percent(change.before)} → ${percent(change.after)} of ${service}`),
      el("b", {}, cores),
      el("span", "spring"),
      button("Compare before and after", () => compare(change), { title: change.command }),
    ),
    el("p", "quiet", facts.filter(Boolean).join(" · ")),
    canvas,
  );
  return { element, paint };
}

/** @returns {Part} */
export function changesTab() {
  const [headline, list, notes] = [el("h2", "headline"), el("div", "findings"), el("div")];
  const unused = el(
    "p",
    "note warning",
    "Only filters by label apply here, and CPU time and resident memory are searched.",
  );
  const panel = new Panel("changes", headline, unused, list, notes);
  /** @type {ReturnType<typeof finding>[]} */
  let findings = [];

  /** @param {Changes} changes */
  function show(changes) {
    const rows = [...changes.rows, ...changes.recent];
    findings = rows.map((row, at) => finding(row, changes.series[at], changes, at >= changes.rows.length));
    headline.textContent = changes.headline;
    fill(
      list,
      ...findings.map(({ element }) => element),
      ...changes.remarks.map((text) => el("p", "card remark", text)),
    );
    const more = changes.left_out > 0 && button("Examine all", () => go({ all: "true" }));
    fill(notes, ...noteList(changes.notes), more);
  }

  return {
    element: el("div", "tab", panel.element),
    update() {
      const { where, names } = labelFilters();
      const patterns = [view.focus, view.ignore, view.hide, ...Object.values(session.flags.patterns)].flat();
      unused.hidden = patterns.length === 0 && kind() === "cpu" && !event();
      panel.load("changes", { source: pinned(source()), where, names, all: view.all }, show);
      // The theme may have changed.
      findings.forEach(({ paint }) => paint());
    },
  };
}
