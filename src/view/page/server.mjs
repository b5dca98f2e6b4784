// Talks to the server, and notices when it has gone.

import { element } from "./page.mjs";

/**
 * @typedef {Record<string, string | number | boolean | null>} Settings
 * @typedef {{
 *   name: string, label: string, help: string, group: string, only: string | null, value: Settings[string],
 *   ticked?: string | true, choices?: string[], usual?: string | null, hint?: string, is_common?: true, slider?: number[],
 * }} Declared
 * @typedef {{ name: string, began: string, device: string, output: string, overwrite: boolean, controls: Declared[] }} Start
 * @typedef {{ is_running: boolean, task: string, done: number, total: number, result: string | null, error: string | null, warnings: string[] }} Task
 * @typedef {{ values: Float32Array, shape: number[], sent: number[], factor: number }} Picture
 * @typedef {Picture & {
 *   number: number, grid: import("./space.mjs").Grid, crop: { start: number, end: number }[], counts: number[],
 *   center: number, has_center: boolean, tilt: number, found: Record<string, string>, is_preview: boolean,
 *   has_other_method: boolean, voxel: number | null, bytes: number, units: string, columns: number[],
 *   warnings: string[], info: string, fingerprint: string,
 * }} Slice
 */

/** The server's own reason for not doing something. */
export class Refusal extends Error {}

/**
 * @param {string} route
 * @param {object} body
 */
export async function post(route, body = {}) {
  const reply = await fetch(route, { method: "POST", body: JSON.stringify(body) }).catch(() => null);
  // Another server on the same port does not know this page's token.
  const isThere = reply !== null && reply.status !== 403;
  element("gone").hidden = isThere;
  if (!isThere) throw new Error("the server has gone");
  if (!reply.ok) throw new Refusal((await reply.json()).error);
  return reply;
}

/**
 * @param {string} route
 * @param {object} body
 * @returns {Promise<Picture>}
 */
export async function picture(route, body) {
  const bytes = await (await post(route, body)).arrayBuffer();
  const length = new DataView(bytes).getUint32(0, true);
  const facts = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length)));
  return { ...facts, values: new Float32Array(bytes, 4 + length) };
}

/** @returns {Promise<{ slice: Task, job: Task }>} */
export const status = async () => (await post("status")).json();

/**
 * Runs `work` once at a time. Calls that come meanwhile make one more run, so only the newest
 * state is computed, and answers keep their order.
 * @param {() => Promise<void>} work
 */
export function newestOnly(work) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}
