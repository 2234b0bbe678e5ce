// Follows the sources that still grow.

import { isLoading } from "./panel.js";
import { advance, ask, facts, typedSources } from "./question.js";
import { announce, view } from "./state.js";
import { times } from "./time.js";

const EVERY = 1000;
const LONGEST_WAIT = 60_000;

let advancedAt = Date.now();

/** What is being read must not move. */
const isBusy = () => document.hidden || isLoading() || document.querySelector(".tooltip:not([hidden]), tr:hover");

/** A range is read again once a hundredth of it is new. @param {string} word */
function isDue(word) {
  const { live, range } = facts(word) ?? {};
  const [start, end] = range ? times(range) : [0, 0];
  return live && Date.now() - advancedAt >= Math.min((end - start) / 100, LONGEST_WAIT);
}

export async function follow() {
  const words = view.paused || isBusy() ? [] : typedSources().filter(isDue);
  const answers = await Promise.all(words.map(ask));
  if (words.length > 0 && !view.paused && !isBusy()) {
    // A name that has been used again meanwhile is another recording.
    const same = await Promise.all(
      words.map((word, at) => {
        const { recording, labels } = facts(word) ?? {};
        return !answers[at] || answers[at].recording === recording ? answers[at] : ask(`${recording}${labels}`);
      }),
    );
    same.forEach((answer, at) => answer && advance(words[at], answer));
    advancedAt = Date.now();
    announce();
  }
  setTimeout(follow, EVERY);
}
