// Holds the settings, and keeps the slice in step with them.

import { Controls, applying, spell } from "./controls.mjs";
import { Export } from "./export.mjs";
import { Frames } from "./frames.mjs";
import { Levels, greys } from "./levels.mjs";
import { button, dialog, element, input, make, showProgress } from "./page.mjs";
import { Refusal, newestOnly, picture, post, status } from "./server.mjs";
import { Stage } from "./stage.mjs";

/**
 * @typedef {import("./server.mjs").Settings} Settings
 * @typedef {import("./stage.mjs").Placed & { settings: Settings }} Result
 */

/** While settings keep changing, slices come binned to this side, which spares a slow tunnel. */
const COARSE = 1024;
/** In milliseconds: the rest after which a change is over, and the time from which work is slow. */
const [REST, SLOW] = [250, 700];

/** @type {import("./server.mjs").Start} */
const start = await (await post("start")).json();
const given = Object.fromEntries(Object.entries(start.controls).map(([name, { value }]) => [name, value]));
// A size or a threshold turns its correction on.
given.rings ??= given.ring_size && 1;
given.zingers ??= given.zinger_size || given.zinger_threshold ? true : null;
const memory = JSON.stringify([start.name, given]);
/** @type {{ settings: Settings, row: number | null }} */
const state = JSON.parse(sessionStorage.getItem(memory) ?? "null") ?? { settings: given, row: null };

let [shown, before] = /** @type {(Result | null)[]} */ ([null, null]);
let last = { name: /** @type {string | null} */ (null), time: -Infinity };
let [isComparing, began, timer, summary] = [false, /** @type {number | null} */ (null), 0, "Opening the scan…"];

/** The settings that the slice on the page was asked for with, as JSON. */
let answered = "";
/** Whether a job has the memory that the slices had. */
let hasJob = false;

const controls = new Controls(start.controls, change);
const stage = new Stage((region) => change("roi", region));
const [levels, frames] = [new Levels(paint), new Frames()];
const exit = new Export(start, {
  shown() {
    const own = shown;
    return own && { ...own, row: own.number * own.bin, image: () => greys(own, levels.ends) };
  },
  wanted() {
    const settings = applying(state.settings);
    const own = answered === JSON.stringify(settings) ? shown : null;
    return { settings: own?.settings ?? settings, isShown: own !== null };
  },
  started: () => lock(true),
});

/** @param {boolean} isOn */
function lock(isOn) {
  hasJob = element("controls").inert = input("slice").disabled = input("angle").disabled = isOn;
}

function paint() {
  const own = (isComparing && before) || shown;
  if (own) stage.show(own, levels.ends);
  const words = own === before ? "Before the last change" : own?.is_preview ? "A preview from five slices: the job solves for all together" : "";
  Object.assign(element("badge"), { textContent: words, hidden: !own || !words });
  Object.assign(button("compare"), { disabled: !before, ariaPressed: String(isComparing) });
}

/** @param {boolean} isOn */
function compare(isOn) {
  isComparing = isOn && before !== null;
  paint();
}

/** @param {string | null} error */
function warn(error) {
  const items = (shown?.warnings ?? []).map((text) => make("li", {}, spell(text)));
  if (error) items.unshift(make("li", { className: "error" }, spell(error)));
  const list = element("warnings");
  if (list.textContent !== items.map((item) => item.textContent).join("")) list.replaceChildren(...items);
}

const compute = newestOnly(async () => {
  const [settings, isChanging] = [applying(state.settings), performance.now() - last.time < REST];
  const time = (began = performance.now());
  element("frame").ariaBusy = "true";
  try {
    const asked = { settings, index: state.row, side: isChanging ? COARSE : null };
    const slice = /** @type {import("./server.mjs").Slice} */ (await picture("slice", asked));
    const corner = String(settings.roi ?? ",").split(",");
    const origin = corner.map((ends) => Math.floor((Number.parseInt(ends) || 0) / slice.bin) * slice.bin);
    answered = JSON.stringify(settings);
    // A job could not find the centre either, so it must be told the one that is shown.
    if (slice.found === null) settings.center ??= slice.center;
    shown = { ...slice, origin, settings };
    summary = `${slice.shape.join(" × ")} in ${Math.round(performance.now() - time)} ms on ${start.device}`;
    accept(shown);
  } catch (error) {
    const text = error instanceof Refusal ? error.message : null;
    const isStopped = text === "interrupted";
    summary = `${isStopped ? "Stopped" : "Not computed"}${shown ? "; this is the last good slice" : ""}`;
    warn(isStopped || controls.complain(text, last.name) ? null : text);
  }
  began = null;
  element("frame").ariaBusy = "false";
  tell(null);
  if (dialog("exit").open) exit.describe();
});

/** @param {Result} slice */
function accept(slice) {
  levels.show(slice.values);
  paint();
  controls.show(state.settings, slice);
  controls.complain(null, null);
  warn(null);
  frames.show(slice);
  const [min, max] = slice.slices.map(String);
  Object.assign(input("slice"), { min, max, value: String(Math.floor((state.row ?? slice.number * slice.bin) / slice.bin)) });
  element("number").textContent = String(slice.number);
  button("leave").disabled = false;
  clearTimeout(timer);
  timer = window.setTimeout(() => began === null && (slice.factor > 1 ? compute() : frames.refresh(slice.settings)), REST);
}

/** @param {string | null} name of the setting that changed, if one did */
async function update(name) {
  const time = performance.now();
  // One drag, or one run of keys, is one change.
  if (name === null) before = null;
  else if (name !== last.name || time - last.time > 1500) before = shown;
  [last, isComparing] = [{ name, time }, false];
  sessionStorage.setItem(memory, JSON.stringify(state));
  controls.show(state.settings, shown);
  if (shown && began !== null && time - began > SLOW) await post("interrupt").catch(() => null);
  await compute();
}

/**
 * @param {string} name
 * @param {Settings[string]} value
 */
function change(name, value) {
  if (hasJob) return;
  state.settings[name] = value;
  update(name);
}

/** @param {number} number */
function turnTo(number) {
  if (!shown || hasJob) return;
  state.row = Math.max(shown.slices[0], Math.min(shown.slices[1], number)) * shown.bin;
  update(null);
}

/** @param {import("./server.mjs").Task | null} task */
function tell(task) {
  const busy = task?.is_running ? task : null;
  showProgress("progress", busy);
  button("interrupt").hidden = !busy;
  element("status").textContent = busy ? `${spell(busy.task || "working")}…` : summary;
}

async function watch() {
  const hadJob = hasJob;
  const { slice, job } = await status().catch(() => ({ slice: null, job: null }));
  if (job) exit.show(job);
  const isRunning = job?.is_running ?? false;
  // A job that began while this answer was on its way is not over.
  if (isRunning || hadJob) lock(isRunning);
  tell(isRunning ? job : began !== null && performance.now() - began > REST ? slice : null);
  button("interrupt").onclick = () => post(isRunning ? "cancel" : "interrupt").catch(() => null);
  // The server let go of the scan for the job.
  if (hadJob && !isRunning) compute();
  setTimeout(watch, 400);
}

/** @param {KeyboardEvent} event */
function press(event) {
  const takers = event.key.startsWith("Arrow") ? "select, input:not([type=checkbox])" : "input:not([type=checkbox], [type=range])";
  const isTaken = event.target instanceof Element && event.target.matches(takers);
  if (isTaken || !shown || dialog("exit").open || event.ctrlKey || event.metaKey || event.altKey) return;
  const center = Number(state.settings.center ?? shown.found ?? shown.center);
  const nudge = (/** @type {number} */ sign) => change("center", Number((center + sign * (event.shiftKey ? 0.1 : 0.5)).toFixed(2)));
  const slice = input("slice").valueAsNumber;
  /** @type {Partial<Record<string, () => void>>} */
  const actions = {
    arrowleft: () => nudge(-1),
    arrowright: () => nudge(1),
    arrowup: () => turnTo(slice - 1),
    arrowdown: () => turnTo(slice + 1),
    "+": () => stage.zoom(1.25),
    "=": () => stage.zoom(1.25),
    "-": () => stage.zoom(0.8),
    w: () => stage.pan([0, 40]),
    a: () => stage.pan([40, 0]),
    s: () => stage.pan([0, -40]),
    d: () => stage.pan([-40, 0]),
    b: () => event.repeat || compare(true),
  };
  const action = actions[event.key.toLowerCase()];
  if (action) event.preventDefault();
  action?.();
}

document.title = `${start.name} · backray`;
element("name").textContent = start.name;
button("leave").disabled = true;
button("compare").onclick = () => compare(!isComparing);
input("slice").oninput = () => turnTo(input("slice").valueAsNumber);
document.onkeydown = press;
document.onkeyup = (event) => event.key.toLowerCase() === "b" && compare(false);
controls.show(state.settings, null);
compute();
watch();
