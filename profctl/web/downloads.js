// The menu that saves what is shown as a file.

import { download } from "./api.js";
import { button, el, fill, icon } from "./dom.js";
import { filterTexts } from "./filters.js";
import { sentence } from "./format.js";
import { diffParams, facts, profileParams } from "./question.js";
import { event, kind, shown, sides, tab } from "./session.js";
import { describeSource } from "./sources.js";
import { encode, view } from "./state.js";
import { zoneName } from "./time.js";

const BOTH = [
  ["html", "This page, offline"],
  ["svg", "Flame graph"],
  ["csv", "Table"],
];
const PROFILE = [
  ["pb.gz", "pprof"],
  ["folded", "Folded stacks"],
  ["speedscope.json", "speedscope"],
  ["firefox.json.gz", "Firefox Profiler"],
  ["cachegrind", "cachegrind"],
];

/** The sources and the filters, with the times that a range stood for. */
function title() {
  const words = tab() === "compare" ? Object.values(sides()) : [shown()];
  const fixed = (/** @type {string} */ word) => (facts(word)?.range ? (facts(word)?.source ?? word) : word);
  const sources = words.map((word) => describeSource(fixed(word), true)).join(" against ");
  const zone = words.some((word) => facts(word)?.range) ? ` ${zoneName()}` : "";
  const terms = [
    kind() !== "cpu" && kind(),
    event(),
    view.frames && `${view.frames} frames`,
    view.by && `by ${view.by}`,
  ];
  return [sources + zone, ...filterTexts(), ...terms, view.inverted && "inverted"].filter(Boolean).join(", ");
}

/** @returns {import("./types.js").Part} */
export function downloadMenu() {
  const status = el("p", { role: "status" });
  const sheet = el("div", { id: "downloads", class: "sheet downloads", popover: "auto", onbeforetoggle: list });
  const opener = el("button", { type: "button", popovertarget: "downloads" }, icon("download"), "Download");

  /** @param {string} format */
  async function save(format) {
    const { by, stack, inverted, zoom, search, fn, sort, all, swap } = view;
    const what = tab() === "compare" ? { ...diffParams(), diff: "true" } : { ...profileParams(), by, table: "true" };
    const looks = {
      inverted,
      title: title(),
      view: String(encode({ by, stack, inverted, zoom, search, fn, sort, all, swap })),
    };
    status.textContent = "Preparing…";
    try {
      await download({ ...what, ...looks, format });
      sheet.hidePopover();
    } catch (error) {
      status.textContent = sentence(error instanceof Error ? error.message : String(error));
    }
  }

  function list() {
    const formats = [...BOTH, ...(tab() === "compare" ? [["md", "Verdicts as Markdown"]] : PROFILE)];
    const items = formats.map(([format, title]) =>
      fill(
        button("", () => save(format), { class: "plain" }),
        title,
        el("small", {}, `.${format}`),
      ),
    );
    fill(sheet, ...items, fill(status));
  }

  return {
    element: el("div", {}, opener, sheet),
    update: () => void (opener.disabled = !["profile", "compare"].includes(tab())),
  };
}
