// The menu that saves what is shown as a file.

import { download } from "./api.js";
import { diffParams } from "./compare.js";
import { button, el, fill, icon } from "./dom.js";
import { sentence } from "./format.js";
import { filters, shown, tab } from "./session.js";
import { view } from "./state.js";

const BOTH = [
  ["html", "This page, offline"],
  ["svg", "Flame graph"],
  ["csv", "Table"],
];
const PROFILE = [
  ["pb.gz", "pprof"],
  ["folded", "Folded stacks"],
  ["speedscope.json", "speedscope"],
  ["cachegrind", "cachegrind"],
];

/** @returns {import("./types.js").Part} */
export function downloadMenu() {
  const status = el("p", { role: "status" });
  const sheet = el("div", { id: "downloads", class: "sheet downloads", popover: "auto", onbeforetoggle: list });
  const opener = el("button", { type: "button", popovertarget: "downloads" }, icon("download"), "Download");

  /** @param {string} format */
  async function save(format) {
    const what =
      tab() === "compare"
        ? { ...diffParams(), diff: "true", inverted: view.inverted }
        : { source: shown(), ...filters() };
    status.textContent = "Preparing…";
    try {
      await download({ ...what, format });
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
