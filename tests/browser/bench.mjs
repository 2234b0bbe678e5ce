// Times the page for `cargo xtask bench web`, and prints milliseconds.
//
//   node bench.mjs URL               the first drawing; the median zoom, the slowest, and the median CPU time of one
//   node bench.mjs URL tracks        the first drawing of the timeline tab, and a zoom in it
//   node bench.mjs FILE speedscope   until speedscope has read FILE

import { createRequire } from "node:module";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";

import { Reader, launch } from "./browser.mjs";

const [target, job] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
page.setDefaultTimeout(300_000);
console.log((await ({ speedscope: timeSpeedscope, tracks: timeTracks }[job] ?? timeOurs)()).join(" "));
await browser.close();

async function timeOurs() {
  await page.addInitScript(() => {
    // A task that is queued from an animation frame runs once that frame is painted.
    const painted = () => new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
    const since = (start) => painted().then(() => performance.now() - start);
    window.drawn = new Promise((resolve) => {
      const look = () => document.querySelector(".graph .legend span") && resolve();
      new MutationObserver(look).observe(document, { childList: true, subtree: true });
    }).then(() => since(0));
    addEventListener("click", (event) => (window.zoomed = since(event.timeStamp)));
  });
  const session = await page.context().newCDPSession(page);
  const cpu = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find(({ name }) => name === "ThreadTime").value;
  };
  let pending = 0;
  page.on("request", () => (pending += 1));
  for (const end of ["requestfinished", "requestfailed"]) page.on(end, () => (pending -= 1));

  await session.send("Performance.enable");
  await page.goto(target);
  const drawn = await page.evaluate(() => window.drawn);
  const reader = new Reader(page);
  const [zooms, zoomCpu] = [[], []];
  for (const row of [3, 4, 5, 6, 7, 8, 0]) {
    // As a reader does, it lets one zoom fill in before the next.
    do await page.waitForTimeout(300);
    while (pending > 0);
    await page.locator(".flame").evaluate((flame) => flame.scrollTo(0, 0));
    const [widest] = (await reader.frames(row)).sort((a, b) => b.part - a.part);
    await page.mouse.move(widest.x, widest.y);
    await page.waitForTimeout(100);
    const before = await cpu();
    await page.mouse.click(widest.x, widest.y);
    zooms.push(await page.evaluate(() => window.zoomed));
    zoomCpu.push((await cpu()) - before);
  }
  const [median, slowest] = [zooms.sort((a, b) => a - b)[zooms.length >> 1], zooms.at(-1)];
  return [drawn, median, slowest, zoomCpu.sort((a, b) => a - b)[zooms.length >> 1]];
}

async function timeTracks() {
  await page.goto(`${target}#source=1h&tab=timeline`);
  await page.waitForSelector(".tracks .legend span");
  const drawn = await page.evaluate(() => performance.now());
  const reader = new Reader(page);
  await reader.settle();
  const start = performance.now();
  await page.locator(".lanes").press("+");
  await reader.settle();
  return [drawn, performance.now() - start];
}

async function timeSpeedscope() {
  await page.goto(String(pathToFileURL(createRequire(import.meta.url).resolve("speedscope/dist/release/index.html"))));
  const input = page.locator("input[type=file]");
  await input.waitFor({ state: "attached" });
  const start = performance.now();
  await input.setInputFiles(target);
  await page.waitForFunction((name) => document.title.includes(name), basename(target));
  return [performance.now() - start];
}
