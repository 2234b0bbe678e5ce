// Times in the server's zone, in which it also reads the ranges that are typed and writes its notes.

import { session } from "./session.js";

/** @import { Span } from "./types.js" */

const HOUR = 3_600_000;

/** @type {Intl.DateTimeFormat | null | undefined} */
let offsets;

/** @param {Span} span */
export const times = ({ start, end }) => [Date.parse(start), Date.parse(end)];

/** How far the zone's clocks are ahead of UTC. @param {number} time Both in milliseconds. */
export function offsetAt(time) {
  const { name, offset } = session.zone;
  try {
    offsets ??= name ? new Intl.DateTimeFormat("en", { timeZone: name, timeZoneName: "longOffset" }) : null;
  } catch {
    offsets = null;
  }
  if (!offsets || !Number.isFinite(time)) return 1000 * offset;
  const [, sign, hours = 0, minutes = 0] = offsets.format(time).match(/GMT([+-])(\d\d):(\d\d)/) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) + Number(minutes) / 60) * HOUR;
}

/** `+01:00`. @param {number} time */
function offsetText(time) {
  const offset = offsetAt(time);
  return (offset < 0 ? "-" : "+") + new Date(Math.abs(offset)).toISOString().slice(11, 16);
}

/** `Europe/Berlin`, or `UTC+01:00` for a zone whose rules the browser does not know. */
export function zoneName() {
  const offset = offsetText(Date.now());
  return offsets ? (session.zone.name ?? "").replace("Etc/", "") : `UTC${offset}`;
}

/** `2026-12-24 14:00:05.250`. @param {number} time */
export function local(time) {
  return new Date(time + offsetAt(time)).toISOString().replace("T", " ").slice(0, 23);
}

/** A time range that can be typed again, with its day unless that is today. @param {number[]} range */
export function span([start, end], isDated = false) {
  const [from, to, today] = [start, end, Date.now()].map((time) =>
    local(time).slice(0, end - start < 1000 ? 23 : end - start < 5000 ? 21 : 19),
  );
  // When summer time ends, an hour happens twice.
  const isNearChange = (/** @type {number} */ time) => offsetAt(time - HOUR) !== offsetAt(time + HOUR);
  if (isNearChange(start) || isNearChange(end)) return `${from}${offsetText(start)} – ${to}${offsetText(end)}`;
  const isOneDay = from.slice(0, 10) === to.slice(0, 10);
  if (!isOneDay) return `${from} – ${to}`;
  return `${!isDated && today.startsWith(from.slice(0, 10)) ? from.slice(11) : from} – ${to.slice(11)}`;
}
