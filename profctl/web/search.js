// The search box, and the share of the cost that it matches.

import { getSoon, isOffline } from "./api.js";
import { el, fill } from "./dom.js";
import { cost, share } from "./format.js";
import { typedSources } from "./question.js";
import { announce, go, view } from "./state.js";

/** @import { Graph } from "./graph.js" */
/** @import { Params } from "./types.js" */

/** @param {string} text */
export const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** @typedef {{ name: string, short_name?: string, also?: string[] }} Searched `also` has its other names. */

/** What is known of the search: whether any name holds it, and whether the server has looked at all names. */
let reading = { of: "", isLiteral: false, isSettled: false };

/** @param {RegExp} pattern @param {Searched} one */
export const isFound = (pattern, { name, short_name, also = [] }) =>
  [name, short_name ?? name, ...also].some((text) => pattern.test(text));

function asExpression() {
  try {
    return new RegExp(view.search, "i");
  } catch {
    return null;
  }
}

/**
 * The search as it stands where any name holds it, else as a regular expression. Names are full of
 * brackets and stars, so the plain reading comes first. All parts of the page read it alike.
 * @param {Searched[]} among
 * @param {boolean} isAll False if the server has yet to say whether other names hold it.
 */
export function searchPattern(among, isAll = true) {
  const of = JSON.stringify([view.search, typedSources()]);
  if (reading.of !== of) reading = { of, isLiteral: /^\[[^\]]*\]$/.test(view.search), isSettled: false };
  const plain = new RegExp(escapePattern(view.search), "i");
  reading.isLiteral ||= among.some((one) => isFound(plain, one));
  return reading.isLiteral || (!isAll && !reading.isSettled) ? plain : (asExpression() ?? plain);
}

export function searchBox() {
  // One step of Back undoes a whole search, not one letter.
  const oninput = () => go({ search: input.value }, { replace: view.search !== "" });
  /** @type {HTMLInputElement} */
  const input = el("input", {
    type: "search",
    class: "search",
    placeholder: "Search functions",
    "aria-label": "Search functions",
    spellcheck: false,
    oninput,
  });
  const matched = el("output", "matched");
  let [counted, asking] = [/** @type {unknown[]} */ ([]), new AbortController()];

  /** @param {Graph} graph @param {RegExp} pattern @param {Params} params */
  function count(graph, pattern, params) {
    const { diff, width, flame } = graph;
    const found = graph.outermost((one) => isFound(pattern, one));
    const sum = (/** @type {number[]} */ costs) => found.reduce((sum, frame) => sum + costs[frame], 0);
    const say = (/** @type {string} */ text, isExact = flame.complete) =>
      fill(matched, isExact ? text : `at least ${text}`);
    /** @param {number} part @param {boolean} [isExact] */
    const sayCost = (part, isExact = flame.complete) =>
      part > 0 || !isExact
        ? say(`${share(part, width[0])} · ${cost(part, flame.unit)}`, isExact)
        : say("no match", true);
    if (diff) {
      say(`${share(sum(diff.before), diff.before[0])} before, ${share(sum(diff.after), diff.after[0])} after`);
      return;
    }
    sayCost(sum(width));
    if (flame.complete || isOffline) return;
    // Should the server not take the pattern, the lower bound stands.
    const [own, expression] = [reading, reading.isLiteral ? pattern : (asExpression() ?? pattern)];
    const asked = getSoon(
      "search",
      { ...params, text: view.search, pattern: `(?i)${expression.source}` },
      asking.signal,
    );
    const settle = (/** @type {{ literal: boolean, matched: number } | null} */ answer) => {
      if (own !== reading) return;
      if (answer) sayCost(answer.matched, true);
      [own.isLiteral, own.isSettled] = [own.isLiteral || Boolean(answer?.literal), true];
      announce();
    };
    const { signal } = asking;
    asked.catch(() => null).then((answer) => signal.aborted || settle(answer));
  }

  return {
    element: el("div", "row", input, matched),
    /** @param {Graph | null} graph @param {RegExp | null} pattern @param {Params} params */
    show(graph, pattern, params) {
      if (input.value !== view.search) input.value = view.search;
      // A diff learns the former names of its functions later.
      const key = graph?.diff ? Symbol() : view.search;
      if (counted[0] === graph && counted[1] === key) return;
      asking.abort();
      [counted, asking] = [[graph, key], new AbortController()];
      if (graph && pattern) count(graph, pattern, params);
      else fill(matched);
    },
  };
}
