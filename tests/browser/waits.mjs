// A sweep of a program whose threads sleep, recorded with --off-cpu.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { launch, profctl, visit } from "./browser.mjs";

const { PAGE } = process.env;
const browser = await launch();
after(() => browser.close());

test("the kind of time switches the graph, the table and the timeline", () =>
  visit(browser, `${PAGE}#source=sweep&search=^(nap|burn)$`, async (reader, page) => {
    for (const [title, kind] of [
      ["Off-CPU", "off-cpu"],
      ["Wall", "wall"],
      ["CPU", "cpu"],
    ]) {
      await reader.press(title);
      const { rows, total } = profctl("top", "sweep", "--kind", kind);
      const found = rows.filter(({ name }) => ["nap", "burn"].includes(name));
      const listed = await reader.rows("Costs");
      assert.deepEqual(
        listed.map(([name]) => name),
        found.map(({ name }) => name),
      );
      const share = (100 * found.reduce((sum, row) => sum + row.total, 0)) / total;
      assert.ok(Math.abs(parseFloat(await reader.text(".matched")) - share) < 0.06, kind);
    }
    await reader.press("Off-CPU");
    await page.locator(".timeline select").selectOption("wait");
    assert.match(await reader.text(".timeline .legend"), /sleep/);
  }));

test("a recording without waits says how to get them", () =>
  visit(browser, `${PAGE}#source=plain&kind=off-cpu`, async (reader, page) => {
    assert.match(await reader.text(".graph [role=alert]"), /--off-cpu/);
    await page.getByRole("link", { name: "Speedup" }).click();
    assert.match(await reader.text(".scaling [role=alert]"), /--off-cpu/);
  }));

async function assertScalingIsShown(reader, page) {
  await page.getByRole("link", { name: "Speedup" }).click();
  const run = profctl("speedup", "sweep").runs[1];
  const losses = new Map((await reader.rows("Losses")).map(([name, size]) => [name, Number(size)]));
  assert.equal(losses.get("speedup"), Number(run.speedup.toFixed(2)));
  assert.equal(losses.get("sleep"), Number(run.losses.sleep.toFixed(2)));
  assert.ok((await reader.rows("Causes")).some((row) => row[0] === "sleep" && row[3].includes("nap")));
  const [one, two] = await page
    .locator(".stack .box:first-child")
    .evaluateAll((boxes) => boxes.map((box) => box.offsetHeight));
  assert.ok(Math.abs(two / one - run.speedup) < 0.1);

  await page.getByRole("link", { name: "Threads" }).click();
  for (const [count, expected] of [
    ["1", 3],
    ["2", 4],
  ]) {
    await page.locator(".scaling select").selectOption(count);
    const ids = profctl("threads", `sweep@threads=${count}`).rows.map(({ tid }) => String(tid));
    assert.deepEqual(
      (await reader.rows("Threads")).map((row) => row[1]),
      ids,
    );
    assert.equal(ids.length, expected);
  }
}

test("the speedup stack and the threads are those of the command line, and a cause leads to its stacks", () =>
  visit(browser, `${PAGE}#source=sweep`, async (reader, page) => {
    await assertScalingIsShown(reader, page);
    await page.getByRole("link", { name: "Speedup" }).click();
    await page.getByRole("link", { name: /nap/ }).first().click();
    assert.ok((await reader.rows("Costs")).some(([name]) => name === "nap"));
    assert.equal(await reader.text(".chip"), "threads=2");
    assert.equal(await reader.view("kind"), "off-cpu");
  }));

test("a thread leads to its own samples in its own run", () =>
  visit(browser, `${PAGE}#source=sweep&tab=threads`, async (reader, page) => {
    await page.locator(".scaling select").selectOption("1");
    const [[, tid]] = await reader.rows("Threads");
    await page.locator(".scaling tbody a").first().click();
    await reader.settle();
    assert.deepEqual(await page.locator(".chip").allInnerTexts(), ["threads=1", `tid=${tid}`]);
    const { wall } = profctl("threads", "sweep@threads=1");
    const own = profctl("top", `sweep@threads=1@tid=${tid}`, "--kind", "wall");
    assert.ok(own.total > 0.5 * wall && own.total < 1.5 * wall, `${own.total} of ${wall}`);
    assert.equal((await reader.rows("Costs"))[0][0], own.rows[0].name);
  }));

test("the speedup tab shows no filter that it does not apply, and no single side", () =>
  visit(
    browser,
    `${PAGE}#source=sweep&a=sweep@threads=1&b=sweep@threads=2&hide=nap&where=threads=1`,
    async (reader, page) => {
      await reader.open("Speedup");
      assert.equal(await page.locator(".chip").count(), 0);
      assert.equal(await page.locator(".stack").count(), 2);
      assert.equal(await page.locator(".stack[aria-pressed=true]").getAttribute("aria-label"), "1 thread");
    },
  ));

test("an exported sweep holds them too", () =>
  visit(browser, String(pathToFileURL("sweep.html")), assertScalingIsShown, { offline: true }));
