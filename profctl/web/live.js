// Follows the sources that still grow.

import { button } from "./dom.js";
import { isLoading } from "./panel.js";
import { advance, ask, facts, isLive, moment, typedSources } from "./question.js";
import { session, source } from "./session.js";
import { announce, go, view } from "./state.js";
import { times } from "./time.js";

const EVERY = 1000;
const LONGEST_WAIT = 60_000;

let advancedAt = Date.now();
/** Whether the last look got no answer. */
let hasFailed = false;

const isPaused = () => view.paused.length > 0;

/** What is being read must not move. */
const isBusy = () => document.hidden || isLoading() || document.querySelector(".tooltip:not([hidden]), tr:hover");

/** A range is read again once a hundredth of it is new. @param {string} word */
function isDue(word) {
  const { live, range } = facts(word) ?? {};
  const [start, end] = range ? times(range) : [0, 0];
  return live && Date.now() - advancedAt >= Math.min((end - start) / 100, LONGEST_WAIT);
}

export async function follow() {
  const words = isPaused() || isBusy() ? [] : typedSources().filter(isDue);
  const answers = await Promise.all(words.map(ask));
  if (words.length > 0 && !isPaused() && !isBusy()) {
    // A name that has been used again meanwhile is another recording.
    const same = await Promise.all(
      words.map((word, at) => {
        const { recording, labels } = facts(word) ?? {};
        return !answers[at] || answers[at].recording === recording ? answers[at] : ask(`${recording}${labels}`);
      }),
    );
    same.forEach((answer, at) => answer && advance(words[at], answer));
    hasFailed = same.includes(null);
    advancedAt = Date.now();
    announce();
  }
  setTimeout(follow, EVERY);
}

/** @returns {import("./types.js").Part} */
export function liveButton() {
  // Without a source in the URL, a reload would open whatever is newest by then.
  const pause = () => go({ paused: moment(), source: session.sources.length > 0 ? view.source : source() });
  const element = button("", () => (isPaused() ? go({ paused: [] }) : pause()), { class: "live", hidden: true });
  return {
    element,
    update() {
      element.hidden = !isLive();
      element.textContent = isPaused() ? "Paused" : hasFailed ? "Not updating" : "Live";
      element.title = hasFailed ? "The server did not answer the last request" : "";
      element.setAttribute("aria-pressed", String(!isPaused() && !hasFailed));
    },
  };
}
