// A ClickHouse store, with one recording of a stripped program whose symbols the server was given.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, profctl, visit } from "./browser.mjs";

const { PAGE, STORE } = process.env;
const browser = await launch();
after(() => browser.close());

const samples = (source) => profctl("top", source, "--store", STORE).samples;

test("a recording and a range of a fleet are named, counted and selected from", () =>
  visit(browser, `${PAGE}#tab=recordings`, async (reader) => {
    await reader.open("pushed");
    assert.equal(await reader.samples(), samples("pushed"));
    assert.ok((await reader.frame("work")).part > 0.8);
    await reader.drag(0, 0.5);
    const part = await reader.samples();
    assert.ok(part < samples("pushed") && part === samples(await reader.view("a")));
    await reader.press("1h");
    assert.equal(await reader.samples(), samples("1h"));
  }));
