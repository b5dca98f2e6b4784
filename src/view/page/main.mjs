// Holds the settings, and keeps the pictures in step with them.

import { Controls, spell } from "./controls.mjs";
import { Export } from "./export.mjs";
import { Frames } from "./frames.mjs";
import { Levels, greys, sample } from "./levels.mjs";
import { ARROWS, button, dialog, element, input, make, showProgress } from "./page.mjs";
import { picture, post, status } from "./server.mjs";
import { Solid } from "./solid.mjs";
import { Tools } from "./tools.mjs";
import { REST, Work } from "./work.mjs";

/**
 * @typedef {import("./server.mjs").Settings} Settings
 * @typedef {import("./server.mjs").Slice & { settings: Settings }} Result
 */

/** While settings keep changing, slices come binned to this side, which spares a slow tunnel. */
const COARSE = 1024;
/** A volume of fewer slices has nothing to show but those. */
const THIN = 4;

/** @type {import("./server.mjs").Start} */
const start = await (await post("start")).json();
const given = Object.fromEntries(start.controls.map(({ name, value }) => [name, value]));
/** @type {{ settings: Settings, crosshair: number[] | null }} */
const state = JSON.parse(sessionStorage.getItem(start.began) ?? "null") ?? { settings: given, crosshair: null };

let [shown, before] = /** @type {(Result | null)[]} */ ([null, null]);
let last = { name: /** @type {string | null} */ (null), time: -Infinity, isRun: false };
let summary = "Opening the scan…";
/** Whether the slice before is shown, a job has the memory, and the settings as they stand were refused. */
let [isComparing, hasJob, isRefused] = [false, false, false];

const controls = new Controls(start.controls, change);
const [levels, frames, solid] = [new Levels(paint), new Frames(), new Solid()];
const tools = new Tools({ change, moved, boxed });
const exit = new Export(start, {
  shown: () => shown && { ...shown, image: () => greys(/** @type {Result} */ (shown), levels.ends) },
  wanted: () => ({ settings: wanted(), isShown: isCurrent() }),
  started: () => lock(true),
});

const isCurrent = () => JSON.stringify(shown?.settings) === JSON.stringify(state.settings);

/** A job could not find the centre either, so it must be told the one that is shown. */
function wanted() {
  return isCurrent() && shown && !shown.has_center ? { ...state.settings, center: shown.center } : state.settings;
}

/** The settings without the box, on which no picture depends unless its noise is measured there. */
function shaping() {
  return state.settings.denoise ? state.settings : { ...state.settings, roi: null, rows: null };
}

/**
 * A picture that can be had only beside a slice of the settings as they stand.
 * @param {(slice: Result) => unknown} key
 * @param {() => Promise<void>} fetch
 * @returns {import("./work.mjs").Want}
 */
function beside(key, fetch) {
  const own = () => (shown && isCurrent() && !hasJob ? key(shown) : null);
  return { key: () => (own() ? JSON.stringify(own()) : null), fetch, refused: (text) => warn(text) };
}

const isSolid = (/** @type {Result} */ slice) => slice.grid.sides[2] >= THIN;
const isUnfolded = () => element("scan").hasAttribute("open");

/** @param {number} index of an upright plane */
function upright(index) {
  const plane = tools.planes[index];
  const place = () => ({ index: tools.crosshair?.[plane.axes[2]], is_row: plane.axes[2] === 1 });
  return beside((slice) => isSolid(slice) && [shaping(), slice.fingerprint, tools.clearings, place()], async () => {
    const [asked, found] = [JSON.stringify(shaping()), await picture("upright", { settings: state.settings, ...place() })];
    if (asked === JSON.stringify(shaping())) plane.picture = found;
    regrade();
  });
}

/** Whether the slice on the page was made in haste. */
let isRough = false;
/** How many hasty slices have been asked for again at rest. */
let retakes = 0;
/** The slice that the server chose at the start, which need not be asked for by its number. */
let firstNumber = /** @type {number | undefined} */ (undefined);

const work = new Work(
  [
    {
      key() {
        if (isRough && !work.isChanging) [isRough, retakes] = [false, retakes + 1];
        return hasJob ? null : JSON.stringify([state.settings, tools.crosshair?.[2] === firstNumber ? null : tools.crosshair?.[2], retakes]);
      },
      fetch: fetchSlice,
      refused: refuse,
    },
    upright(1),
    upright(2),
    {
      key: () => (hasJob ? null : JSON.stringify([shown?.fingerprint, input("angle").value])),
      fetch: () => frames.fetch("projection", { settings: state.settings, index: input("angle").valueAsNumber }),
    },
    beside((slice) => [slice.fingerprint, slice.center, slice.tilt, state.settings.half_acquisition], async () => {
      solid.show(/** @type {import("./solid.mjs").Coarse} */ (await picture("volume", { settings: state.settings })));
      button("fit").disabled = false;
    }),
    beside((slice) => isUnfolded() && [shaping(), slice.number], () => frames.fetch("sinogram", { index: shown?.number })),
    beside((slice) => isUnfolded() && slice.fingerprint, () => frames.fetch("flat", {})),
  ],
  { supersede: () => post("supersede", { settings: state.settings }), told: () => (element("panes").ariaBusy = String(work.isBusy || isRough)) },
);

async function fetchSlice() {
  const [settings, time] = [{ ...state.settings }, performance.now()];
  // Only a run of changes is hurried.
  const side = work.isChanging && last.isRun ? COARSE : null;
  const slice = /** @type {import("./server.mjs").Slice} */ (await picture("slice", { settings, index: tools.crosshair?.[2], side }));
  [shown, isRefused, isRough] = [{ ...slice, settings }, false, side !== null];
  summary = `${Math.round(performance.now() - time)} ms on ${start.device}`;
  element("panes").className = isSolid(shown) ? "" : "thin";
  button("leave").disabled = false;
  if (!tools.crosshair) firstNumber = slice.number;
  tools.accept(slice);
  regrade();
  controls.show(state.settings, slice);
  controls.complain(null, null);
  frames.show(slice);
  warn(null);
  tell(null);
  if (!isRough) exit.describe();
}

/** @param {string} text */
function refuse(text) {
  [isRefused, summary] = [true, shown ? "Not computed; these are the last good pictures" : "No slice can be made yet"];
  warn(controls.complain(text, last.name) && shown ? null : text);
  tools.accept(null);
  tell(null);
  exit.describe();
}

/** @param {import("./space.mjs").Box} box */
function boxed(box) {
  if (!shown) return;
  const sides = box.map(([low, high]) => high - low);
  const bytes = sides.reduce((all, side) => all * side, shown.bytes);
  const power = Math.min(3, Math.floor(Math.log10(bytes) / 3));
  element("size").textContent = `${sides.join(" × ")}, ${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
  solid.place(shown.grid, box);
}

/** @param {boolean} isOn */
function lock(isOn) {
  hasJob = element("controls").inert = element("panes").inert = element("tools").inert = isOn;
}

/** The greys are chosen for all three planes, since one slice may miss what is densest. */
function regrade() {
  const some = [shown, ...tools.planes.slice(1).map((plane) => plane.picture)].flatMap((own) => (own ? [sample(own.values)] : []));
  const all = new Float32Array(some.reduce((count, { length }) => count + length, 0));
  some.reduce((at, values) => (all.set(values, at), at + values.length), 0);
  levels.show(all);
  paint();
}

function paint() {
  const [across, ...others] = tools.planes;
  across.show((isComparing && before) || shown, levels.ends);
  for (const plane of others) plane.show(plane.picture, levels.ends);
  Object.assign(button("compare"), { disabled: !before || String(before.shape) !== String(shown?.shape), ariaPressed: String(isComparing) });
  tools.draw();
}

/** @param {boolean} isOn */
function compare(isOn) {
  isComparing = isOn && !button("compare").disabled;
  paint();
}

/** @param {string | null} error */
function warn(error) {
  const items = (shown?.warnings ?? []).map((text) => make("li", {}, spell(text)));
  if (error) items.unshift(make("li", { className: "error" }, spell(error)));
  const list = element("warnings");
  if (list.textContent !== items.map((item) => item.textContent).join("")) list.replaceChildren(...items);
}

/** @param {string | null} name of the setting that changed, or null for the crosshair */
function update(name) {
  const time = performance.now();
  // One drag, or one run of keys, is one change.
  const isSame = name === last.name && time - last.time < 1500;
  if (name !== null && !isSame) before = shown;
  [last, isComparing] = [{ name, time, isRun: isSame && time - last.time < 2 * REST }, false];
  state.crosshair = tools.crosshair;
  sessionStorage.setItem(start.began, JSON.stringify(state));
}

/** @param {Settings} values */
function change(values) {
  if (hasJob) return;
  const isSame = Object.entries(values).every(([name, value]) => state.settings[name] === value);
  Object.assign(state.settings, values);
  if (isSame) tools.accept(null);
  element("ended").hidden = true;
  update(Object.keys(values)[0]);
  controls.show(state.settings, shown);
  work.wake(true);
}

function moved() {
  const isOther = tools.crosshair?.[2] !== shown?.number;
  if (isOther) before = null;
  update(null);
  work.wake(isOther);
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
  const isRunning = job?.is_running ?? false;
  if (!job) summary = "The server has gone";
  exit.show(job, hadJob && !isRunning);
  // A job that began while this answer was on its way is not over.
  if (isRunning || hadJob) lock(isRunning);
  tell(isRunning ? job : work.waited > REST ? slice : null);
  // The server let go of the scan for the job.
  if (job && hadJob && !isRunning) work.forget();
  setTimeout(watch, 400);
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  const within = (/** @type {string} */ kinds) => target instanceof Element && target.matches(kinds);
  if (event.defaultPrevented || dialog("exit").open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape") {
    tools.choose("point");
    return enlarge(null);
  }
  const arrow = ARROWS[key];
  if (!shown || hasJob || within("select, input:not([type=checkbox], [type=range])") || (key.length > 1 && within("[type=range]"))) return;
  const nudge = arrow ? arrow[0] * (event.shiftKey ? 0.1 : 0.5) : { ",": -0.5, ".": 0.5, "<": -0.1, ">": 0.1 }[key];
  const step = arrow ? arrow[1] : { PageUp: -1, PageDown: 1 }[key];
  const center = isRefused ? shown.center : Number(state.settings.center ?? shown.center) || shown.center;
  if (nudge) change({ center: Number((center + nudge).toFixed(2)) });
  else if (step) tools.point((tools.crosshair ?? []).map((own, axis) => (axis === 2 ? own + step : own)));
  else if (key.toLowerCase() === "b") compare(true);
  else if (!tools.active.look(key.toLowerCase())) return;
  event.preventDefault();
}

/** @param {Element | null} chosen the pane that is to fill the page */
function enlarge(chosen) {
  for (const pane of document.querySelectorAll(".pane")) {
    pane.querySelector(".enlarge")?.setAttribute("aria-pressed", String(pane.classList.toggle("large", pane === chosen)));
  }
}

document.title = `${start.name} · backray`;
element("name").textContent = start.name;
tools.crosshair = state.crosshair;
button("leave").disabled = true;
button("compare").onclick = () => compare(!isComparing);
button("fit").onclick = () => {
  // A box counts the voxels of the volume as it now is.
  const box = shown && shown.settings.rotate === state.settings.rotate && solid.bounds(shown.grid);
  if (box) tools.crop(box);
  else if (box === null) warn("nothing is above the 3-D view's threshold");
};
button("interrupt").onclick = () => {
  if (!hasJob) {
    work.stop();
    summary = shown ? "Stopped; these are the last good pictures" : "Stopped";
  }
  post(hasJob ? "cancel" : "interrupt").catch(() => null);
};
for (const own of document.querySelectorAll(".enlarge")) own.addEventListener("click", () => enlarge(own.ariaPressed === "true" ? null : own.closest(".pane")));
input("angle").oninput = element("scan").ontoggle = () => work.wake(false);
document.addEventListener("keydown", press);
document.addEventListener("keyup", (event) => event.key.toLowerCase() === "b" && isComparing && compare(false));
controls.show(state.settings, null);
// Work for the page as it was before a reload is of no use.
lock((await (await post("supersede", { settings: state.settings })).json()).job.is_running);
work.wake(false);
watch();
