// The colours of frames: by binary, with the kernel and each language apart; or in a diff, by verdict.

import { isDark, themed } from "./theme.js";

/** @import { Graph } from "./graph.js" */
/** @import { DiffFrames, Func, Verdict } from "./types.js" */

/** Lightness, chroma and hue for the widest binaries. Blue and green are kept for the kernel and for languages. */
const BINARIES = [
  [0.815, 0.115, 58],
  [0.895, 0.11, 92],
  [0.79, 0.1, 18],
  [0.81, 0.07, 310],
  [0.84, 0.065, 190],
];
const OTHERS = "other binaries";
/** @type {Map<string, number[]>} */
const FIXED = new Map([
  [OTHERS, [0.8, 0.05, 65]],
  ["kernel", [0.82, 0.075, 250]],
  ["Python", [0.83, 0.115, 150]],
  ["JVM", [0.83, 0.1, 175]],
  ["JavaScript", [0.86, 0.125, 120]],
  ["Ruby", [0.81, 0.095, 355]],
  ["PHP", [0.81, 0.085, 300]],
  ["Perl", [0.83, 0.085, 215]],
  ["JIT", [0.83, 0.115, 145]],
  ["waiting", [0.76, 0.06, 285]],
  ["no name", [0.84, 0.008, 70]],
  ["process", [0.89, 0.016, 260]],
]);
/** By the stand-in for a binary that their functions have. */
const LANGUAGES = new Map([
  ["[python]", "Python"],
  ["[jvm]", "JVM"],
  ["[javascript]", "JavaScript"],
  ["[ruby]", "Ruby"],
  ["[php]", "PHP"],
  ["[perl]", "Perl"],
]);
/** Orange against blue, which stay apart in every common kind of colour blindness. */
const VERDICT_HUES = { slower: 38, faster: 248, moved: 100 };

/** @param {number} lightness As in the light theme. @param {number} chroma @param {number} hue */
const colour = (lightness, chroma, hue) => `oklch(${lightness - (isDark() ? 0.07 : 0)} ${chroma} ${hue})`;

/** One of five steps from -1 to 1, always the same for a text. @param {string} text */
function scatter(text) {
  let hash = 7;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x5bd1e995) >>> 1;
  return (hash % 5) / 2 - 1;
}

/** In a diff, only the file after its name tells. @param {Func} one */
export const isLanguage = ({ module, name }) => LANGUAGES.has(module ?? "") || (!module && / \(\S+\.\w+\)$/.test(name));

/** What a function is listed under in the legend. @param {Func} one */
function groupOf({ kind = "", module = "", name }) {
  if (kind === "root" || kind === "process") return "process";
  if (/^\[(waiting for |sleeping]|blocked])/.test(name)) return "waiting";
  const language = LANGUAGES.get(module);
  if (language) return language;
  if (kind === "kernel" || kind === "jit") return kind === "jit" ? "JIT" : "kernel";
  return /^\[.*\]$/.test(name) ? "no name" : module || "user code";
}

/** Shades tell crates and namespaces apart, then functions. @param {Func} one @param {number[]} base */
function functionColour({ name, kind }, [lightness, chroma, hue]) {
  const crate = name.match(/(\w+)::/)?.[1] ?? name.slice(0, 3);
  const [lighter, paler] = kind === "inlined" ? [0.045, 0.65] : [0, 1];
  return colour(lightness + lighter + 0.018 * scatter(name), chroma * paler, hue + 7 * scatter(crate));
}

/** For frames that belong to no one graph. @param {Func} one */
export function colourByName(one) {
  const group = groupOf(one);
  return functionColour(one, FIXED.get(group) ?? BINARIES[2 * scatter(group) + 2]);
}

/** @param {Verdict} verdict @param {number} strength From 0 to 1, which is all new or all gone. */
function verdictColour(verdict, strength) {
  if (verdict === "noise") return themed("faded");
  if (verdict === "moved") return colour(0.9, 0.085, VERDICT_HUES.moved);
  if (strength === 0 && isDark()) return colour(0.72, 0.045, VERDICT_HUES[verdict]);
  return colour((isDark() ? 0.98 : 0.9) - 0.19 * strength, 0.045 + 0.135 * strength, VERDICT_HUES[verdict]);
}

/**
 * @typedef {object} Palette
 * @property {(frame: number) => string} of
 * @property {string[][]} legend Titles and colours.
 * @property {string[]} binaries Those with a colour of their own.
 */

/** @param {Graph} graph @param {DiffFrames} diff @returns {Palette} */
function diffPalette(graph, { before, after, verdict }) {
  const noise = verdictColour("noise", 0);
  const of = (/** @type {number} */ frame) => {
    if (verdict[frame] === "noise") return noise;
    const part = Math.abs(after[frame] - before[frame]) / Math.max(before[frame], after[frame]);
    return verdictColour(verdict[frame], graph.isCause(frame) ? 0.45 + 0.55 * part : 0);
  };
  const changes = /** @type {const} */ (["slower", "faster"]).flatMap((one) => [
    [one, verdictColour(one, 0.7)],
    [`${one}: its callers and callees`, verdictColour(one, 0)],
  ]);
  const legend = [...changes, ["moved", verdictColour("moved", 0)], ["no finding", noise]];
  return { of, legend, binaries: [] };
}

/** @param {Graph} graph @param {string[]} kept Binaries that keep their colour, as through a zoom. @returns {Palette} */
export function paletteOf(graph, kept) {
  const { diff, flame, width } = graph;
  if (diff) return diffPalette(graph, diff);
  const groups = flame.functions.map(groupOf);
  /** @type {Map<string, number>} */
  const areas = new Map();
  flame.frames.function.forEach((at, frame) => areas.set(groups[at], (areas.get(groups[at]) ?? 0) + width[frame]));
  const ranked = [...areas].sort((a, b) => b[1] - a[1]).flatMap(([group]) => (FIXED.has(group) ? [] : group));
  const staying = kept.map((group) => (ranked.slice(0, 2 * BINARIES.length).includes(group) ? group : null));
  const coming = ranked.filter((group) => !staying.includes(group));
  const binaries = BINARIES.map((_, at) => staying[at] ?? coming.shift() ?? "");
  if (ranked.some((group) => !binaries.includes(group))) areas.set(OTHERS, 0);
  /** @param {string} group @returns {number[]} */
  const base = (group) => BINARIES[binaries.indexOf(group)] ?? FIXED.get(group) ?? base(OTHERS);
  /** @type {string[]} */
  const colours = [];
  const of = (/** @type {number} */ frame) => {
    const at = flame.frames.function[frame];
    return (colours[at] ??= functionColour(flame.functions[at], base(groups[at])));
  };
  const listed = [...binaries, ...FIXED.keys()].filter((group) => group !== "process" && areas.has(group));
  return {
    of,
    binaries,
    legend: listed.map((group) => [group, colour(base(group)[0], base(group)[1], base(group)[2])]),
  };
}
