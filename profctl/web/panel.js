// A region that shows one answer: while it loads, when it has come, and why it has not.

import { Failure, get, isOffline } from "./api.js";
import { button, el, fill } from "./dom.js";
import { sentence } from "./format.js";
import { forget, typedSources } from "./question.js";
import { announce, go, view } from "./state.js";

/** @import { Params } from "./types.js" */

let retries = 0;

export const isLoading = () => document.querySelector("[aria-busy=true]") !== null;

/** Text in which `backticks` mark what to type. @param {string} text */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));

/** @param {string} title @param {string} text @param {import("./dom.js").Child[]} actions */
export function message(title, text, ...actions) {
  return el("div", "message", el("h2", {}, title), el("p", {}, ...prose(text)), el("div", "row", ...actions));
}

/** @param {unknown} error */
export function failureMessage(error) {
  const status = error instanceof Failure ? error.status : 0;
  const isFiltered = [view.where, view.focus, view.ignore, view.hide].flat().length > 0;
  const retry = () => {
    retries += 1;
    forget();
    announce();
  };
  const isEmpty = status === 400 || status === 404;
  const shown = message(
    isEmpty ? "Nothing to show" : "That did not work",
    sentence(error instanceof Error ? error.message : String(error)),
    isEmpty && isFiltered && button("Clear filters", () => go({ where: [], focus: [], ignore: [], hide: [] })),
    isEmpty && (view.kind || view.event) && button("Show CPU time", () => go({ kind: "", event: "", by: "" })),
    isEmpty && (view.a || view.b) && button("Clear selection", () => go({ a: "", b: "", side: "" })),
    !isOffline && button("Try again", retry),
  );
  shown.setAttribute("role", "alert");
  return shown;
}

/** What a request is about, whichever moment of a live source it reads. @param {Params} params */
export const subjectOf = (params) =>
  JSON.stringify([typedSources(), view.side, { ...params, source: "", before: "", after: "", snapshot: "" }]);

export class Panel {
  ask = get;
  #request = "";
  #subject = "";
  #loading = new AbortController();
  #notice = el("div", "notice");

  /** @param {string} classes @param {HTMLElement[]} content */
  constructor(classes, ...content) {
    this.element = el("div", `panel ${classes}`, ...content, this.#notice);
  }

  /**
   * Asks, unless the same was asked last. What is shown stays until the answer comes.
   * @param {string} route
   * @param {Params} params
   * @param {(answer: any, isNew: boolean) => void} show `isNew` is false for newer samples of the same.
   * @param {(error: unknown) => void} [failed]
   */
  load(route, params, show, failed) {
    const request = JSON.stringify([route, params, retries]);
    if (request === this.#request) return;
    // Newer samples of the same thing come in quietly.
    const subject = JSON.stringify([route, subjectOf(params)]);
    const isNew = subject !== this.#subject;
    this.#begin(isNew);
    [this.#request, this.#subject] = [request, subject];
    const { signal } = this.#loading;
    this.ask(route, params, signal)
      .then((answer) => {
        if (signal.aborted) return;
        this.cover(null);
        show(answer, isNew);
      })
      .catch((error) => {
        if (signal.aborted) return;
        this.cover(failureMessage(error));
        failed?.(error);
      });
  }

  /** Lets the next `load` ask again. */
  expire() {
    this.#request = "";
  }

  /** Gives up on the last request, and shows this. @param {HTMLElement | null} notice */
  say(notice) {
    this.#begin(false);
    this.#request = this.#subject = "";
    this.cover(notice);
  }

  /** @param {boolean} isStale */
  #begin(isStale) {
    this.#loading.abort();
    this.#loading = new AbortController();
    this.element.setAttribute("aria-busy", "true");
    if (isStale) this.element.classList.add("stale");
  }

  /** Ends the wait, with a notice in the place of the content if there is one. @param {HTMLElement | null} notice */
  cover(notice) {
    this.element.setAttribute("aria-busy", "false");
    this.element.classList.remove("stale");
    this.element.classList.toggle("has-notice", notice !== null);
    fill(this.#notice, notice);
  }
}
