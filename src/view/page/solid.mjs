// The coarse volume in three dimensions, and the box that holds its sample.
// Rays are cast here and not by WebGL, which a browser on a remote desktop often lacks.

import { ARROWS, canvas, clamp, element, follow, input, make, pen } from "./page.mjs";
import { THREE, dot, moved } from "./space.mjs";

/**
 * @typedef {import("./space.mjs").Grid} Grid
 * @typedef {import("./space.mjs").Box} Box
 * @typedef {import("./server.mjs").Picture & { grid: Grid }} Coarse
 */

/** The rays along a side of the picture, while it is turned and at rest. */
const RAYS = [150, 360];
const BINS = 200;

/**
 * The share of `top` that best parts air from the sample (Otsu, 1979).
 * @param {Float32Array} values
 * @param {number} top
 */
function parting(values, top) {
  const counts = new Float64Array(BINS);
  for (const value of values) counts[clamp(Math.floor((value / top) * BINS), 0, BINS - 1)] += 1;
  const total = counts.reduce((sum, count, bin) => sum + count * bin, 0);
  let [below, sum] = [0, 0];
  const apart = counts.map((count, bin) => {
    [below, sum] = [below + count, sum + count * bin];
    return below * (values.length - below) * (sum / below - (total - sum) / (values.length - below)) ** 2 || 0;
  });
  return (apart.indexOf(Math.max(...apart)) + 1) / BINS;
}

export class Solid {
  #coarse = /** @type {Coarse | null} */ (null);
  /** The value that the threshold is a share of. */
  #top = 1;
  #frame = /** @type {{ grid: Grid, box: Box } | null} */ (null);
  /** About the upright axis, and then towards the viewer. */
  #turns = [0.6, 0.3];
  #surface = canvas("solid-canvas");
  #timers = [0, 0];
  #hasOwnThreshold = false;

  constructor() {
    const surface = this.#surface;
    const turn = (/** @type {number[]} */ [across, down]) => {
      this.#turns = [this.#turns[0] - across / 100, clamp(this.#turns[1] + down / 100, -Math.PI / 2, Math.PI / 2)];
      this.#ask();
    };
    surface.onpointerdown = (down) => follow(surface, down, (_, by) => turn(by));
    surface.onkeydown = (event) => {
      const arrow = ARROWS[event.key];
      if (!arrow) return;
      event.preventDefault();
      turn(arrow.map((part) => 15 * part));
    };
    element("look").onchange = () => this.#ask();
    input("threshold").oninput = () => {
      this.#hasOwnThreshold = true;
      this.#ask();
    };
    new ResizeObserver(() => this.#ask()).observe(surface);
  }

  /** @param {Coarse} coarse */
  show(coarse) {
    const sorted = coarse.values.filter((_, index) => index % 7 === 0).sort();
    [this.#coarse, this.#top] = [coarse, Math.max(sorted[Math.floor(0.9999 * sorted.length)], 1e-30)];
    if (!this.#hasOwnThreshold) input("threshold").valueAsNumber = parting(coarse.values, this.#top);
    this.#ask();
  }

  /**
   * Shows it as it lies in the job's grid, and only within a box of that.
   * @param {Grid} grid
   * @param {Box} box
   */
  place(grid, box) {
    if (JSON.stringify({ grid, box }) === JSON.stringify(this.#frame)) return;
    this.#frame = { grid, box };
    this.#ask();
  }

  /**
   * The box of a grid that holds what is above the threshold, but for lone specks.
   * @param {Grid} grid
   * @returns {Box | null}
   */
  bounds(grid) {
    if (!this.#coarse) return null;
    const [{ values, grid: own }, level] = [this.#coarse, input("threshold").valueAsNumber * this.#top];
    const [[width, height, depth], box] = [own.sides, THREE.map(() => [Infinity, -Infinity])];
    const [corner, ...steps] = [[0.5, 0.5, 0.5], [1.5, 0.5, 0.5], [0.5, 1.5, 0.5], [0.5, 0.5, 1.5]].map((place) => moved(place, own, grid));
    const along = THREE.map((axis) => steps.map((step) => step[axis] - corner[axis]));
    const strides = depth > 1 ? [1, width, width * height] : [1, width];
    values.forEach((value, at) => {
      if (value <= level || !strides.every((stride) => values[at + stride] > level || values[at - stride] > level)) return;
      const index = [at % width, Math.floor(at / width) % height, Math.floor(at / width / height)];
      for (const axis of THREE) {
        const place = corner[axis] + dot(index, along[axis]);
        box[axis] = [Math.min(box[axis][0], place), Math.max(box[axis][1], place)];
      }
    });
    const margin = (3 * own.step) / grid.step;
    const held = box.map(([low, high], axis) => [Math.max(0, Math.floor(low - margin)), Math.min(grid.sides[axis], Math.ceil(high + margin))]);
    return held.every(([low, high]) => low < high) ? held : null;
  }

  /** A quick picture now, and a fine one when nothing has changed for a moment. */
  #ask() {
    this.#timers.forEach(clearTimeout);
    this.#surface.ariaBusy = "true";
    this.#timers = [0, 250].map((delay, index) => window.setTimeout(() => this.#draw(RAYS[index]), delay));
  }

  /** @param {number} rays */
  #draw(rays) {
    const { context, width, height } = pen(this.#surface);
    const isSurface = /** @type {HTMLSelectElement} */ (element("look")).selectedIndex === 0;
    this.#surface.ariaBusy = String(rays !== RAYS[1]);
    if (!this.#coarse || !this.#frame || width === 0) return;
    const [{ grid, box }, [yaw, pitch]] = [this.#frame, this.#turns];
    // The viewer's right, down and forward, in the job's grid. Unturned, it is the view from the front.
    const level = [-Math.sin(yaw), Math.cos(yaw), 0];
    const right = [Math.cos(yaw), Math.sin(yaw), 0];
    const down = THREE.map((axis) => (axis === 2 ? Math.cos(pitch) : -Math.sin(pitch) * level[axis]));
    const forward = THREE.map((axis) => (axis === 2 ? Math.sin(pitch) : Math.cos(pitch) * level[axis]));
    const middle = box.map(([low, high]) => (low + high) / 2);
    const span = Math.hypot(...box.map(([low, high]) => high - low));

    const image = this.#cast(this.#coarse, grid, box, { middle, span, right, down, forward }, rays, isSurface);
    const [side, drawn] = [Math.min(width, height), make("canvas", { width: rays, height: rays })];
    drawn.getContext("2d")?.putImageData(image, 0, 0);
    context.translate(width / 2, height / 2);
    context.drawImage(drawn, -side / 2, -side / 2, side, side);
    const corner = (/** @type {number} */ bits) => {
      const offset = THREE.map((axis) => box[axis][(bits >> axis) & 1] - middle[axis]);
      return [right, down].map((own) => (dot(own, offset) * side) / span);
    };
    const edges = Array.from({ length: 8 }, (_, bits) => [1, 2, 4].map((bit) => (bits & bit ? "" : `M${corner(bits)}L${corner(bits | bit)}`)));
    context.strokeStyle = "#62b6e860";
    context.stroke(new Path2D(edges.flat().join("")));
  }

  /**
   * @param {Coarse} coarse
   * @param {Grid} grid
   * @param {Box} box
   * @param {{ middle: number[], span: number, right: number[], down: number[], forward: number[] }} camera
   * @param {number} rays
   * @param {boolean} isSurface
   */
  #cast({ values, grid: own }, grid, box, { middle, span, right, down, forward }, rays, isSurface) {
    const [[width, height, depth], level, top] = [own.sides, input("threshold").valueAsNumber * this.#top, this.#top];
    const at = (/** @type {number} */ x, /** @type {number} */ y, /** @type {number} */ z) =>
      x < 0 || y < 0 || z < 0 || x >= width || y >= height || z >= depth ? 0 : values[((z | 0) * height + (y | 0)) * width + (x | 0)];
    const between = (/** @type {number} */ x, /** @type {number} */ y, /** @type {number} */ z) => {
      const [a, b, c] = [(x + 0.5) % 1, (y + 0.5) % 1, (z + 0.5) % 1];
      let sum = 0;
      for (let k = 0; k < 8; k++) {
        const weight = (k & 1 ? a : 1 - a) * (k & 2 ? b : 1 - b) * (k & 4 ? c : 1 - c);
        sum += weight * at(x + (k & 1) - 0.5, y + ((k >> 1) & 1) - 0.5, z + (k >> 2) - 0.5);
      }
      return sum;
    };
    // Each direction as a step among the coarse voxels, for one of the job's.
    const centre = moved(middle, grid, own);
    const [u, v, w] = [right, down, forward].map((way) => moved(THREE.map((k) => middle[k] + way[k]), grid, own).map((part, k) => part - centre[k]));
    const stride = own.step / grid.step;
    const image = new ImageData(rays, rays);
    const pixels = new Uint32Array(image.data.buffer);
    for (let ray = 0; ray < rays * rays; ray++) {
      const s = (((ray % rays) + 0.5) / rays - 0.5) * span;
      const t = ((Math.floor(ray / rays) + 0.5) / rays - 0.5) * span;
      let [near, far] = [-Infinity, Infinity];
      for (let k = 0; k < 3; k++) {
        const [offset, half] = [s * right[k] + t * down[k], (box[k][1] - box[k][0]) / 2];
        const [first, second] = [(-half - offset) / forward[k], (half - offset) / forward[k]];
        [near, far] = [Math.max(near, Math.min(first, second)), Math.min(far, Math.max(first, second))];
      }
      const [x, y, z] = [centre[0] + s * u[0] + t * v[0], centre[1] + s * u[1] + t * v[1], centre[2] + s * u[2] + t * v[2]];
      let grey = 0;
      for (let reach = near; reach < far; reach += stride) {
        const value = at(x + reach * w[0], y + reach * w[1], z + reach * w[2]);
        if (!isSurface) grey = Math.max(grey, value / top);
        else if (value > level) {
          // The light is at the viewer, and a face that the box cuts is flat.
          const [a, b, c] = [x + reach * w[0], y + reach * w[1], z + reach * w[2]];
          const slope = [between(a + 1, b, c) - between(a - 1, b, c), between(a, b + 1, c) - between(a, b - 1, c), between(a, b, c + 1) - between(a, b, c - 1)];
          grey = reach === near ? 0.45 : 0.15 + (0.8 * Math.abs(dot(slope, w)) * stride) / (Math.hypot(...slope) || 1);
          break;
        }
      }
      pixels[ray] = 0xff000000 | (Math.min(255, (grey * 255) | 0) * 0x010101);
    }
    return image;
  }
}
