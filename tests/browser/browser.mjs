// Drives the page in headless Chromium, or with BROWSER=firefox in that, as a reader would. tests/tests/web starts these scripts.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

// Unlike `import`, this also looks under NODE_PATH, where `cargo xtask test` installs it.
const { chromium, firefox } = createRequire(import.meta.url)("playwright-core");

const path = (program) => execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();

export function launch() {
  // This channel speaks WebDriver BiDi, and so needs no patched browser.
  if (process.env.BROWSER === "firefox")
    return firefox.launch({ channel: "moz-firefox", executablePath: path("firefox-esr") });
  return chromium.launch({ executablePath: path("chromium"), args: ["--disable-gpu", "--disable-quic"] });
}

/** What the command line says, for the page to agree with. @param {string[]} args */
export function profctl(...args) {
  return JSON.parse(execFileSync("profctl", [...args, "--format", "json"], { encoding: "utf8", maxBuffer: 1 << 28 }));
}

export const percent = (part, whole) => `${((100 * part) / whole).toFixed(1)}%`;

/** Waits until `check` passes. */
export async function eventually(check) {
  for (const deadline = Date.now() + 60_000; ; await new Promise((resume) => setTimeout(resume, 30))) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Runs `steps` on a new page, which must throw nothing, break no policy and reach no other place. */
export async function visit(browser, url, steps, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1400, height: 1000 }, ...options });
  const page = await context.newPage();
  const problems = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && problems.push(line.text()));
  page.on("request", (request) => {
    const isOurs = [new URL(url).origin, "data:", "blob:", url.split("#")[0]].some((start) =>
      request.url().startsWith(start),
    );
    if (!isOurs) problems.push(`asked for ${request.url()}`);
  });
  try {
    await page.goto(url);
    const reader = new Reader(page);
    await reader.settle();
    await steps(reader, page);
    assert.deepEqual(problems, []);
  } finally {
    await context.close();
  }
}

export class Reader {
  constructor(page) {
    this.page = page;
  }

  /** Waits until the page has caught up with its URL. */
  async settle() {
    await this.page.evaluate(() => new Promise((resume) => setTimeout(resume)));
    await this.page.waitForFunction(
      () => document.querySelector(".tab") && !document.querySelector("[aria-busy=true]"),
    );
  }

  /** How many samples the line under the graph counts. */
  async samples() {
    return Number((await this.text(".size")).match(/([\d,]+) samples?/)[1].replaceAll(",", ""));
  }

  /** Types into a field that has suggestions. */
  async enter(label, text) {
    await this.page.getByRole("combobox", { name: label, exact: true }).fill(text);
    await this.page.keyboard.press("Enter");
    await this.settle();
  }

  async open(link) {
    await this.page.getByRole("link", { name: link, exact: true }).first().click();
    await this.settle();
  }

  /** @param {string} name Of a part of the view. */
  view(name) {
    return this.page.evaluate((name) => new URLSearchParams(location.hash.slice(1)).get(name), name);
  }

  async text(selector) {
    await this.settle();
    return this.page.locator(selector).first().innerText();
  }

  /** The text of a table's cells. @param {string} label */
  async rows(label) {
    await this.settle();
    const rows = this.page.locator(`table[aria-label="${label}"] tbody tr`);
    return rows.evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
  }

  /** What the pointer finds along a row of the graph: each frame's name, a point in it, and its width as a part. */
  async frames(row) {
    await this.settle();
    return this.#scan(row, 48);
  }

  #scan(row, steps) {
    return this.page.evaluate(
      ([row, steps]) => {
        const canvas = document.querySelector(".flame canvas");
        const tooltip = document.querySelector(".tooltip");
        const box = canvas.getBoundingClientRect();
        const y = box.top + 20 * row + 10 - document.querySelector(".flame").scrollTop;
        const found = [];
        for (let step = 0; step < steps; step++) {
          const x = box.left + (box.width * (step + 0.5)) / steps;
          canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: x, clientY: y }));
          const name = tooltip.hidden ? null : tooltip.querySelector(".name").textContent;
          if (found.at(-1)?.name !== name) found.push({ name, left: x, y, steps: 0 });
          Object.assign(found.at(-1), { x: (found.at(-1).left + x) / 2, part: ++found.at(-1).steps / steps });
        }
        canvas.dispatchEvent(new PointerEvent("pointerleave"));
        return found.filter((frame) => frame.name !== null);
      },
      [row, steps],
    );
  }

  /** The widest frame of a function in the first row that has one. */
  async frame(name) {
    await this.settle();
    const named = async (row, steps) => (await this.#scan(row, steps)).filter((frame) => frame.name === name);
    // A coarse look finds most frames, and is much quicker.
    for (const steps of [16, 150]) {
      for (let row = 0; row < 16; row++) {
        const found = await named(row, steps);
        if (found.length > 0) return (await named(row, Math.max(steps, 48))).sort((a, b) => b.part - a.part)[0];
      }
    }
    assert.fail(`no frame is called ${name}`);
  }

  async clickFrame(name) {
    const { x, y } = await this.frame(name);
    await this.page.mouse.click(x, y);
    await this.settle();
  }

  async tooltip(name) {
    const { x, y } = await this.frame(name);
    await this.page.mouse.move(x, y);
    return this.page.locator(".tooltip").innerText();
  }

  /** The red, green and blue that a frame is painted in, above its text. */
  async colour(name) {
    return this.page.evaluate(
      ({ x, y }) => {
        const canvas = document.querySelector(".flame canvas");
        const { left, top } = canvas.getBoundingClientRect();
        return [
          ...canvas
            .getContext("2d")
            .getImageData(x - left, y - top - 7, 1, 1)
            .data.slice(0, 3),
        ];
      },
      await this.frame(name),
    );
  }

  /** Drags across the timeline, between two parts of its width. */
  async drag(from, to) {
    await this.settle();
    const { x, y, width, height } = await this.page.locator(".area").boundingBox();
    await this.page.mouse.move(x + 1 + (width - 2) * from, y + height / 2);
    await this.page.mouse.down();
    await this.page.mouse.move(x + 1 + (width - 2) * to, y + height / 2, { steps: 3 });
    await this.page.mouse.up();
    await this.settle();
  }

  async press(label) {
    await this.page.getByRole("button", { name: label, exact: true }).click();
    await this.settle();
  }

  /** The content of the file that the Download menu gives. */
  async download(ending) {
    await this.press("Download");
    const saved = this.page.waitForEvent("download");
    await this.page.locator("#downloads button", { hasText: ending }).click();
    return (await saved).path();
  }
}
