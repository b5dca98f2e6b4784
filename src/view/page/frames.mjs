// The scan itself: a frame, the sinogram, a flat, and what is known of it.

import { contrast, greys } from "./levels.mjs";
import { canvas, element, input, make, pen } from "./page.mjs";
import { Refusal, picture } from "./server.mjs";

const SIDE = 768;

export class Frames {
  #slice = /** @type {import("./server.mjs").Slice | null} */ (null);
  /** @type {Map<string, { image: HTMLCanvasElement, shape: number[] }>} */
  #held = new Map();

  constructor() {
    new ResizeObserver(() => this.#draw()).observe(canvas("projection"));
  }

  /**
   * @param {"projection" | "sinogram" | "flat"} kind
   * @param {object} asked
   */
  async fetch(kind, asked) {
    const found = await picture(kind, { ...asked, side: SIDE }).catch((error) => {
      if (kind === "flat" && error instanceof Refusal) return null;
      throw error;
    });
    if (found) this.#held.set(kind, { image: greys(found, contrast(found.values)), shape: found.shape });
    if (found && "count" in found) input("angle").max = String(Number(found.count) - 1);
    if (kind === "flat") element("flats").hidden = !found;
    this.#draw();
  }

  /**
   * Draws the axis where it now is.
   * @param {import("./server.mjs").Slice} slice
   */
  show(slice) {
    if (slice.info !== this.#slice?.info) {
      const lines = slice.info.split("\n").map((line) => line.match(/^(.*?) {2,}(.*)$/) ?? []);
      // Warnings have a place of their own.
      const facts = lines.filter(([, name]) => name && name !== "warning" && name !== "assumed");
      element("info").replaceChildren(...facts.flatMap(([, name, text]) => [make("dt", {}, name), make("dd", {}, text)]));
    }
    this.#slice = slice;
    this.#draw();
  }

  #draw() {
    element("angle-number").textContent = input("angle").value;
    for (const [kind, { image, shape }] of this.#held) {
      const { context, width, height } = pen(canvas(kind));
      // A frame keeps its shape, unless it has only a few rows.
      const zoom = Math.min(width / shape[1], height / shape[0]);
      const [wide, tall] = kind === "projection" ? [zoom * shape[1], Math.max(zoom * shape[0], 40)] : [width, height];
      context.translate((width - wide) / 2, (height - tall) / 2);
      context.imageSmoothingEnabled = image.height > 16;
      context.drawImage(image, 0, 0, wide, tall);
      if (!this.#slice) continue;
      const { center, tilt, columns } = this.#slice;
      const x = ((center + 0.5 - columns[0]) * wide) / (columns[1] - columns[0]);
      const lean = kind === "sinogram" ? 0 : (Math.tan((tilt * Math.PI) / 180) * shape[0] * wide) / shape[1] / 2;
      context.strokeStyle = "#62b6e8";
      context.stroke(new Path2D(`M${x - lean} 0L${x + lean} ${tall}`));
    }
  }
}
