// Recordings of two versions of a program: their list, their diff, and offline reports of them.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { launch, percent, profctl, visit } from "./browser.mjs";

const { PAGE } = process.env;
const browser = await launch();
after(() => browser.close());

const offline = (file, steps) => visit(browser, String(pathToFileURL(file)), steps, { offline: true });

async function assertVerdictsAndGraphAreLinked(reader, page) {
  const diff = profctl("diff", "ab");
  const regression = diff.rows[0];
  assert.equal(regression.verdict, "slower");
  assert.match(await reader.text(".headline"), /regressions? .*in 4 runs a side/);
  assert.deepEqual((await reader.rows("Verdicts"))[0].slice(0, 2), ["slower", regression.name]);
  const [red, , blue] = await reader.colour("fifth");
  assert.ok(red > blue + 15, "what got slower is orange");

  await page.locator(".verdicts tbody tr").first().click();
  assert.equal(await reader.view("fn"), regression.name);
  await reader.clickFrame("three_tenths");
  assert.match(await reader.text(".verdicts tr[aria-current]"), /three_tenths/);
  await page.locator(".side-title.before").click();
  assert.ok((await reader.frame("fifth")).part < 0.35);
  await reader.press("After");
  assert.ok((await reader.frame("fifth")).part > 0.4);
  await page.getByRole("link", { name: "Compare" }).click();
  assert.equal((await reader.rows("Verdicts"))[0][1], regression.name);
  await reader.press("Inverted");
  assert.ok((await reader.frame("burn")).part > 0.8, "the function that runs is one frame for all its callers");
}

test("the list leads to the diff of a recording's variants, whose verdicts and graph are linked", () =>
  visit(browser, `${PAGE}#tab=recordings`, async (reader, page) => {
    assert.deepEqual(
      (await reader.rows("Recordings")).map((row) => row[1]),
      ["stripped", "ab"],
    );
    await page.getByRole("link", { name: "Compare variants" }).click();
    await assertVerdictsAndGraphAreLinked(reader, page);
  }));

test("two recordings that are ticked are compared, the older first", () =>
  visit(browser, `${PAGE}#tab=recordings`, async (reader, page) => {
    for (const name of ["stripped", "ab"]) await page.getByLabel(`Compare ${name}`).check();
    await reader.press("Compare two");
    assert.match(await reader.text(".headline"), /8 runs against 1/);
  }));

test("a range of a recording holds only its own samples", () =>
  visit(browser, `${PAGE}#source=ab`, async (reader) => {
    await reader.drag(0, 0.4);
    const [part, all] = [await reader.view("a"), "ab"].map((source) => profctl("top", source).samples);
    assert.ok(part > 0 && part < all);
    assert.ok((await reader.text(".size")).includes(` in ${part.toLocaleString("en-US")} samples`));
  }));

test("the newest recording is shown first, with the fix for its missing names", () =>
  visit(browser, PAGE, async (reader, page) => {
    assert.match(await reader.text(".note.warning"), /Names are missing, most in stripped: it is stripped; install/);
    await page.locator(".grade.poor").click();
    const row = (await reader.rows("Stack quality")).find(([name]) => name === "stripped");
    assert.ok(parseFloat(row.at(-1)) > 90);
  }));

test("an exported profile zooms, searches, inverts and lists callers with no server", () =>
  offline("profile.html", async (reader, page) => {
    const top = profctl("top", "ab@bin=./old");
    await reader.clickFrame("half");
    await page.reload();
    assert.equal((await reader.frame("half")).part, 1);
    assert.equal((await reader.rows("Callees"))[0][0], "burn");
    await page.locator(".search").fill("three_t");
    const { total } = top.rows.find((row) => row.name === "three_tenths");
    assert.equal((await reader.text(".matched")).split(" ")[0], percent(total, top.total));
    await page.locator(".search").fill("");
    await reader.press("Inverted");
    assert.ok((await reader.frame("burn")).part > 0.8);
    await page.locator(".functions select").selectOption("module");
    assert.equal((await reader.rows("Costs"))[0][0], "old");
  }));

test("an exported diff is the same diff, and holds both sides", () =>
  offline("diff.html", assertVerdictsAndGraphAreLinked));
