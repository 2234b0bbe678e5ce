// What the speedup and the threads tabs share.

import { el } from "./dom.js";
import { Panel } from "./panel.js";
import { pinned } from "./question.js";
import { ofScaling } from "./session.js";
import { BLANK, view } from "./state.js";

/** Without those that pick a part of a sweep. @param {string[]} where */
export const sweepLabels = (where) => where.filter((one) => !/^(threads?|tid|wait|run)=/.test(one));

/** The source of both tabs, whatever thread count a profile is narrowed to. */
export const sweepParams = () => ({ source: pinned(ofScaling()), where: sweepLabels(view.where), names: "true" });

/** The one that was chosen here, or else that of the profile's filter; empty for the highest. */
export const threadCount = () => view.threads || (view.where.find((one) => one.startsWith("threads="))?.slice(8) ?? "");

/** The view of these samples of the sweep, with no other filter. @param {string[]} where */
export const profileOf = (where) => ({ ...BLANK, tab: "profile", source: ofScaling(), paused: view.paused, where });

/** @param {string} name Of a loss, or of a state of a thread. */
export const tint = (name) => `var(--time-${name}, var(--series-other))`;

/** @param {string} name Of a state of a thread. */
export const stateTitle = (name) => ({ run_queue: "runnable", io: "I/O", peer: "waiting for threads" })[name] ?? name;

/** A headline over a plot and its details. @param {string} label @param {HTMLElement[]} tools */
export function scalingLayout(label, ...tools) {
  const headline = el("h2", "headline grow");
  const [plot, details, notes] = ["figure", "scroll", "notes"].map((name) => el("div", name));
  const panel = new Panel("", el("div", "halves", plot, details));
  const top = el("div", "tools", headline, ...tools);
  const card = el("section", { class: "card scaling", "aria-label": label }, top, panel.element);
  return { element: el("div", "tab", card, el("footer", {}, notes)), panel, headline, plot, details, notes };
}
