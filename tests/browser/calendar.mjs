// Four days of rolled-up history around the end of summer time in 2020, with 100 samples in each hour.
// The browser is in Berlin. The server is there too, or in UTC.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, visit } from "./browser.mjs";

const { PAGE, ZONE } = process.env;
const browser = await launch();
after(() => browser.close());

const inBerlin = (view, steps) => visit(browser, `${PAGE}#${view}`, steps, { timezoneId: "Europe/Berlin" });
const shownIn = (page, label) => page.getByRole("combobox", { name: label, exact: true }).inputValue();
const otherSeconds = (text) => text.replace(/:00(?=(\+\d\d:00)? –)/, ":07");

for (const [what, range, hours, inUtc, inTheCity] of [
  [
    "midnight",
    "2020-10-23T21:00:00Z..2020-10-24T01:00:00Z",
    4,
    "2020-10-23 21:00:00 – 2020-10-24 01:00:00",
    "2020-10-23 23:00:00 – 2020-10-24 03:00:00",
  ],
  [
    "the hour that happens twice",
    "2020-10-25T00:00:00Z..2020-10-25T01:00:00Z",
    1,
    "2020-10-25 00:00:00 – 01:00:00",
    "2020-10-25 02:00:00+02:00 – 2020-10-25 02:00:00+01:00",
  ],
  [
    "three days",
    "2020-10-23T12:00:00Z..2020-10-26T12:00:00Z",
    72,
    "2020-10-23 12:00:00 – 2020-10-26 12:00:00",
    "2020-10-23 14:00:00 – 2020-10-26 13:00:00",
  ],
]) {
  test(`a range across ${what} is shown in the zone that is named, and is read back in it`, () =>
    inBerlin(`source=${range}`, async (reader, page) => {
      assert.equal(await reader.text(".zone"), ZONE);
      const shown = await shownIn(page, "Source");
      assert.equal(shown, ZONE === "UTC" ? inUtc : inTheCity);
      assert.equal(await reader.samples(), 100 * hours);
      assert.notEqual(otherSeconds(shown), shown);
      await reader.enter("Source", otherSeconds(shown));
      assert.equal(await reader.samples(), 100 * hours);
    }));
}

test("a side that is edited stays the same stretch, and keeps its mark on the timeline", () => {
  const sides = "a=2020-10-23T10:00:00Z..2020-10-23T16:00:00Z&b=2020-10-26T10:00:00Z..2020-10-26T14:00:00Z";
  return inBerlin(`tab=compare&source=2020-10-26&${sides}`, async (reader, page) => {
    await reader.enter("Before", otherSeconds(await shownIn(page, "Before")));
    assert.equal(await page.locator(".mark:not(.draft):visible").count(), 2);
    await page.locator(".side-title.before").click();
    assert.equal(await reader.samples(), 600);
  });
});

test("the timeline of one function has its cost alone, and a selection is written out", () =>
  inBerlin("source=2020-10-23T00:00:00Z..2020-10-27T00:00:00Z&focus=^nightly$", async (reader, page) => {
    const { x, y, width } = await page.locator(".area").boundingBox();
    const tipAt = async (hour) => {
      await page.mouse.move(x + (width * hour) / 96, y + 20);
      return page.locator(".tooltip").innerText();
    };
    assert.match(await tipAt(26.5), /shop/);
    assert.doesNotMatch(await tipAt(12.5), /shop/);
    await reader.drag(0.25, 0.5);
    assert.match(await reader.text(".selection"), /^2020-10-24 0[02]:00:00/);
    assert.equal(await reader.samples(), 50);
  }));
