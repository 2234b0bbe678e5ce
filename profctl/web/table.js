// A table that sorts, shows its rows a page at a time, and is walked with the arrow keys.

import { button, el, fill, styled } from "./dom.js";
import { bare, number, share } from "./format.js";
import { shortName } from "./session.js";

/** @import { Child } from "./dom.js" */

const PAGE = 100;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [class] `number` aligns right, and `wide` takes the room that is left.
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string} [value] To sort by. Numbers sort from the largest.
 */

/**
 * @template {{ name: string }} Row
 * @typedef {object} Options
 * @property {string} label
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows
 * @property {(row: Row) => void} [choose]
 * @property {string} [sort] The title of a column in lower case, after `-` for the reverse order.
 * @property {(sort: string) => void} [onSort]
 */

/** @template {{ name: string }} Row @param {Options<Row>} options */
export function table({ label, columns, rows, choose, sort = "", onSort }) {
  const value = columns.find((column) => column.title.toLowerCase() === sort.replace("-", ""))?.value;
  const sign = sort.startsWith("-") ? -1 : 1;
  const sorted = value ? [...rows].sort((a, b) => sign * compare(value(a), value(b))) : rows;
  const body = el("tbody", { onkeydown: walk });
  const more = button("", () => extend(body.rows.length + 4 * PAGE), { class: "more" });

  /** @param {number} count */
  function extend(count) {
    for (const row of sorted.slice(body.rows.length, count)) {
      const cells = columns.map((column) => el("td", { class: column.class }, column.cell(row)));
      const props = choose
        ? {
            tabindex: body.rows.length ? -1 : 0,
            onclick: (/** @type {MouseEvent} */ event) => event.detail < 2 && choose(row),
          }
        : {};
      body.append(el("tr", { ...props, "data-name": row.name }, ...cells));
    }
    more.hidden = body.rows.length === sorted.length;
    more.textContent = `Show more of the other ${number(sorted.length - body.rows.length)}`;
  }
  extend(PAGE);

  const heads = columns.map((column) => {
    const key = column.title.toLowerCase();
    const isSorted = key === sort.replace("-", "");
    const isFalling = rows.length > 0 && (typeof column.value?.(rows[0]) === "number") === sign > 0;
    const props = { class: column.class, "aria-sort": isSorted ? (isFalling ? "descending" : "ascending") : undefined };
    const sorter = column.value && onSort && button(column.title, () => onSort(sort === key ? `-${key}` : key));
    return el("th", props, sorter || column.title);
  });
  return {
    element: el("div", {}, el("table", { "aria-label": label }, el("thead", {}, el("tr", {}, ...heads)), body), more),
    /** Marks a row and scrolls to it, unless it is far beyond those that are shown. @param {string} name */
    select(name) {
      const at = sorted.findIndex((row) => row.name === name);
      const marked = body.querySelector("[aria-current]");
      if (at < 2 * PAGE) extend(at + 1);
      if (marked === body.rows[at]) return;
      marked?.removeAttribute("aria-current");
      body.rows[at]?.setAttribute("aria-current", "true");
      reveal(body.closest(".scroll"));
    },
  };
}

/** Scrolls a table, and not the page, to its marked row. @param {Element | null} host */
export function reveal(host) {
  const row = host?.querySelector("tr[aria-current]")?.getBoundingClientRect();
  if (!host || !row) return;
  const { top, bottom } = host.getBoundingClientRect();
  // The heading covers the first row.
  host.scrollTop += Math.min(row.top - top - row.height, 0) || Math.max(row.bottom - bottom, 0);
}

/** Puts a table in the place of the last, and keeps the focus on its row or on the heading that sorted it. */
export function replaceTable(/** @type {HTMLElement} */ host, /** @type {Child[]} */ ...content) {
  const [hadHeading, row] = [host.querySelector("th :focus"), host.querySelector("tbody tr:focus-within")];
  const inRow = [...(row?.querySelectorAll("a, input") ?? [])].findIndex((one) => one === document.activeElement);
  fill(host, ...content);
  const name = row?.getAttribute("data-name");
  const same = row && [...host.querySelectorAll("tbody tr")].find((one) => one.getAttribute("data-name") === name);
  const next = hadHeading
    ? host.querySelector("[aria-sort] button")
    : (same?.querySelectorAll("a, input")[inRow] ?? same);
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

/** @param {number | string} a @param {number | string} b */
const compare = (a, b) => (typeof a === "number" ? Number(b) - a : a < b ? -1 : Number(a > b));

/** @param {KeyboardEvent} event */
function walk(event) {
  const row = event.target;
  if (!(row instanceof HTMLTableRowElement)) return;
  const next = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling }[event.key];
  if (event.key === "Enter") row.click();
  else if (next instanceof HTMLElement) next.focus();
  else return;
  event.preventDefault();
}

/** A name whose namespace gives way first. @param {string} name @param {import("./types.js").ShortNames} shortNames */
export function nameCell(name, shortNames) {
  const short = shortName(name, shortNames);
  const [, path = "", end = short] = short.match(/^(.*(?:::|\/))((?:[^:/{]|:\d)+(?:::\{.*)?)$/s) ?? [];
  return el("span", { class: "function", title: name }, path && el("span", {}, path), el("span", {}, end));
}

/**
 * A cost with its share, over a bar.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} value
 * @param {{ total: number, unit: string }} whole
 * @returns {Column<Row>}
 */
export function costColumn(title, value, { total, unit }) {
  const cell = (/** @type {Row} */ row) =>
    styled(el("span", "cost", el("span", {}, bare(value(row), unit)), el("small", {}, share(value(row), total))), {
      "--share": `${(100 * value(row)) / total}%`,
    });
  return { title, class: "number", cell, value };
}
