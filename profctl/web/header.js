// The top of the page: its tabs, what is measured, downloads and settings.

import { isOffline } from "./api.js";
import { button, el, icon } from "./dom.js";
import { downloadMenu } from "./downloads.js";
import { keySheet } from "./keys.js";
import { kindSwitch } from "./kinds.js";
import { kind, session, source, tab } from "./session.js";
import { link, view } from "./state.js";
import { switchTheme } from "./theme.js";

/** @param {string[]} tabs @returns {import("./types.js").Part} */
export function header(tabs) {
  const links = tabs.map((name) => el("a", {}, name[0].toUpperCase() + name.slice(1)));
  const kinds = kindSwitch();
  const downloads = downloadMenu();
  const noun = ["off-cpu", "wall"].includes(kind()) ? "time" : "memory";
  const report = kind() === "cpu" ? "Offline report" : `Offline report of ${kind().replace("cpu", "CPU")} ${noun}`;
  const element = el(
    "header",
    {},
    el("h1", { title: `profctl ${session.version}` }, icon("logo"), "profilerd"),
    el("nav", {}, ...links),
    el("span", "spring"),
    ...(isOffline ? [el("span", "quiet", report)] : [kinds.element, downloads.element]),
    button(icon("theme"), switchTheme, {
      class: "plain",
      "aria-label": "Switch between light and dark",
      title: "Light or dark (d)",
    }),
    el(
      "button",
      { type: "button", class: "plain", popovertarget: "keys", "aria-label": "Keys", title: "Keys (?)" },
      icon("keys"),
    ),
    keySheet,
  );
  return {
    element,
    update() {
      links.forEach((anchor, at) => {
        // The hour that the page opens with is too short a history to search.
        const wider = tabs[at] === "changes" && !view.source && session.sources.length === 0 && source() === "1h";
        const fresh = { tab: tabs[at], zoom: "", sort: "", by: "", ...(wider && { source: "7d" }) };
        anchor.href = link(tabs[at] === tab() ? {} : fresh);
        anchor.setAttribute("aria-current", tabs[at] === tab() ? "page" : "false");
      });
      kinds.element.hidden = !["profile", "compare"].includes(tab());
      if (!kinds.element.hidden && !isOffline) kinds.update();
      downloads.update();
    },
  };
}
