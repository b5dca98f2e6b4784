// What every part of the page needs of the document.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function find(id, kind) {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`the page has no ${id}`);
}

export const element = (/** @type {string} */ id) => find(id, HTMLElement);
export const input = (/** @type {string} */ id) => find(id, HTMLInputElement);
export const button = (/** @type {string} */ id) => find(id, HTMLButtonElement);
export const canvas = (/** @type {string} */ id) => find(id, HTMLCanvasElement);
export const dialog = (/** @type {string} */ id) => find(id, HTMLDialogElement);

/**
 * A new element. What it is given as text stays text.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Clears a canvas and gives it the screen's resolution. It is then drawn on in CSS pixels.
 * @param {HTMLCanvasElement} surface
 */
export function pen(surface) {
  const { clientWidth: width, clientHeight: height } = surface;
  [surface.width, surface.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = /** @type {CanvasRenderingContext2D} */ (surface.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

/**
 * @param {string} id
 * @param {import("./server.mjs").Task | null} task
 */
export function showProgress(id, task) {
  const bar = find(id, HTMLProgressElement);
  bar.hidden = !task?.is_running;
  if (task && task.total > 1) Object.assign(bar, { max: task.total, value: task.done });
  else bar.removeAttribute("value");
}

export const rounded = (/** @type {number} */ value) => String(Number(value.toPrecision(4)));

export const clamp = (/** @type {number} */ value, /** @type {number} */ low, /** @type {number} */ high) => Math.max(low, Math.min(high, value));

/**
 * A length in its best unit.
 * @param {number} voxels
 * @param {number | null} voxel its side in metres
 */
export function length(voxels, voxel) {
  if (!voxel) return `${rounded(voxels)} voxels`;
  const power = clamp(Math.ceil(-Math.log10(voxels * voxel * 1.001) / 3), 0, 3);
  return `${rounded(voxels * voxel * 1000 ** power)} ${["m", "mm", "µm", "nm"][power]}`;
}

/**
 * Follows a drag until the button is let go.
 * @param {HTMLElement} surface
 * @param {PointerEvent} down
 * @param {(event: PointerEvent, by: number[]) => void} move
 * @param {() => void} [end]
 */
export function follow(surface, down, move, end) {
  let last = down;
  surface.setPointerCapture(down.pointerId);
  surface.onpointermove = (event) => {
    move(event, [event.clientX - last.clientX, event.clientY - last.clientY]);
    last = event;
  };
  surface.onpointerup = surface.onpointercancel = () => {
    surface.onpointermove = surface.onpointerup = surface.onpointercancel = null;
    end?.();
  };
}

/** @type {Partial<Record<string, number[]>>} */
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
