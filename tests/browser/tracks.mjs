// An event loop that stalls, recorded at 999 Hz with its waits; and `sums.folded`, which has no times.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, profctl, visit } from "./browser.mjs";

const { PAGE } = process.env;
const browser = await launch();
after(() => browser.close());

const stall = profctl("stalls", "loop").rows.find(({ name }) => name === "rebuild_index");
const [start, length] = [Date.parse(stall.start), stall.duration / 1e6];

/** The point of a canvas at a time, from the answer that was drawn last. */
async function pointAt(page, canvas, time, down) {
  const { start, end } = await page.evaluate(async () => {
    const asked = performance.getEntriesByType("resource").findLast(({ name }) => name.includes("/tracks?"));
    const token = new URLSearchParams(location.search).get("token");
    return (await fetch(asked.name, { headers: { authorization: `Bearer ${token}` } })).json();
  });
  const { x, y, width } = await page.locator(canvas).boundingBox();
  return [x + 170 + ((width - 170) * (time - Date.parse(start))) / (Date.parse(end) - Date.parse(start)), y + down];
}

async function assertProfileOfStall(reader) {
  await reader.settle();
  assert.equal(await reader.view("tab"), "profile");
  const own = profctl("top", await reader.view("a"), "--sort", "total");
  assert.equal(await reader.samples(), own.samples);
  assert.ok(own.rows.find(({ name }) => name === "rebuild_index").total > 0.9 * own.total);
}

test("stalls are those of the command line, and one in the list or on its track opens its profile", () =>
  visit(browser, `${PAGE}#source=loop&tab=timeline`, async (reader, page) => {
    const listed = (await reader.rows("Stalls")).map(([name, , , times]) => [name, Number(times)]);
    assert.deepEqual(
      listed,
      profctl("stalls", "loop").rows.map(({ name, count }) => [name, count]),
    );
    await page.locator("tr[data-name=rebuild_index]").first().click();
    await assertProfileOfStall(reader);
    await page.goBack();
    await reader.settle();
    const point = await pointAt(page, ".lanes .rows", start + length / 2, 12);
    await page.mouse.move(...point);
    assert.match(await page.locator(".tooltip").innerText(), /rebuild_index\s+about [\d.]+ m?s running/);
    await page.mouse.click(...point);
    await assertProfileOfStall(reader);
  }));

test("a drag and the keys zoom to single samples, and the chart shows what ran then", () =>
  visit(browser, `${PAGE}#source=loop&tab=timeline`, async (reader, page) => {
    const span = async () => (await reader.view("span")).split("..").map(Date.parse);
    await page.mouse.move(...(await pointAt(page, ".lanes .rows", start + 0.2 * length, 12)));
    await page.mouse.down();
    await page.mouse.move(...(await pointAt(page, ".lanes .rows", start + 0.8 * length, 12)), { steps: 3 });
    await page.mouse.up();
    await reader.settle();
    const [from, to] = await span();
    assert.ok(from > start && to < start + length && to - from > length / 2, `${from} ${to}`);

    const names = [];
    const [x, top] = await pointAt(page, ".lanes .stacks", (from + to) / 2, 9);
    for (let depth = 0; depth < 6; depth++) {
      await page.mouse.move(x, top + 18 * depth);
      names.push(...(await page.locator(".tooltip:not([hidden]) .name").allInnerTexts()));
    }
    assert.ok(names.includes("main") && names.includes("rebuild_index"), String(names));

    await page.locator(".lanes").press("+");
    await reader.settle();
    const [near, far] = await span();
    assert.ok(Math.abs(far - near - (to - from) / 2) <= 1);
    await reader.press("Profile of this range");
    assert.equal(await reader.samples(), profctl("top", `loop[${(await reader.view("a")).split("[")[1]}`).samples);
    assert.ok((await reader.samples()) <= far - near + 3);
  }));

test("a cell of the heat map zooms to its part of a second", () =>
  visit(browser, `${PAGE}#source=loop&tab=timeline`, async (reader, page) => {
    await page.locator(".heat canvas").click();
    await reader.settle();
    const [from, to] = (await reader.view("span")).split("..").map(Date.parse);
    assert.deepEqual([to - from, from % 20], [20, 0]);
    await reader.press("Show all");
    assert.equal(await reader.view("span"), null);
  }));

test("a file without times says so", () =>
  visit(browser, `${PAGE}#source=sums.folded&tab=timeline`, async (reader) => {
    assert.match(await reader.text(".tracks [role=alert]"), /does not have the time of each sample/);
  }));
