// One plane through the volume: its picture, zoom and pan, and what is drawn over it.

import { greys } from "./levels.mjs";
import { ARROWS, canvas, clamp, element, follow, length, pen } from "./page.mjs";

/**
 * @typedef {object} Overlay
 * @property {number[]} sides of the volume
 * @property {number | null} voxel
 * @property {number[]} crosshair
 * @property {import("./space.mjs").Box} box
 * @property {number[][] | null} line
 * @property {number} turn by which the picture is being turned
 * @typedef {object} Hands what a drag, a key or the pointer does, at a place in the plane
 * @property {(plane: Plane, place: number[], reach: number) => void} begin
 * @property {(plane: Plane, place: number[]) => void} move
 * @property {() => void} end
 * @property {(plane: Plane, by: number[] | null) => void} key an arrow, or else Enter
 * @property {(plane: Plane, place: number[] | null) => void} hover
 */

/** An edge of the box can be held from this many pixels away. */
const GRIP = 9;

export class Plane {
  picture = /** @type {import("./server.mjs").Picture | null} */ (null);
  #image = /** @type {HTMLCanvasElement | null} */ (null);
  #overlay = /** @type {Overlay | null} */ (null);
  /** The place in the middle, and screen pixels for each voxel. Null shows it whole. */
  #view = /** @type {{ middle: number[], zoom: number } | null} */ (null);
  #surface;

  /**
   * @param {string} id
   * @param {number[]} axes the volume's that run to the right, down, and through it
   * @param {Hands} hands
   */
  constructor(id, axes, hands) {
    this.id = id;
    this.axes = axes;
    const surface = (this.#surface = canvas(`${id}-canvas`));
    surface.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), this.#place(event));
    };
    surface.onpointerdown = (down) => {
      if (down.shiftKey || down.button === 1) return follow(surface, down, (_, by) => this.#pan(by));
      if (down.button !== 0) return;
      hands.begin(this, this.#place(down), GRIP / this.#current().zoom);
      follow(surface, down, (event) => hands.move(this, this.#place(event)), hands.end);
    };
    surface.addEventListener("pointermove", (event) => hands.hover(this, this.#place(event)));
    surface.onpointerleave = () => hands.hover(this, null);
    surface.onkeydown = (event) => {
      const arrow = ARROWS[event.key]?.map((part) => part * (event.shiftKey ? 10 : 1));
      if (!arrow && event.key !== "Enter") return;
      event.preventDefault();
      hands.key(this, arrow ?? null);
    };
    new ResizeObserver(() => this.#draw()).observe(surface);
  }

  /**
   * @param {import("./server.mjs").Picture | null} picture
   * @param {number[]} ends
   */
  show(picture, ends) {
    [this.picture, this.#image] = [picture, picture && greys(picture, ends)];
    this.#draw();
  }

  /**
   * @param {Overlay} overlay
   * @param {string} caption
   */
  mark(overlay, caption) {
    if (String(overlay.sides) !== String(this.#overlay?.sides)) this.#view = null;
    this.#overlay = overlay;
    element(this.id).querySelector("output")?.replaceChildren(caption);
    this.#draw();
  }

  /**
   * The value of the voxel at a place, or NaN.
   * @param {number[]} place
   */
  value(place) {
    if (!this.picture) return NaN;
    const { values, sent, factor } = this.picture;
    const [x, y] = place.map((own) => Math.floor(own / factor));
    return x >= 0 && y >= 0 && x < sent[1] && y < sent[0] ? values[y * sent[1] + x] : NaN;
  }

  /**
   * Zooms or pans, and says whether it is a key for that.
   * @param {string} key
   */
  look(key) {
    const pan = { w: [0, 40], a: [40, 0], s: [0, -40], d: [-40, 0] }[key];
    const zoom = { "+": 1.25, "=": 1.25, "-": 0.8 }[key];
    if (pan) this.#pan(pan);
    else if (zoom) this.#zoom(zoom, this.#own(this.#overlay?.crosshair ?? [0, 0, 0]));
    else if (key === "0") this.#view = null;
    else return false;
    this.#draw();
    return true;
  }

  /** @param {number[]} place in the volume */
  #own(place) {
    return [place[this.axes[0]], place[this.axes[1]]];
  }

  /**
   * @param {number} factor
   * @param {number[]} fixed the place that stays where it is
   */
  #zoom(factor, fixed) {
    const { middle, zoom } = this.#current();
    const next = clamp(zoom * factor, 0.01, 64);
    this.#view = { middle: middle.map((own, axis) => fixed[axis] + ((own - fixed[axis]) * zoom) / next), zoom: next };
    this.#draw();
  }

  /** @param {number[]} by screen pixels */
  #pan(by) {
    const { middle, zoom } = this.#current();
    this.#view = { middle: middle.map((own, axis) => own - by[axis] / zoom), zoom };
    this.#draw();
  }

  #current() {
    const [sides, { clientWidth, clientHeight }] = [this.#own(this.#overlay?.sides ?? [1, 1, 1]), this.#surface];
    const zoom = Math.min(clientWidth / sides[0], clientHeight / sides[1]);
    return this.#view ?? { middle: sides.map((side) => side / 2), zoom };
  }

  /** @param {MouseEvent} event */
  #place({ clientX, clientY }) {
    const [{ middle, zoom }, { x, y, width, height }] = [this.#current(), this.#surface.getBoundingClientRect()];
    return [clientX - x - width / 2, clientY - y - height / 2].map((own, axis) => middle[axis] + own / zoom);
  }

  #draw() {
    const { context, width, height } = pen(this.#surface);
    if (!this.#overlay || width === 0) return;
    const [{ sides, voxel, crosshair, box, line, turn }, { middle, zoom }] = [this.#overlay, this.#current()];
    const screen = (/** @type {number[]} */ place) => place.map((own, axis) => (own - middle[axis]) * zoom + [width, height][axis] / 2);
    const [wide, tall] = this.#own(sides).map((side) => side * zoom);
    if (this.#image && this.picture) {
      const [[x, y], pixel] = [screen(this.#own(sides).map((side) => side / 2)), zoom * this.picture.factor];
      context.save();
      context.translate(x, y);
      context.rotate(turn);
      Object.assign(context, { imageSmoothingEnabled: pixel < 4, imageSmoothingQuality: "high" });
      context.drawImage(this.#image, -wide / 2, -tall / 2, this.#image.width * pixel, this.#image.height * pixel);
      context.restore();
    }

    const [[left, top], [right, bottom]] = [0, 1].map((end) => screen(this.#own(box.map((ends) => ends[end]))));
    if (box.some(([low, high], axis) => high - low < sides[axis])) {
      const outside = new Path2D();
      outside.rect(0, 0, width, height);
      outside.rect(left, top, right - left, bottom - top);
      Object.assign(context, { fillStyle: "#0008", strokeStyle: "#62b6e8" }).fill(outside, "evenodd");
      context.strokeRect(left, top, right - left, bottom - top);
    }

    // The crosshair leaves its own voxel in sight.
    const [x, y] = screen(this.#own(crosshair).map((own) => own + 0.5));
    context.strokeStyle = "#e8bd6270";
    context.stroke(new Path2D(`M0 ${y}H${x - 8}m16 0H${width}M${x} 0V${y - 8}m0 16V${height}`));
    if (line) Object.assign(context, { strokeStyle: "#62b6e8", lineWidth: 2 }).stroke(new Path2D(`M${line.map(screen).join("L")}`));

    // The longest round length that fits 100 pixels of the screen.
    const each = (voxel ?? 1) / zoom;
    const power = 10 ** Math.floor(Math.log10(100 * each));
    const bar = power * ([5, 2].find((times) => times * power <= 100 * each) ?? 1);
    Object.assign(context, { fillStyle: "#dde2e6", font: "12px system-ui, sans-serif", shadowColor: "#000", shadowBlur: 3 });
    context.fillRect(8, height - 10, bar / each, 2);
    context.fillText(length(bar / (voxel ?? 1), voxel), 8, height - 15);
  }
}
