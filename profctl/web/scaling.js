// What the speedup and the threads tabs share.

import { el } from "./dom.js";
import { Panel } from "./panel.js";
import { shown } from "./session.js";
import { view } from "./state.js";

/** The source of both tabs, whatever thread count a profile is narrowed to. */
export const sweepParams = () => ({
  source: shown(),
  where: view.where.filter((one) => !/^(threads?|wait)=/.test(one)),
});

/** @param {string} name Of a loss, or of a state of a thread. */
export const tint = (name) => `var(--time-${name}, var(--series-other))`;

/** A headline over a plot and its details. @param {string} label @param {HTMLElement[]} tools */
export function scalingLayout(label, ...tools) {
  const headline = el("h2", "headline grow");
  const [plot, details, notes] = ["figure", "scroll", "notes"].map((name) => el("div", name));
  const panel = new Panel("", el("div", "tools", headline, ...tools), el("div", "halves", plot, details));
  const card = el("section", { class: "card scaling", "aria-label": label }, panel.element);
  return { element: el("div", "tab", card, el("footer", {}, notes)), panel, headline, plot, details, notes };
}
