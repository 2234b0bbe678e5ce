// Zoom and search for the differential flame graph, which reads well without them too.
"use strict";

/**
 * @typedef {object} Frame
 * @property {SVGGElement} group
 * @property {Element} box
 * @property {Element} text
 * @property {number} left In percent of the whole graph.
 * @property {number} width In percent of the whole graph.
 * @property {number} top In pixels; callers lie lower.
 */

const CHAR_WIDTH = 7.25;
/** Positions are rounded to four decimals. */
const SLACK = 0.0003;

/** @param {string} id */
const element = (id) => /** @type {Element} */ (document.getElementById(id));

/** @type {Frame[]} Each before its callees. */
const drawn = [...element("frames").querySelectorAll("g")].map((group) => {
  const [, box, text] = group.children;
  const [left, width, top] = ["x", "width", "y"].map((name) => parseFloat(box.getAttribute(name) ?? ""));
  return { group, box, text, left, width, top };
});
let zoomed = drawn[0];

/** @param {Frame} outer @param {Frame} inner */
function spans(outer, inner) {
  const middle = inner.left + inner.width / 2;
  return outer.top >= inner.top && middle > outer.left - SLACK && middle < outer.left + outer.width + SLACK;
}

/** @param {Frame} target */
function zoom(target) {
  zoomed = target;
  element("reset").classList.toggle("hidden", target === drawn[0]);
  const pixels = document.documentElement.getBoundingClientRect().width * 0.98;
  for (const frame of drawn) {
    const isCaller = frame !== target && spans(frame, target);
    const isShown = isCaller || spans(target, frame);
    frame.group.classList.toggle("hidden", !isShown);
    frame.group.classList.toggle("above", isCaller);
    if (!isShown) continue;
    const left = isCaller ? 0 : (100 * (frame.left - target.left)) / target.width;
    const width = isCaller ? 100 : (100 * frame.width) / target.width;
    frame.box.setAttribute("x", `${left}%`);
    frame.box.setAttribute("width", `${width}%`);
    frame.text.setAttribute("x", `${left}%`);
    frame.text.textContent = fit(frame.group.dataset, (width / 100) * pixels);
  }
}

/** Gives up namespaces first, then the change, then the end. @param {DOMStringMap} data @param {number} pixels */
function fit({ label = "", change = "" }, pixels) {
  const room = Math.floor((pixels - 6) / CHAR_WIDTH);
  if (room < 4) return "";
  const ends = [label];
  const scope = /^[^<:]*(<…>)?::(?!<)/;
  for (let end = label; scope.test(end); ) ends.push((end = end.replace(scope, "")));
  const choices = [...ends.map((end) => end + change), ...ends];
  return choices.find((text) => text.length <= room) ?? `${ends[ends.length - 1].slice(0, room - 1)}…`;
}

/** Marks the frames whose name holds `wanted`, and gives their share of each side. @param {string} wanted */
function search(wanted) {
  const shares = [0, 0];
  /** @type {Frame | undefined} */
  let counted;
  for (const frame of drawn) {
    const { name = "", shares: own = "" } = frame.group.dataset;
    const isFound = wanted !== "" && name.toLowerCase().includes(wanted.toLowerCase());
    frame.group.classList.toggle("found", isFound);
    if (isFound && !(counted && spans(counted, frame))) {
      counted = frame;
      own.split(" ").forEach((share, side) => (shares[side] += Number(share)));
    }
  }
  const [before, after] = shares.map((share) => share.toFixed(1));
  element("matched").textContent = wanted ? `Matched: ${before}% before, ${after}% after` : " ";
}

const ask = () => search(prompt("Find functions whose name holds:") ?? "");

for (const frame of drawn) {
  frame.group.onclick = () => zoom(frame);
  frame.group.onmouseenter = () => (element("details").textContent = frame.group.children[0].textContent);
  frame.group.onmouseleave = () => (element("details").textContent = " ");
}
element("reset").addEventListener("click", () => zoom(drawn[0]));
element("search").addEventListener("click", ask);
addEventListener("resize", () => zoom(zoomed));
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    search("");
    zoom(drawn[0]);
  } else if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    ask();
  }
});
document.documentElement.setAttribute("width", "100%");
document.documentElement.removeAttribute("viewBox");
zoom(zoomed);
