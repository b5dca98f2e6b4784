// Runs the kernels, every captured shader and the example page in headless Chromium.
// scripts/test-webgpu builds the modules, and sets BACKRAY_CHROMIUM and BACKRAY_SHADERS.

import assert from "node:assert/strict";
import { readFile, readdir } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("..", import.meta.url));
const browser = await chromium.launch({
  executablePath: process.env.BACKRAY_CHROMIUM,
  args: ["--enable-unsafe-webgpu"],
});
after(() => browser.close());

/**
 * Opens a page of the folder. No server is needed, and nothing else is fetched.
 * @param {string} path is empty for a blank page
 * @param {() => void} [prepare] runs in the page before its own scripts
 */
async function open(path, prepare) {
  const page = await browser.newPage();
  page.setDefaultTimeout(300_000);
  await page.route("**", (route) => {
    const name = new URL(route.request().url()).pathname;
    return route.fulfill(name === "/" ? { contentType: "text/html", body: "" } : { path: join(root, name) });
  });
  // A panic in Rust leaves its promise unsettled, and is only logged.
  const logged = new Promise((_, reject) => {
    page.on("console", (message) => message.type() === "error" && reject(new Error(message.text())));
  });
  logged.catch(() => {});
  if (prepare) await page.addInitScript(prepare);
  await page.goto(`http://localhost/${path}`);
  return { page, logged };
}

/**
 * Runs in the page: the names of the checks, or one check's largest error.
 * @param {{ url: string, name?: string }} request
 */
async function callChecks({ url, name }) {
  /** @type {typeof import("../pkg/checks.js")} */
  const checks = await import(url);
  await checks.default();
  return name ? checks.check(name) : checks.names();
}

test("the kernels", async (t) => {
  const url = "/pkg/checks.js";
  const { page } = await open("");
  const adapter = await page.evaluate(async () => (await navigator.gpu.requestAdapter())?.info.architecture);
  t.diagnostic(`Chromium ${browser.version()}, on ${adapter}`);
  const names = /** @type {string[]} */ (await page.evaluate(callChecks, { url }));
  assert.ok(names.length > 0);
  for (const name of names) {
    await t.test(name, { timeout: 600_000 }, async (t) => {
      const { page, logged } = await open("");
      const error = await Promise.race([page.evaluate(callChecks, { url, name }), logged]);
      if (error) t.diagnostic(`largest error ${error.toExponential(1)}`);
      await page.close();
    });
  }
});

test("every captured shader passes Chromium's compiler", async (t) => {
  const folder = process.env.BACKRAY_SHADERS ?? assert.fail("BACKRAY_SHADERS is not set");
  const { page } = await open("");
  const device = await page.evaluateHandle(async () => (await navigator.gpu.requestAdapter())?.requestDevice());
  /** @param {string} code */
  const errors = (code) =>
    device.evaluate(async (device, code) => {
      if (!device) throw new Error("there is no WebGPU adapter");
      const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
      const errors = messages.filter(({ type }) => type === "error");
      return errors.map(({ lineNum, message }) => `line ${lineNum}: ${message}`);
    }, code);
  assert.notDeepEqual(await errors("fn f() { undeclared(); }"), []);

  const names = (await readdir(folder)).filter((name) => name.endsWith(".wgsl"));
  /** @type {string[]} */
  const refused = [];
  let compiled = 0;
  for (const name of names) {
    const code = await readFile(join(folder, name), "utf8");
    // WebGPU has no f64, and such a shader is made only for a device that has.
    if (code.startsWith("enable wgpu_f64;")) continue;
    refused.push(...(await errors(code)).map((error) => `${name}, ${error}`));
    compiled += 1;
  }
  t.diagnostic(`${compiled} shaders were compiled, and ${names.length - compiled} need f64`);
  assert.ok(compiled > 0);
  assert.deepEqual(refused, []);
});

test("the example page reconstructs its phantom", async () => {
  const { page } = await open("index.html");
  const error = async () => {
    const text = await page.getByRole("status").filter({ hasNotText: "…" }).innerText();
    return Number(text.match(/by ([\d.]+)%/)?.[1] ?? assert.fail(text));
  };
  assert.ok((await error()) < 6);
  const [corner, middle] = await page.locator("#slice").evaluate((canvas) => {
    const context = /** @type {HTMLCanvasElement} */ (canvas).getContext("2d");
    return [0, 128].map((at) => context?.getImageData(at, at, 1, 1).data[0] ?? NaN);
  });
  assert.ok(corner === 0 && middle > 10, `the greys are ${corner} and ${middle}`);

  await page.getByLabel("Angles").fill("12");
  await page.getByRole("button").click();
  assert.ok((await error()) > 20, "so few angles must streak");
});

test("the example page says when there is no WebGPU", async () => {
  const { page } = await open("index.html", () => Object.defineProperty(navigator, "gpu", { value: undefined }));
  assert.match(await page.getByRole("status").filter({ hasNotText: "…" }).innerText(), /no WebGPU adapter/);
});
