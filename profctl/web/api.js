// Asking for answers: from the server, or in an offline report from the page itself.

import { encode } from "./state.js";

/** @import { Params } from "./types.js" */

const packed = document.getElementById("answers")?.textContent ?? "";
const token = new URLSearchParams(location.search).get("token") ?? "";

export const isOffline = packed !== "";

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status Of HTTP; 0 when there was no answer.
   * @param {string | null} [code] The server's name for it, if it has one.
   */
  constructor(message, status, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** @param {string} route @param {Iterable<string[]>} params */
function keyOf(route, params) {
  const deciding = [...params].filter(([name, value]) => value && !["snapshot", "limit", "names"].includes(name));
  return JSON.stringify([route, deciding.sort()]);
}

async function unpack() {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  /** @type {[string, string[][], number, any][]} */
  const list = await new Response(stream).json();
  return new Map(list.map(([route, params, status, body]) => [keyOf(route, params), { status, body }]));
}

const held = isOffline ? unpack() : null;

/** Whether a route may have an answer. An offline report knows. @param {string} route */
export async function offers(route) {
  return !held || [...(await held)].some(([key, { status }]) => status === 200 && key.startsWith(`["${route}"`));
}

/** The route of the comparison that may have an answer; empty if none may. */
export async function diffRoute() {
  for (const route of ["diff", "resident-diff"]) if (await offers(route)) return route;
  return "";
}

/** @param {string} route @param {Params} params @param {AbortSignal} [signal] */
async function request(route, params, signal) {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`api/v1/${route}?${encode(params)}`, { headers, signal }).catch(() => {
    throw new Failure("the server does not answer; start `profctl serve` again, and open its new URL", 0);
  });
  if (response.ok) return response;
  const { error, code } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Failure(error, response.status, code);
}

/**
 * @param {string} route
 * @param {Params} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function get(route, params = {}, signal) {
  if (!held) return (await request(route, params, signal)).json();
  const answer = (await held).get(keyOf(route, encode(params)));
  if (answer?.status === 200) return answer.body;
  const { error, code } = answer?.body ?? { error: "this report does not hold that; `profctl serve` shows it" };
  throw new Failure(error, 404, code);
}

/**
 * As `get`, after a moment: the page is drawn first, and of quick steps only the last is asked for.
 * @type {typeof get}
 */
export async function getSoon(route, params, signal) {
  await new Promise((resume) => setTimeout(resume, 80));
  return get(route, params, signal);
}

/** @param {Params} params */
export async function download(params) {
  const response = await request("download", params);
  const name = response.headers.get("content-disposition")?.match(/"(.*)"/)?.[1] ?? "profile";
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
