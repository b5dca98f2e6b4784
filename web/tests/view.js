// Drives the page of `backray view` in Chromium and in Firefox, with real keys and drags.
// scripts/test sets BACKRAY_BINARY, BACKRAY_CHROMIUM and BACKRAY_FIREFOX.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { chromium, firefox } from "playwright-core";

const binary = process.env.BACKRAY_BINARY ?? "backray";
const NAME = "<img src=x> & it's.h5";
const BROWSERS = {
  Chromium: () => chromium.launch({ executablePath: process.env.BACKRAY_CHROMIUM }),
  // Later versions of Playwright send a command that Debian's Firefox lacks, so package.json names one.
  Firefox: () => firefox.launch({ channel: "moz-firefox", executablePath: process.env.BACKRAY_FIREFOX }),
};

/**
 * A ball, as a .npy file of attenuation with no angles.
 * Its middle is at (8, 0, 6) in voxels, and it is 20 across.
 */
function ball() {
  const values = Float32Array.from({ length: 60 * 40 * 64 }, (_, at) => {
    const [angle, row, column] = [(Math.floor(at / 2560) * Math.PI) / 60, (Math.floor(at / 64) % 40) - 19.5, (at % 64) - 31.5];
    return 0.1 * Math.sqrt(Math.max(0, 100 - (column - 8 * Math.cos(angle)) ** 2 - (row - 6) ** 2));
  });
  const header = "{'descr': '<f4', 'fortran_order': False, 'shape': (60, 40, 64), }".padEnd(117);
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}\n`, "latin1"), Buffer.from(values.buffer)]);
}

for (const [name, launch] of Object.entries(BROWSERS)) {
  describe(name, () => {
    const cwd = mkdtempSync(join(tmpdir(), "view-"));
    /** @type {import("playwright-core").Browser} */
    let browser;
    /** @type {import("playwright-core").Page} */
    let page;
    /** @type {import("node:child_process").ChildProcess | undefined} */
    let server;
    /** @type {string[]} */
    const faults = [];

    before(async () => {
      execFileSync(binary, ["simulate", "-o", NAME, "--width=96", "--rows=10", "--angles=120", "--center=50", "--stripes"], { cwd });
      writeFileSync(join(cwd, "ball.npy"), ball());
      browser = await launch();
      page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
      page.setDefaultTimeout(Number(process.env.BACKRAY_PATIENCE ?? 60_000));
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("request", (request) => /^(blob:|data:|http:\/\/127.0.0.1:)/.test(request.url()) || faults.push(request.url()));
    });
    after(async () => {
      await browser?.close();
      server?.kill();
      rmSync(cwd, { recursive: true });
    });

    /** @param {string[]} line */
    async function open(...line) {
      server?.kill();
      const started = (server = spawn(binary, ["view", ...line, "--no-open", "--device=cpu"], { cwd }));
      await page.goto(String((await once(started.stdout, "data"))[0]).trim());
      await settled();
    }

    const field = (/** @type {string} */ label) => page.getByLabel(label, { exact: true });
    const press = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true }).click();
    const text = (/** @type {string} */ id) => page.locator(id).innerText();
    const unfold = (/** @type {string} */ name) => page.locator("summary", { hasText: name }).click();
    const drawn = (/** @type {string} */ id) => page.locator(id).evaluate((canvas) => /** @type {HTMLCanvasElement} */ (canvas).toDataURL());

    /** The slice's picture, once nothing more is being computed. */
    async function settled() {
      await page.locator("#panes[aria-busy=false]").waitFor();
      return drawn("#across-canvas");
    }

    /**
     * @param {string} label
     * @param {string} typed
     */
    async function enter(label, typed) {
      await field(label).click();
      for (const key of ["Control+a", "Backspace"]) await page.keyboard.press(key);
      await page.keyboard.type(typed);
      await page.keyboard.press("Enter");
    }

    const type = (/** @type {string} */ label, /** @type {string} */ typed) => enter(label, typed).then(settled);

    /**
     * A drag between two places of a plane of these sides, in its voxels.
     * @param {string} id
     * @param {number[]} sides
     * @param {number[][]} places
     */
    async function drag(id, sides, ...places) {
      const { x = 0, y = 0, width = 0, height = 0 } = (await page.locator(`#${id}-canvas`).boundingBox()) ?? {};
      const zoom = Math.min(width / sides[0], height / sides[1]);
      for (const [index, [across, down]] of places.entries()) {
        await page.mouse.move(Math.round(x + width / 2 + (across - sides[0] / 2) * zoom), Math.round(y + height / 2 + (down - sides[1] / 2) * zoom), { steps: 2 });
        if (index === 0) await page.mouse.down();
      }
      await page.mouse.up();
      await settled();
    }

    test("it fits a laptop, and a file's name stays text", async () => {
      await open(NAME, "--center=48", "--pixel-size=210.66mm", "--method=sirt", "--iterations=2", "--projector=fourier", "-o", "{name}.npy");
      assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), NAME);
      assert.equal(await page.locator("img").count(), 0);
      assert.deepEqual(await page.evaluate(() => [document.body.scrollWidth, document.body.scrollHeight]), [1280, 720]);
      assert.equal(await field("Pixel at the axis").inputValue(), "210.66mm");
    });

    test("newer settings replace a solver, and what it needed blocks no other method", async () => {
      await unfold("Method");
      await enter("Iterations", "1000000");
      await press("Stop");
      await page.locator("#status", { hasText: "Stopped" }).waitFor();
      await settled();
      await page.reload();
      await page.getByRole("button", { name: "Stop" }).waitFor();
      await unfold("Method");
      await field("Method").selectOption("direct");
      await settled();
      assert.equal(await page.getByRole("alert").count(), 0);
      assert.ok(await field("Projector").isDisabled());
    });

    test("keys move the centre, the value under the pointer follows, and the found one is restored", async () => {
      await page.locator("h1").click();
      await page.locator("#across-canvas").hover({ position: { x: 120, y: 260 } });
      const [wrong, value] = [await settled(), await text("#pointer")];
      await page.keyboard.press("ArrowRight");
      const moved = await settled();
      assert.equal(await field("Centre").inputValue(), "48.5");
      assert.notEqual(await text("#pointer"), value);
      await page.keyboard.down("b");
      assert.equal(await settled(), wrong);
      await page.keyboard.up("b");
      assert.equal(await settled(), moved);
      assert.match(await page.locator(".control", { has: field("Centre") }).innerText(), /Found: (49\.[89]|50)/);
      await press("Restore Centre");
      await settled();
      assert.ok(Math.abs(Number(await field("Centre").inputValue()) - 50) < 0.3);
    });

    test("a bad value gets its message, and the last good slice stays", async () => {
      const good = await settled();
      for (const [typed, message] of [["9999", /far from the detector/], ["word", /finite number/]]) {
        assert.equal(await type("Centre", String(typed)), good);
        assert.match(await page.getByRole("alert").innerText(), RegExp(message));
      }
      await page.locator("h1").click();
      await page.keyboard.press("ArrowRight");
      await settled();
      assert.ok(Math.abs(Number(await field("Centre").inputValue()) - 50.5) < 0.3);
      await type("Centre", "50");
      assert.equal(await page.getByRole("alert").count(), 0);
    });

    test("Space ticks a box, which stays where it is and keeps its value", async () => {
      const [box, ringed] = [field("Remove rings"), await settled()];
      const place = await box.boundingBox();
      await box.focus();
      await page.keyboard.press("Space");
      assert.notEqual(await settled(), ringed);
      await type("Value for Remove rings", "2");
      await box.click();
      assert.equal(await settled(), ringed);
      await box.click();
      assert.deepEqual(await box.boundingBox(), place);
      await page.reload();
      await settled();
      assert.equal(await field("Value for Remove rings").inputValue(), "2");
    });

    test("Enter runs the job, and its failure is told though the dialog is closed", async () => {
      await press("Get the volume…");
      assert.equal(await field("Write it to").inputValue(), NAME.replace(".h5", ".npy"));
      await field("Write it to").fill(NAME);
      await page.keyboard.press("Enter");
      await page.keyboard.press("Escape");
      await page.locator("#ended.error", { hasText: "never overwritten" }).waitFor();
    });

    test("a scan that lacks something shows its frames, and is asked for it", async () => {
      await open("ball.npy", "--as-given", "--input-kind=attenuation", "--center=31.5");
      assert.match(await text("#warnings"), /“Angles”/);
      assert.equal(await page.locator("#angle").getAttribute("max"), "59");
      await type("Angles", "0:180");
      assert.equal(await text("#size"), "64 × 64 × 40, 655 kB");
      await unfold("Beam");
      await type("Source to axis", "9m");
      assert.match(await page.getByRole("alert").innerText(), /“Pixel on the detector”/);
      await type("Source to detector", "18m");
      await type("Pixel on the detector", "2mm");
      assert.equal(await page.getByRole("alert").count(), 0);
      await type("Source to axis", "");
      await type("Source to detector", "");
    });

    test("the planes share a crosshair, and a line has a length and a profile", async () => {
      await drag("front", [64, 40], [40.5, 26.5]);
      assert.deepEqual([await text("#across output"), await text("#side output")], ["26", "40"]);
      assert.match(await text("#pointer"), /^x 40, y 32, z 26: 0.0(49|5)/);
      await press("Measure");
      await drag("side", [64, 40], [17, 26], [47, 26]);
      assert.ok(Math.abs(Number.parseFloat(await text("#length")) - 60) < 1);
      assert.match((await page.locator("#profile").getAttribute("aria-label")) ?? "", / to 0.0(49|5)/);
      await page.keyboard.press("Escape");
      assert.equal(await page.locator("#point").getAttribute("aria-pressed"), "true");
    });

    test("the 3-D view is turned by keys, and drawn in two ways", async () => {
      const pictures = new Set();
      for (const act of [() => page.locator("#solid-canvas").focus(), () => page.keyboard.press("ArrowRight"), () => page.locator("#look").selectOption("Maximum")]) {
        await act();
        await page.locator("#solid-canvas[aria-busy=false]").waitFor();
        pictures.add(await drawn("#solid-canvas"));
      }
      assert.equal(pictures.size, 3);
    });

    test("the sample is turned as it is dragged, and the box is fitted to it", async () => {
      await press("Turn");
      // A quarter turn clockwise from the front takes the ball from (8, 6) to (−6, 8).
      await drag("front", [64, 40], [50, 20], [45, 33], [32, 38]);
      await press("Fit the box to the sample");
      await settled();
      const [x, y, z] = `${await field("Region").inputValue()},${await field("Slices").inputValue()}`.split(",").map((ends) => ends.split(":").map(Number));
      const middles = [x, y, z].map(([low, high]) => (low + high) / 2);
      for (const [axis, expected] of [20 - 6, 32, 32 + 8].entries()) assert.ok(Math.abs(middles[axis] - expected) < 2, `${middles}`);
      assert.ok(z[1] - z[0] > 20 && z[1] - z[0] < 30);
    });

    test("it is cropped by drags and by keys, and that volume is written", async () => {
      for (const label of ["Region", "Slices", "Turn (°)"]) await type(label, "");
      await press("Crop");
      await drag("across", [64, 64], [20, 16], [52, 48]);
      await drag("side", [64, 40], [30, 40], [30, 36]);
      assert.equal(await text("#size"), "32 × 32 × 36, 147 kB");
      await press("Point");
      await drag("side", [64, 40], [20.5, 14.5]);
      await press("Crop");
      await page.locator("#side-canvas").focus();
      for (const key of ["Enter", "Shift+ArrowRight", "Shift+ArrowDown", "Shift+ArrowDown", "Enter"]) await page.keyboard.press(key);
      await settled();
      await press("Get the volume…");
      await field("Write it to").fill("out.npy");
      await page.locator("#command", { hasText: "-o out.npy" }).waitFor();
      for (const flag of [/--roi '?20:52,20:30/, /--rows '?14:34/]) assert.match(await text("#command"), flag);
      await press("Reconstruct");
      await page.locator("#job", { hasText: "out.npy has 20 slices of 10 by 32." }).waitFor();
      assert.equal(readFileSync(join(cwd, "out.npy")).length, 128 + 4 * 20 * 10 * 32);
    });

    // Firefox's driver does not report downloads.
    if (name === "Chromium") {
      test("the settings and the slice are saved", async () => {
        for (const [label, start] of [["Save settings as TOML", "angles = "], ["Save as PNG", "\x89PNG"], ["Save as TIFF", "II"]]) {
          const [download] = await Promise.all([page.waitForEvent("download"), press(label)]);
          assert.ok(readFileSync(await download.path(), "latin1").startsWith(start));
        }
      });
    }

    test("it says when the server has gone, still has the command, and has met no fault", async () => {
      await press("Close");
      server?.kill();
      await page.locator("#gone").waitFor();
      await press("Get the volume…");
      assert.match(await text("#command"), /^backray recon ball.npy/);
      assert.deepEqual(faults, []);
    });
  });
}
