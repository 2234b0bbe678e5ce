// Puts the page together, and updates its parts whenever the view changes.

import { diffRoute, isOffline, offers } from "./api.js";
import { changesTab } from "./changes.js";
import { compareTab } from "./compare.js";
import { el, fill } from "./dom.js";
import { header } from "./header.js";
import { press } from "./keys.js";
import { follow } from "./live.js";
import { failureMessage } from "./panel.js";
import { profileTab } from "./profile.js";
import { forget, formerRecording, needsResolving, resolve } from "./question.js";
import { recordingsTab } from "./recordings.js";
import { openSession, session, source, tab } from "./session.js";
import { describeSource, sourceBar } from "./sources.js";
import { speedupTab } from "./speedup.js";
import { announce, go, watch } from "./state.js";
import { applyTheme } from "./theme.js";
import { threadsTab } from "./threads.js";
import { timelineCard } from "./timeline.js";
import { hideTooltip, tooltip } from "./tooltip.js";
import { tracksTab } from "./tracks.js";

/** @import { Part } from "./types.js" */

async function start() {
  /** @type {Map<string, Part>} */
  const tabs = new Map([["profile", profileTab()]]);
  if (await diffRoute()) tabs.set("compare", compareTab());
  if (session.store && !isOffline) tabs.set("changes", changesTab());
  if (!isOffline) tabs.set("timeline", tracksTab());
  if (await offers("speedup")) tabs.set("speedup", speedupTab());
  if (await offers("threads")) tabs.set("threads", threadsTab());
  if (session.store && !isOffline) tabs.set("recordings", recordingsTab());
  const [top, bar, timeline] = [header([...tabs.keys()]), sourceBar(), timelineCard()];
  const main = el("main");
  fill(document.body, top.element, main, tooltip);

  /** @type {Part | undefined} */
  let current;
  watch(async () => {
    // A name that is chosen from the list may mean a newer recording than it did.
    if (tab() === "recordings") forget();
    main.setAttribute("aria-busy", "true");
    while (tab() !== "recordings" && needsResolving()) await resolve();
    if (formerRecording()) return go({ source: formerRecording() }, { replace: true });
    main.setAttribute("aria-busy", "false");
    const next = tabs.get(tab()) ?? /** @type {Part} */ (tabs.get("profile"));
    const above = { profile: [bar, timeline], compare: [bar, timeline], timeline: [bar, timeline], recordings: [] }[
      tab()
    ] ?? [bar];
    if (next !== current) {
      fill(main, ...[...above, (current = next)].map((part) => part.element));
      hideTooltip();
    }
    document.title = [describeSource(source()), "profilerd"].filter(Boolean).join(" · ");
    [top, ...above, next].forEach((part) => part.update());
  });
  addEventListener("keydown", press);
  announce();
  if (!isOffline) follow();
}

watch(applyTheme);
applyTheme();
openSession().then(start, (error) => {
  fill(document.body, failureMessage(error));
  watch(() => location.reload());
});
