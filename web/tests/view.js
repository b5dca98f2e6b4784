// Drives the page of `backray view` in headless Chromium, as a newcomer would.
// scripts/test sets BACKRAY_BINARY and BACKRAY_CHROMIUM.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

const [binary, cwd] = [process.env.BACKRAY_BINARY ?? "backray", mkdtempSync(join(tmpdir(), "view-"))];
const NAME = "<img src=x> & it's.h5";
execFileSync(binary, ["simulate", "-o", NAME, "--width=128", "--rows=10", "--angles=180", "--center=66", "--stripes"], { cwd });
const server = spawn(binary, ["view", NAME, "--no-open", "--device=cpu", "--center=64"], { cwd });
const address = String((await once(server.stdout, "data"))[0]).trim();
const browser = await chromium.launch({ executablePath: process.env.BACKRAY_CHROMIUM });
const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
/** @type {string[]} */
const faults = [];
page.setDefaultTimeout(60_000);
page.on("pageerror", (error) => faults.push(error.message));
page.on("request", (request) => /^(blob:|data:|http:\/\/127.0.0.1:)/.test(request.url()) || faults.push(request.url()));
after(async () => {
  await browser.close();
  server.kill();
  rmSync(cwd, { recursive: true });
});

const field = (/** @type {string} */ label) => page.getByLabel(label, { exact: true });
const press = (/** @type {string} */ name) => page.getByRole("button", { name }).click();

/** The slice's picture, once nothing more is being computed. */
async function settled() {
  await page.locator("#frame[aria-busy=false]").waitFor();
  return page.locator("#stage").evaluate((canvas) => /** @type {HTMLCanvasElement} */ (canvas).toDataURL());
}

/**
 * @param {string} label
 * @param {string} text
 */
async function type(label, text) {
  await field(label).fill(text);
  await field(label).blur();
  return settled();
}

test("the page fits a laptop, and a file's name stays text", async () => {
  await page.goto(address);
  await settled();
  assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), NAME);
  assert.equal(await page.locator("img").count(), 0);
  assert.deepEqual(await page.evaluate(() => [document.body.scrollWidth, document.body.scrollHeight]), [1280, 720]);
  await page.locator("#stage").hover();
  assert.match(await page.locator("#pointer").innerText(), /^x 6[34], y 6[34]: [-\d.e]+ per pixel$/);
});

test("keys move the centre, and a held key shows the slice before", async () => {
  const wrong = await settled();
  await page.keyboard.press("ArrowRight");
  const moved = await settled();
  assert.equal(await field("Centre").inputValue(), "64.5");
  assert.notEqual(moved, wrong);
  await page.keyboard.down("b");
  assert.equal(await settled(), wrong);
  await page.keyboard.up("b");
  assert.equal(await settled(), moved);
  await press("Use the centre that was found");
  await settled();
  assert.ok(Math.abs(Number(await field("Centre").inputValue()) - 66) < 0.3);
});

test("of many quick changes only the newest is computed", async () => {
  const expected = await type("Centre", "66");
  await type("Centre", "65");
  /** @type {number[]} */
  const asked = [];
  page.on("request", (request) => request.url().endsWith("/slice") && asked.push(request.postDataJSON().settings.center));
  await field("Slider for Centre").evaluate((slider) => {
    for (let step = 1; step <= 20; step++) {
      Object.assign(slider, { value: 65 + step / 20 }).dispatchEvent(new Event("input"));
    }
  });
  assert.equal(await settled(), expected);
  assert.deepEqual(asked, [65.05, 66]);
  await field("Slider for Centre").focus();
  await page.keyboard.down("b");
  assert.notEqual(await settled(), expected);
  await page.keyboard.up("b");
});

test("a bad value gets its message, and the last good slice stays", async () => {
  const good = await settled();
  assert.equal(await type("Binning", "many"), good);
  assert.match(await page.locator(".control", { has: field("Binning") }).getByRole("alert").innerText(), /whole number/);
  await press("Get the volume");
  await page.getByText("which the slice does not show").waitFor();
  await page.locator("#command").getByText(/whole number/).waitFor();
  await press("Close");
  await type("Binning", "");
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("a search that fails leaves no centre behind", async () => {
  await press("Use the centre that was found");
  await settled();
  const found = await field("Centre").inputValue();
  await type("Binning", "10");
  await page.locator("#warnings").getByText("axis was not found").waitFor();
  await type("Binning", "");
  assert.equal(await field("Centre").inputValue(), found);
  await type("Centre", "65");
  await type("Centre", "66");
});

test("only controls that apply are shown, and a reload keeps them", async () => {
  const ringed = await settled();
  for (const label of ["Ring strength", "Iterations", "Source to axis"]) assert.ok(await field(label).isHidden());
  await field("Remove rings").check();
  assert.notEqual(await settled(), ringed);
  await page.reload();
  await settled();
  assert.equal(await field("Ring strength").inputValue(), "1");
  assert.equal(await field("Centre").inputValue(), "66");
});

test("a region is drawn, and the volume is written", async () => {
  await press("Draw a region");
  const { x = 0, y = 0, width = 0, height = 0 } = (await page.locator("#stage").boundingBox()) ?? {};
  await page.mouse.move(x + width / 2 - height / 4, y + height / 4);
  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + (3 * height) / 4, { steps: 2 });
  await page.mouse.up();
  await settled();
  assert.equal(await field("Region").inputValue(), "32:64,32:96");

  await press("Get the volume");
  await field("Write it to").fill("out.npy");
  await page.getByText(/-o out.npy --center 66.0 --roi '?32:64,32:96'? --rings/).waitFor();
  for (const [name, start] of [["TOML", "center = 66"], ["PNG", "\x89PNG"], ["TIFF", "II"]]) {
    const [download] = await Promise.all([page.waitForEvent("download"), press(name)]);
    assert.ok(readFileSync(await download.path(), "latin1").startsWith(start));
  }
  await press("Reconstruct");
  await page.getByText("out.npy has 10 slices of 64 by 32.").waitFor();
  assert.equal(readFileSync(join(cwd, "out.npy")).length, 128 + 4 * 10 * 64 * 32);

  await press("Close");
  await page.locator("#angle:enabled").waitFor();
  await settled();
  const isProjection = (/** @type {import("playwright-core").Response} */ reply) => reply.url().endsWith("/projection");
  const [reply] = await Promise.all([page.waitForResponse(isProjection), page.locator("#angle").fill("90")]);
  assert.equal(reply.status(), 200);
});

test("the page says when the server has gone, and has met no fault", async () => {
  server.kill();
  await page.getByText("The server has gone").waitFor();
  assert.deepEqual(faults, []);
});
