// A flame graph with its tools. It fetches the graph, and more detail for a zoom where some was left out.

import { getSoon, isOffline } from "./api.js";
import { button, el, fill, segments, swatch } from "./dom.js";
import { FlameCanvas } from "./flame-canvas.js";
import { Graph } from "./graph.js";
import { isLanguage, paletteOf } from "./palette.js";
import { Panel } from "./panel.js";
import { isFound, searchBox, searchPattern } from "./search.js";
import { session, source } from "./session.js";
import { go, view } from "./state.js";
import { isDark, themed } from "./theme.js";

/** @import { Func, Move, Params } from "./types.js" */

export class FlameGraph {
  /** The whole graph. @type {Graph | null} */
  #whole = null;
  /** The graph of one zoom. @type {{ zoom: string, graph: Graph } | null} */
  #detail = null;
  #refining = { zoom: "", abort: new AbortController() };
  /** The parameters of the last request. @type {Params} */
  #params = {};
  /** @type {import("./flame-paint.js").Scene | null} */
  #scene = null;
  /** The binaries that keep their colour while the source stays the same. */
  #binaries = { of: "", names: /** @type {string[]} */ ([]) };
  #drawn = { dark: false, zoom: "", search: "", fn: "" };
  /** @type {Move[]} */
  #renames = [];

  #canvas = new FlameCanvas((frame) => this.#choose(frame));
  #search = searchBox();
  #legend = el("div", "legend");
  #reset = button("Reset zoom", () => go({ zoom: "" }), { title: "Esc" });
  #direction = segments(
    "Direction",
    [
      ["", "Top down"],
      ["true", "Inverted"],
    ],
    (inverted) => go({ inverted, zoom: "" }),
  );

  #frames = segments(
    "Frames",
    [
      ["all", "All frames"],
      ["language", "Language"],
    ],
    (frames) => go({ frames: frames === session.flags.frames ? "" : frames, zoom: "" }),
  );

  /** @param {"flame" | "diff-flame"} route */
  constructor(route) {
    this.route = route;
    this.panel = new Panel("graph", this.#canvas.element, this.#legend);
    const tools = [
      this.#search.element,
      el("span", "spring"),
      this.#reset,
      this.#frames.element,
      this.#direction.element,
    ];
    this.element = el(
      "section",
      { class: "card", "aria-label": "Flame graph" },
      el("div", "tools", ...tools),
      this.panel.element,
    );
  }

  /** @param {Params} params @param {() => void} [settled] Called when a new graph has come, or failed to. */
  update(params, settled) {
    const { inverted } = view;
    /** @param {Graph | null} graph @param {boolean} isNew */
    const take = (graph, isNew) => {
      if (source() !== this.#binaries.of) this.#binaries = { of: source(), names: [] };
      [this.#whole, this.#detail, this.#params, this.#refining.zoom] = [graph, null, { ...params, inverted }, ""];
      this.#refining.abort.abort();
      this.#draw();
      if (graph && !view.zoom && !view.fn && !view.search && isNew) {
        this.#canvas.reveal(graph.diff ? graph.culprit() : 0, 0.8);
      }
      settled?.();
    };
    this.panel.load(
      this.route,
      { ...params, inverted },
      (flame, isNew) => take(new Graph(flame, Boolean(inverted)), isNew),
      () => take(null, true),
    );
    this.#direction.show(view.inverted);
    this.#draw();
  }

  /** So that a search finds a renamed function by either name. @param {Move[]} renames */
  knowFormerNames(renames) {
    this.#renames = renames;
    this.#draw();
  }

  /** @param {number} frame */
  #choose(frame) {
    const graph = /** @type {Graph} */ (this.#scene?.graph);
    const { name, kind } = graph.functionOf(frame);
    go({ zoom: graph.path(frame), fn: frame === 0 || kind === "process" ? "" : name });
  }

  #draw() {
    const [whole, detail] = [this.#whole, this.#detail];
    for (const one of this.#renames.length > 0 ? (whole?.flame.functions ?? []) : []) {
      one.also = this.#renames.filter(({ to }) => to === one.name).map(({ from }) => from);
    }
    const isAll = isOffline || Boolean(whole?.diff || whole?.flame.complete);
    const pattern = whole && view.search ? searchPattern(whole.flame.functions, isAll) : null;
    const frames = view.frames || session.flags.frames;
    this.#frames.show(frames);
    this.#frames.element.hidden =
      isOffline || !(view.frames || frames !== "all" || whole?.flame.functions.some(isLanguage));
    this.#reset.hidden = !view.zoom;
    this.#search.show(whole, pattern, { ...this.#params, inverted: "" });
    if (!whole) return;
    const graph = detail && view.zoom.startsWith(detail.zoom) ? detail.graph : whole;
    const zoomed = graph.follow(view.zoom);
    const [last, drawn] = [this.#scene, this.#drawn];
    const palette =
      last?.graph === graph && drawn.dark === isDark() ? last.palette : paletteOf(graph, this.#binaries.names);
    if (graph === whole) this.#binaries.names = palette.binaries;
    const matches = pattern && graph.flame.functions.map((one, at) => at > 0 && isFound(pattern, one));
    this.#scene = { graph, palette, zoomed, matches, selected: view.fn };
    this.#drawn = { dark: isDark(), zoom: view.zoom, search: view.search, fn: view.fn };
    this.#canvas.show(this.#scene);
    if (palette !== last?.palette) {
      const rest = graph.plain && !graph.flame.complete ? [["too narrow to draw", themed("faded")]] : [];
      fill(
        this.#legend,
        ...[...palette.legend, ...rest].map(([title, colour]) =>
          el("span", { title }, swatch(colour), title.replace(/(-[0-9a-f]{16})?\.so\b.*/, "")),
        ),
      );
    }

    /** @param {(one: Func) => boolean} isWanted */
    const revealWidest = (isWanted) => {
      const [widest] = graph.outermost(isWanted, zoomed).sort((a, b) => graph.width[b] - graph.width[a]);
      if (widest !== undefined) this.#canvas.reveal(widest);
    };
    if (view.zoom !== drawn.zoom) this.#canvas.reveal(zoomed, 0.5);
    else if (view.fn && view.fn !== drawn.fn) revealWidest(({ name }) => name === view.fn);
    else if (pattern && view.search !== drawn.search) revealWidest((one) => isFound(pattern, one));
    this.#refine(graph, zoomed);
  }

  /** @param {Graph} graph @param {number} zoomed */
  async #refine(graph, zoomed) {
    const { zoom } = view;
    if (isOffline || graph.diff || graph.flame.complete || zoom === this.#refining.zoom) return;
    this.#refining.abort.abort();
    this.#refining = { zoom, abort: new AbortController() };
    let frame = zoomed;
    while (frame < graph.end[zoomed] && graph.missing(frame) === 0) frame += 1;
    if (!zoom || frame === graph.end[zoomed]) return;
    const { signal } = this.#refining.abort;
    // Without more detail, what is drawn is still true, and marks what it lacks.
    const flame = await getSoon("flame", { ...this.#params, zoom }, signal).catch(() => null);
    if (!flame || signal.aborted) return;
    this.#detail = { zoom, graph: new Graph(flame, Boolean(this.#params.inverted)) };
    this.#draw();
  }
}
