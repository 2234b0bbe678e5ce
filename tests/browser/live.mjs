// A store that the service is writing to, and recordings that are made while the page is open.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { eventually, launch, profctl, visit } from "./browser.mjs";

const { PAGE, PROGRAM } = process.env;
const browser = await launch();
after(() => browser.close());

const countOf = (folded) =>
  folded
    .trimEnd()
    .split("\n")
    .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
// At 97 Hz, these take longer than the page waits between two looks.
const outgrow = (samples) => eventually(() => assert.ok(profctl("top", "10m").samples > samples + 200));

test("the page follows new windows; paused, it keeps its moment through a download, a filter and a reload", () =>
  visit(browser, `${PAGE}#source=2m`, async (reader, page) => {
    const first = await reader.samples();
    await eventually(async () => assert.ok((await reader.samples()) > first));

    await reader.press("Live");
    const held = await reader.samples();
    await outgrow(held);
    assert.equal(await reader.samples(), held);
    assert.equal(countOf(readFileSync(await reader.download(".folded"), "utf8")), held);
    await reader.enter("Filter", `comm=${PROGRAM}`);
    assert.equal(await reader.samples(), held);
    await page.reload();
    assert.equal(await reader.samples(), held);

    await page.mouse.move(0, 0);
    await reader.press("Paused");
    await eventually(async () => assert.notEqual(await reader.samples(), held));
  }));

test("a paused comparison with a range that still grows is the one that is saved", () => {
  const [{ history_start }] = profctl("list").stores;
  const before = `${history_start}..${new Date(Date.parse(history_start) + 2000).toISOString()}`;
  return visit(browser, `${PAGE}#tab=compare&source=10m&a=${before}&b=3s&all=true`, async (reader, page) => {
    await reader.press("Live");
    assert.equal(await page.locator(".mark:not(.draft):visible").count(), 2);
    const saved = async () => readFileSync(await reader.download(".csv"), "utf8");
    const table = await saved();
    await outgrow(profctl("top", "10m").samples);
    await page.reload();
    await reader.settle();
    assert.equal(await saved(), table);
    assert.match(table, /work/);
  });
});

const record = (name, milliseconds, window = "200ms") => [
  "-F",
  "997",
  "--window",
  window,
  "--name",
  name,
  "--",
  "./brief",
  milliseconds,
];

test("a name that is recorded again opens the new recording, with no filter carried along", () => {
  execFileSync("profilerd", record("again", "100"), { stdio: "ignore" });
  return visit(browser, `${PAGE}#source=again&focus=work`, async (reader, page) => {
    await reader.press("Off-CPU");
    await reader.open("Recordings");
    await page.getByLabel("Compare again").check();
    execFileSync("profilerd", record("again", "400"), { stdio: "ignore" });
    await eventually(async () => assert.equal((await reader.rows("Recordings")).length, 2));
    await reader.press("Samples");
    assert.equal(await page.locator("input:checked").count(), 1);
    await reader.open("again");
    assert.equal(await reader.samples(), profctl("top", "again").samples);
    assert.equal(await page.locator(".chip").count(), 0);
  });
});

test("a selection stays with its recording when the name is used again", () => {
  execFileSync("profilerd", record("twice", "900"), { stdio: "ignore" });
  return visit(browser, `${PAGE}#source=twice`, async (reader, page) => {
    const { id } = profctl("list").recordings.findLast(({ name }) => name === "twice");
    await reader.drag(0.2, 0.7);
    const selected = await reader.samples();
    execFileSync("profilerd", record("twice", "100"), { stdio: "ignore" });
    await page.reload();
    assert.deepEqual([await reader.samples(), await reader.view("source")], [selected, id]);
  });
});

test("a page that gets no answer does not say that it is live", () =>
  visit(browser, `${PAGE}#source=1m`, async (reader, page) => {
    await page.route("**/api/**", (route) => route.abort());
    await page.getByRole("button", { name: "Not updating" }).waitFor();
    await page.unrouteAll();
    await page.getByRole("button", { name: "Live", exact: true }).waitFor();
  }));

for (const [name, window, samples] of [
  ["windowed", "200ms", 1],
  ["windowless", "1h", 0],
]) {
  test(`a running recording with windows of ${window} is marked as live, and is whole once it has ended`, async () => {
    const recorder = spawn("profilerd", record(name, "60000", window), { stdio: "ignore" });
    try {
      const listed = () => profctl("list").recordings.find((one) => one.name === name);
      await eventually(() => assert.ok(listed().samples >= samples));
      await visit(browser, `${PAGE}#source=${name}`, async (reader, page) => {
        await page.getByRole("button", { name: "Live", exact: true }).waitFor();
        recorder.kill("SIGTERM");
        await once(recorder, "exit");
        await page.getByRole("button", { name: "Live", exact: true }).waitFor({ state: "hidden" });
        assert.equal(await reader.samples(), profctl("top", name).samples);
      });
    } finally {
      recorder.kill("SIGTERM");
    }
  });
}
