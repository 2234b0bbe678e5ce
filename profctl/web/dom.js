// Building elements. Text always goes in as text, never as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Props */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props | string} props Attributes and `on...` listeners, or just a class.
 * @param {Child[]} children
 */
export function el(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof props === "string" ? { class: props } : props)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
  return element;
}

/**
 * @template {HTMLElement} T
 * @param {T} element
 * @param {Record<string, string | number>} properties Of CSS, which the page's policy allows only this way.
 */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, String(value));
  return element;
}

/** For when the control that had the focus goes away. */
export function focusGraph() {
  /** @type {HTMLElement | null} */ (document.querySelector(".flame"))?.focus({ preventScroll: true });
}

/** @param {string} colour */
export const swatch = (colour) => styled(el("i", "swatch"), { background: colour });

/**
 * @param {Child} label
 * @param {() => unknown} onclick
 * @param {Props} props
 */
export const button = (label, onclick, props = {}) => el("button", { type: "button", onclick, ...props }, label);

/**
 * A list to choose from, which also shows a value that is not among its choices.
 * @param {string} label
 * @param {(value: string) => void} choose
 */
export function menu(label, choose) {
  /** @type {HTMLSelectElement} */
  const select = el("select", { "aria-label": label, onchange: () => choose(select.value) });
  let shown = "";
  return {
    element: el("label", "menu", el("span", {}, label), select),
    /** @param {string[]} choices @param {string} value */
    show(choices, value) {
      const all = [...new Set([...choices, value])];
      if (shown !== String(all)) fill(select, ...all.map((choice) => el("option", { value: choice }, choice)));
      shown = String(all);
      select.value = value;
    },
  };
}

/**
 * Buttons of which one at most is pressed.
 * @param {string} label
 * @param {string[][]} choices Each a value and its title.
 * @param {(value: string) => void} choose
 */
export function segments(label, choices, choose) {
  const buttons = choices.map(([value, title = value]) => button(title, () => choose(value)));
  return {
    element: el("div", { class: "segments", role: "group", "aria-label": label }, ...buttons),
    /** @param {string} value */
    show(value) {
      buttons.forEach((one, at) => one.setAttribute("aria-pressed", String(choices[at][0] === value)));
    },
  };
}

const ICONS = {
  logo: "M2 3.5h12M2 8h8.5M5 12.5h3",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z",
  swap: "M2.5 5.5h11l-3-3M13.5 10.5h-11l3 3",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  keys: "M1.5 4h13v8h-13zM5 9.7h6M4 6.7h.1M6.7 6.7h.1M9.3 6.7h.1M12 6.7h.1",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  return fill(svg, path);
}
