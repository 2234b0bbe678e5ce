// Filters, searches and downloads on files whose every number is known.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { launch, profctl, visit } from "./browser.mjs";

const { PAGE } = process.env;
const browser = await launch();
after(() => browser.close());

const chips = (page) => page.locator(".chip").allInnerTexts();

test("a second ignore or focus joins the first, as on the command line", () =>
  visit(browser, PAGE, async (reader, page) => {
    for (const filter of ["ignore:parse", "ignore:render"]) await reader.enter("Filter", filter);
    assert.deepEqual(await chips(page), ["ignore: parse", "ignore: render"]);
    assert.equal(await reader.samples(), 5000);
    assert.equal(profctl("top", "before.folded", "--ignore", "parse", "--ignore", "render").total, 5000);
    for (const filter of ["focus:serve", "focus:query"]) await reader.enter("Filter", filter);
    assert.equal(await reader.samples(), 3000);
    await reader.press("Remove focus: query");
    assert.equal(await reader.samples(), 4000);
  }));

test("a renamed function is found by its old name", () =>
  visit(browser, `${PAGE}#tab=compare&search=parse_old`, async (reader) => {
    assert.equal((await reader.rows("Verdicts"))[0][1], "parse_new");
    assert.equal(await reader.text(".matched"), "30.0% before, 30.0% after");
  }));

test("the counts of one file change sides, and operations can be entered", () =>
  visit(browser, `${PAGE}#tab=compare&source=both.folded`, async (reader) => {
    const first = async () => (await reader.rows("Verdicts"))[0].slice(0, 4);
    assert.deepEqual(await first(), ["slower", "hot", "1,000", "4,000"]);
    await reader.press("Swap the sides");
    assert.deepEqual(await first(), ["faster", "hot", "4,000", "1,000"]);
    await reader.enter("Per", "1000,1000");
    assert.deepEqual((await first()).slice(2), ["4", "1"]);
    await reader.enter("Before", "both-before.folded");
    await reader.enter("After", "both-after.folded");
    assert.deepEqual((await first()).slice(0, 2), ["slower", "hot"]);
  }));

test("the language's frames alone are a choice, and Back leaves the theme", () =>
  visit(browser, `${PAGE}#source=python.pb.gz`, async (reader, page) => {
    const has = async (name) => (await reader.rows("Costs")).some((row) => row[0] === name);
    assert.ok(await has("__libc_start_main"));
    await reader.press("Language");
    assert.deepEqual([await has("__libc_start_main"), await has("spin (split.py)")], [false, true]);
    await reader.press("Switch between light and dark");
    await page.goBack();
    await page.waitForFunction(() => !location.hash.includes("frames="));
    assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  }));

test("a function's lines come from the given folder, and from nowhere else", () =>
  visit(browser, `${PAGE}#source=python.pb.gz&fn=spin (split.py)`, async (reader, page) => {
    await reader.press("Lines");
    const hottest = (await reader.rows("Lines")).find((row) => row[1].endsWith("# hot"));
    assert.match(hottest[2], /(9\d\.\d|100\.0)%/);
    await page.evaluate(() => (location.hash = "source=native.pb.gz&fn=burn&lines=true"));
    await reader.settle();
    const rows = await reader.rows("Lines");
    assert.ok(rows.length > 0 && rows.every((row) => row[1] === ""));
  }));

// Firefox's driver saves no downloads, and sends a double click as two single ones.
if (!process.env.BROWSER) {
  test("the table, the graph and the page are saved as they are shown", () =>
    visit(browser, `${PAGE}#source=native.pb.gz&by=module&inverted=true&ignore=fifth`, async (reader) => {
      const [top] = await reader.rows("Costs");
      const table = readFileSync(await reader.download(".csv"), "utf8");
      assert.ok(table.split("\n")[1].startsWith(`${top[0]},`) && !table.includes("burn"), table);
      const graph = readFileSync(await reader.download(".svg"), "utf8");
      assert.match(graph, /native.pb.gz, ignore: fifth, by module, inverted/);
      // Inverted, a caller stands above each of its callees.
      assert.ok(graph.match(/<title>main \(/g).length >= 2);

      copyFileSync(await reader.download(".html"), "saved.html");
      const isAsShown = async (reader, page) => {
        assert.deepEqual((await reader.rows("Costs"))[0], top);
        assert.equal((await reader.frames(1))[0].name, "burn");
        assert.deepEqual(await chips(page), ["ignore: fifth"]);
      };
      await visit(browser, String(pathToFileURL("saved.html")), isAsShown, { offline: true });
    }));

  test("in a narrow window a zoom leaves the graph in sight, and a double click zooms once", () =>
    visit(
      browser,
      PAGE,
      async (reader, page) => {
        const { x, y } = await reader.frame("serve");
        await page.mouse.dblclick(x, y);
        await reader.settle();
        assert.deepEqual([await reader.view("fn"), await page.evaluate(() => scrollY)], ["serve", 0]);
      },
      { viewport: { width: 420, height: 800 } },
    ));
}
