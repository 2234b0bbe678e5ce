// A day in which one service leaks and one is killed, and minutes of --memory and --event.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { eventually, launch, visit } from "./browser.mjs";

const { PAGE, DAY, MORNING, EVENING } = process.env;
const browser = await launch();
after(() => browser.close());

async function assertDayIsShown(reader) {
  assert.match(await reader.text(".resident .headline"), /^api grew most, by 144 MiB/);
  assert.deepEqual((await reader.rows("Resident memory"))[1].slice(0, 4), ["api", "+144 MiB", "172 MiB", "244 MiB"]);
  assert.match(await reader.text(".resident .lead"), /out-of-memory kill in <b>\.service/);
  assert.equal(await reader.text(".timeline h2"), "Resident memory");
}

test("who grew is a table under a timeline that marks the kill", () =>
  visit(browser, `${PAGE}#source=${DAY}`, async (reader, page) => {
    await reader.press("Memory");
    await assertDayIsShown(reader);
    await page.locator(".deploy.kill").waitFor();
    await page.locator(".area").hover({ position: { x: 2, y: 20 } });
    assert.match(await page.locator(".tooltip").innerText(), /db\s+1\.95 GiB/);
    assert.match(readFileSync(await reader.download("csv"), "utf8"), /^name,grew,mean,peak/);
    await page.locator(".resident:visible select").selectOption("unit");
    await page.getByRole("cell", { name: "db.service" }).click();
    assert.deepEqual(
      (await reader.rows("Resident memory")).map((row) => row[3]),
      ["2.83 GiB"],
    );
    await reader.open("Changes");
    await reader.press("Remove unit=db.service");
    assert.match(await reader.text(".remark"), /^More memory: api\.service went from/);
  }));

test("an exported day holds that too", () =>
  visit(browser, String(pathToFileURL("day.html")), assertDayIsShown, { offline: true }));

test("an exported diff has the means of both sides", () =>
  visit(
    browser,
    String(pathToFileURL("diff.html")),
    async (reader) => {
      const [api] = await reader.rows("Resident memory");
      assert.deepEqual(api.slice(0, 5), ["api", "+120 MiB", "anonymous", "112 MiB", "232 MiB"]);
    },
    { offline: true },
  ));

test("two ranges are compared by their means, and by their CPU time again", () =>
  visit(browser, `${PAGE}#source=${DAY}&tab=compare&a=${MORNING}&b=${EVENING}`, async (reader, page) => {
    await reader.press("Memory");
    const [api] = await reader.rows("Resident memory");
    assert.deepEqual(api.slice(0, 5), ["api", "+120 MiB", "anonymous", "112 MiB", "232 MiB"]);
    assert.equal(await page.locator(".flame").isVisible(), false);
    await reader.press("CPU");
    assert.equal(await page.locator(".flame").isVisible(), true);
  }));

test("allocations come after what they explain, and an event is chosen from a menu", () =>
  visit(browser, `${PAGE}#source=go`, async (reader, page) => {
    await reader.press("Retained");
    assert.match(await reader.text(".tab > .lead"), /^profilerd cannot see the Go heap/);
    assert.equal((await reader.rows("Costs"))[0][0], "remember");
    await page.getByRole("combobox", { name: "Event" }).selectOption("page-faults");
    await eventually(async () => assert.match(await reader.text(".size"), /^10,050,000 page-faults/));
    assert.equal(await page.locator(".tab > .lead").isVisible(), false);
    assert.equal(await reader.text(".timeline h2"), "page-faults, a second");
  }));

test("where nothing was retained, the page says so", () =>
  visit(browser, `${PAGE}#source=clean&kind=retained`, async (reader) => {
    assert.match(await reader.text(".tab > .lead"), /^No leak shows/);
  }));
