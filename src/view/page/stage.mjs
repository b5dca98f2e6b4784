// The slice, with zoom, pan, a scale bar, the value under the pointer, and drawing a region.
// Places count the unbinned pixels of the whole slice, so that binning and a region move nothing.

import { greys } from "./levels.mjs";
import { button, canvas, element, pen, rounded } from "./page.mjs";

/** @typedef {import("./server.mjs").Slice & { origin: number[] }} Placed */

/** @param {number} metres */
function length(metres) {
  const power = Math.max(0, Math.min(3, Math.ceil(-Math.log10(metres * 1.001) / 3)));
  return `${rounded(metres * 1000 ** power)} ${["m", "mm", "µm", "nm"][power]}`;
}

export class Stage {
  #surface = canvas("stage");
  /** @type {{ slice: Placed, image: HTMLCanvasElement } | null} */
  #shown = null;
  /** The place in the middle, and screen pixels for each of the slice's. Null fits the slice. */
  #view = /** @type {{ middle: number[], zoom: number } | null} */ (null);
  #box = /** @type {number[][] | null} */ (null);

  /** @param {(region: string) => void} chosen */
  constructor(chosen) {
    const surface = this.#surface;
    button("fit").onclick = () => this.fit();
    button("draw").onclick = () => this.#offerDrawing(!surface.classList.contains("drawing"));
    surface.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-100, Math.min(100, event.deltaY)) / 400), this.#place(event));
    };
    surface.onpointerdown = (down) => this.#drag(down, chosen);
    surface.addEventListener("pointermove", (event) => this.#tell(this.#place(event)));
    surface.onpointerleave = () => (element("pointer").textContent = "");
    new ResizeObserver(() => this.#draw()).observe(surface);
  }

  /**
   * @param {Placed} slice
   * @param {number[]} ends
   */
  show(slice, ends) {
    this.#shown = { slice, image: greys(slice, ends) };
    this.#draw();
  }

  fit() {
    this.#view = null;
    this.#draw();
  }

  /**
   * @param {number} factor
   * @param {number[]} fixed the place that stays where it is
   */
  zoom(factor, fixed = this.#current().middle) {
    const { middle, zoom } = this.#current();
    const next = Math.max(0.01, Math.min(64, zoom * factor));
    this.#view = { middle: middle.map((own, axis) => fixed[axis] + ((own - fixed[axis]) * zoom) / next), zoom: next };
    this.#draw();
  }

  /** @param {number[]} by screen pixels */
  pan(by) {
    const { middle, zoom } = this.#current();
    this.#view = { middle: middle.map((own, axis) => own - by[axis] / zoom), zoom };
    this.#draw();
  }

  /** The slice's corner, and its width and height. */
  #extent() {
    const { origin = [0, 0], shape = [1, 1], bin = 1 } = this.#shown?.slice ?? {};
    return [origin, [shape[1] * bin, shape[0] * bin]];
  }

  #current() {
    const [[corner, sides], { clientWidth, clientHeight }] = [this.#extent(), this.#surface];
    const zoom = Math.min(clientWidth / sides[0], clientHeight / sides[1]);
    return this.#view ?? { middle: corner.map((own, axis) => own + sides[axis] / 2), zoom };
  }

  /** @param {MouseEvent} event */
  #place({ offsetX, offsetY }) {
    const [{ middle, zoom }, { clientWidth, clientHeight }] = [this.#current(), this.#surface];
    return [offsetX - clientWidth / 2, offsetY - clientHeight / 2].map((own, axis) => middle[axis] + own / zoom);
  }

  /** @param {boolean} isDrawing */
  #offerDrawing(isDrawing) {
    this.#surface.classList.toggle("drawing", isDrawing);
    button("draw").ariaPressed = String(isDrawing);
  }

  /**
   * @param {PointerEvent} down
   * @param {(region: string) => void} chosen
   */
  #drag(down, chosen) {
    const surface = this.#surface;
    const isDrawing = surface.classList.contains("drawing");
    let last = down;
    surface.setPointerCapture(down.pointerId);
    const start = this.#place(down);
    surface.onpointermove = (event) => {
      if (isDrawing) {
        const [[corner, sides], end] = [this.#extent(), this.#place(event)];
        const inside = (/** @type {number} */ at, /** @type {number} */ axis) =>
          Math.round(Math.max(corner[axis], Math.min(corner[axis] + sides[axis], at)));
        this.#box = [0, 1].map((axis) => [start, end].map((own) => inside(own[axis], axis)).sort((a, b) => a - b));
        this.#draw();
      } else this.pan([event.clientX - last.clientX, event.clientY - last.clientY]);
      last = event;
    };
    surface.onlostpointercapture = () => {
      const box = this.#box;
      [surface.onpointermove, this.#box] = [null, null];
      this.#offerDrawing(false);
      if (box?.every(([low, high]) => high - low > 3)) {
        this.#view = null;
        chosen(box.map((ends) => ends.join(":")).join(","));
      } else this.#draw();
    };
  }

  /** @param {number[]} place */
  #tell(place) {
    if (!this.#shown) return;
    const { origin, bin, factor, sent, values, units } = this.#shown.slice;
    const [x, y] = place.map((own, axis) => Math.floor((own - origin[axis]) / bin / factor));
    const isInside = x >= 0 && y >= 0 && x < sent[1] && y < sent[0];
    const [across, down] = place.map(Math.floor);
    const unit = units.replace("1/", "per ");
    element("pointer").textContent = isInside ? `x ${across}, y ${down}: ${rounded(values[y * sent[1] + x])} ${unit}` : "";
  }

  #draw() {
    const { context, width, height } = pen(this.#surface);
    if (!this.#shown) return;
    const [{ slice, image }, { middle, zoom }] = [this.#shown, this.#current()];
    const screen = (/** @type {number[]} */ place) =>
      place.map((own, axis) => (own - middle[axis]) * zoom + [width, height][axis] / 2);
    const [[left, top], pixel] = [screen(slice.origin), zoom * slice.bin * slice.factor];
    Object.assign(context, { imageSmoothingEnabled: pixel < 2, imageSmoothingQuality: "high" });
    context.drawImage(image, left, top, image.width * pixel, image.height * pixel);
    if (this.#box) {
      const [[x0, x1], [y0, y1]] = this.#box;
      const [x, y] = screen([x0, y0]);
      context.strokeStyle = "#62b6e8";
      context.strokeRect(x, y, (x1 - x0) * zoom, (y1 - y0) * zoom);
    }

    // The longest round length that fits 140 pixels of the screen.
    const each = (slice.voxel ?? 1) / slice.bin / zoom;
    const power = 10 ** Math.floor(Math.log10(140 * each));
    const bar = power * ([5, 2].find((times) => times * power <= 140 * each) ?? 1);
    context.fillStyle = "#000c";
    context.fillRect(8, height - 42, Math.max(bar / each, 80) + 16, 34);
    Object.assign(context, { fillStyle: "#dde2e6", font: "13px system-ui, sans-serif" });
    context.fillRect(16, height - 18, bar / each, 3);
    context.fillText(slice.voxel ? length(bar) : `${rounded(bar)} voxels`, 16, height - 24);
  }
}
