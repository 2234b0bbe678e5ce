// The flags above the timeline that mark deploys and out-of-memory kills. Each leads to a comparison of before and after.

import { button, el, styled } from "./dom.js";
import { local, times } from "./time.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Deploy, Timeline } from "./types.js" */

const LONGEST_SIDE = 2 * 3_600_000;

/**
 * Stretches of equal length on either side, which stop at the service's other deploys and leave
 * out its start-up.
 * @param {Deploy} deploy @param {Deploy[]} all @param {Timeline} timeline
 */
function sidesOf(deploy, all, timeline) {
  const [[start, end], [first, last]] = [times(deploy), times(timeline)];
  const related = all.filter((one) => !one.filter || !deploy.filter || one.filter === deploy.filter).map(times);
  const earliest = Math.max(first, ...related.map(([, time]) => time).filter((time) => time < start));
  const latest = Math.min(last, ...related.map(([time]) => time).filter((time) => time > end));
  const point = timeline.points.map(times).find(([, time]) => time > start) ?? [start, end];
  // Old history has whole hours only, and a diff needs several.
  const room = Math.min(start - earliest, latest - end, Math.max(LONGEST_SIDE, 6 * (point[1] - point[0])));
  const isCoarse = !timeline.exact && 2 * (point[1] - point[0]) < room;
  const [before, after] = isCoarse
    ? [point[0], Math.max(point[1], end + room / 20)]
    : [start - room / 50, end + room / 20];
  return [
    [Math.max(earliest, before - room), before],
    [after, Math.min(latest, after + room)],
  ].map((range) => range.map(Math.round));
}

/** @param {Deploy[]} deploys @param {Timeline} timeline @param {(sides: number[][], filter: string) => void} compare */
export function deployFlags(deploys, timeline, compare) {
  const [first, last] = times(timeline);
  const isShown = (/** @type {Deploy} */ one) => times(one)[0] > first && times(one)[1] < last;
  return deploys.filter(isShown).map((deploy) => {
    const [time, who] = [times(deploy)[0], deploy.service ?? "All services"];
    /** @param {Event} event */
    function describe({ currentTarget }) {
      const { left: clientX, bottom: clientY } = /** @type {Element} */ (currentTarget).getBoundingClientRect();
      const lines = [`${local(time).slice(0, 19)} · ${deploy.what}`, "Click to compare before and after."];
      showTooltip({ clientX, clientY }, [el("div", "name", who), ...lines.map((line) => el("div", {}, line))]);
    }
    const choose = () => {
      hideTooltip();
      compare(sidesOf(deploy, deploys, timeline), deploy.filter ? `@${deploy.filter}` : "");
    };
    const flag = button("", choose, {
      class: deploy.kill ? "deploy kill" : "deploy",
      "aria-label": `${who}: ${deploy.what}. Compare before and after`,
      onpointerenter: describe,
      onfocus: describe,
      onpointerleave: hideTooltip,
      onblur: hideTooltip,
      onkeydown: (/** @type {KeyboardEvent} */ event) => event.stopPropagation(),
    });
    return styled(flag, { left: `${(100 * (time - first)) / (last - first)}%` });
  });
}
