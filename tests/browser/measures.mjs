// A recording of `bare` by frame pointers alone, and `heap.pb`, which holds 1.5 MiB in use.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, visit } from "./browser.mjs";

const { PAGE } = process.env;
const browser = await launch();
after(() => browser.close());

test("guessed stacks are counted apart from whole ones, for each binary", () =>
  visit(browser, PAGE, async (reader, page) => {
    const [, whole, guessed] = (await reader.text(".grade")).match(/([\d.]+)% whole, ([\d.]+)% guessed/) ?? [];
    assert.ok(Number(whole) < 10 && Number(guessed) > 90);
    await page.locator(".grade.poor").click();
    assert.match(await reader.text("#quality .totals"), / [1-9][\d,]* guessed/);
    const titles = await page.locator("#quality th").allTextContents();
    const row = (await reader.rows("Stack quality")).find(([name]) => name === "bare");
    assert.ok(parseFloat(row[titles.indexOf("Guessed here")]) > 90);
  }));

test("a heap profile is shown in bytes of its own type, with no claim about its stacks", () =>
  visit(browser, `${PAGE}#source=heap.pb`, async (reader, page) => {
    assert.match(await reader.text(".size"), /^1\.50 MiB of inuse_space/);
    assert.match(await reader.tooltip("grow"), /1\.50 MiB/);
    assert.equal(await page.locator(".grade").count(), 0);
  }));
