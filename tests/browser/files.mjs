// Two folded files with more frames than one answer holds: 4 shards of 20,000 leaves, and a few others.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { eventually, launch, visit } from "./browser.mjs";

const { PAGE } = process.env;
const browser = await launch();
after(() => browser.close());

test("a zoom fetches the frames that were too narrow to send", () =>
  visit(browser, PAGE, async (reader, page) => {
    assert.match(await reader.text(".graph .legend"), /too narrow to draw/);
    assert.equal(await page.locator(".timeline:visible").count(), 0);
    const { left, x } = await reader.frame("shard2");
    const below = (await reader.frames(3)).filter((frame) => frame.x >= left && frame.x <= x);
    assert.deepEqual(below, []);
    await reader.clickFrame("shard2");
    await eventually(async () => assert.equal((await reader.frames(3)).length, 48));
  }));

test("a search counts them too", () =>
  visit(browser, `${PAGE}#search=leaf.*7$`, async (reader) => {
    await eventually(async () => assert.equal(await reader.text(".matched"), "8.0% · 8,000 samples"));
  }));

test("kernel and JIT frames have colours of their own", () =>
  visit(browser, PAGE, async (reader) => {
    const strongest = async (name) => {
      const colour = await reader.colour(name);
      return ["red", "green", "blue"][colour.indexOf(Math.max(...colour))];
    };
    assert.deepEqual(
      [await strongest("main"), await strongest("hot"), await strongest("sys")],
      ["red", "green", "blue"],
    );
  }));

test("the two files are the sides of the diff", () =>
  visit(browser, PAGE, async (reader, page) => {
    await page.getByRole("link", { name: "Compare" }).click();
    assert.deepEqual((await reader.rows("Verdicts"))[0].slice(0, 4), ["slower", "hot", "10,000", "30,000"]);
  }));

test("a name with brackets is searched as it stands, even if its frames were too narrow to send", async () => {
  for (const search of ["[libz.so.1]", "leaf(a)"]) {
    await visit(browser, `${PAGE}#search=${search}`, (reader) =>
      eventually(async () => assert.match(await reader.text(".matched"), /^<0.1% · 1 sample$/)),
    );
  }
});
