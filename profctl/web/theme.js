// Light and dark, and canvases that follow them.

import { announce } from "./state.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", announce);

/** It is no part of the view, so that Back leaves it. A link may name one. */
let chosen = new URLSearchParams(location.hash.slice(1)).get("theme") ?? remembered();

/** A browser may refuse its storage. @param {string} [theme] */
function remembered(theme) {
  try {
    if (theme) sessionStorage.setItem("theme", theme);
    return sessionStorage.getItem("theme");
  } catch {
    return theme ?? null;
  }
}

export const isDark = () => (chosen ? chosen === "dark" : prefersDark.matches);

export function switchTheme() {
  chosen = remembered(isDark() ? "light" : "dark");
  announce();
}

export function applyTheme() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
}

/** A variable of theme.css. @param {string} name */
export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A blank context that draws in CSS pixels, sharp on any screen. @param {HTMLCanvasElement} canvas */
export function clearCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [columns, rows] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.textBaseline = "middle";
  return { context, width, height };
}
