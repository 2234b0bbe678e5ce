// Five days of one service, which a restart after 80 hours gave a new function.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, profctl, visit } from "./browser.mjs";

const { PAGE, MARKUP } = process.env;
const SOURCE = "2026-01-05T00:00:00Z..2026-01-10T00:00:00Z";
const browser = await launch();
after(() => browser.close());

async function blamed(reader) {
  const rows = await reader.rows("Verdicts");
  return rows
    .filter((cells) => cells.includes("slower"))
    .map((cells) => cells.find((cell) => cell.includes("onerror")));
}

test("a finding is drawn with its series, and leads to the diff of its command", () =>
  visit(browser, `${PAGE}#source=${SOURCE}`, async (reader, page) => {
    await reader.open("Changes");
    assert.match(await reader.text(".changes .headline"), /^1 lasting regression/);
    assert.match(await reader.text(".finding"), /0\.0% → 20% of <b>\.service[^]*restarted/);
    // The left of the series is empty, and its right is filled.
    await page.waitForFunction(() => {
      const canvas = document.querySelector(".finding canvas");
      const opacity = (x) => canvas.getContext("2d").getImageData(x * canvas.width, canvas.height / 2, 1, 1).data[3];
      return opacity(0.3) === 0 && opacity(0.9) === 255;
    });
    await reader.press("Compare before and after");
    assert.deepEqual([await reader.view("a"), await reader.view("b")], profctl("changes", SOURCE).rows[0].sources);
    assert.deepEqual(await blamed(reader), [MARKUP]);
  }));

test("a deploy is flagged on the timeline, and compares its service before and after", () =>
  visit(browser, `${PAGE}#source=${SOURCE}`, async (reader) => {
    await reader.press("<b>.service: restarted. Compare before and after");
    assert.match(await reader.view("a"), /\.\.2026-01-08T08:00:00.000Z@unit=<b>\.service$/);
    assert.deepEqual(await blamed(reader), [MARKUP]);
  }));
