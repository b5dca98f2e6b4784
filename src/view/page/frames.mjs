// What stands beside the slice: a projection, the sinogram, a flat, and what is known of the scan.

import { contrast, greys } from "./levels.mjs";
import { canvas, element, input, make, pen } from "./page.mjs";
import { newestOnly, picture } from "./server.mjs";

const SIDE = 512;

export class Frames {
  #slice = /** @type {import("./server.mjs").Slice | null} */ (null);
  /** @type {Map<string, { key: string, image: HTMLCanvasElement, rows: number }>} */
  #held = new Map();
  #settings = "";
  #fetch = newestOnly(async () => {
    if (!this.#slice) return;
    const { number, info, bin, fingerprint } = this.#slice;
    const wanted = /** @type {const} */ ([
      ["sinogram", number, this.#settings],
      ["projection", input("angle").valueAsNumber, `${bin}${info}`],
      ["flat", 0, info],
    ]);
    for (const [kind, index, state] of wanted) {
      const key = `${fingerprint} ${index} ${state}`;
      if (this.#held.get(kind)?.key === key) continue;
      const found = await picture(kind, { index, side: SIDE }).catch(() => null);
      if (found) this.#held.set(kind, { key, image: greys(found, contrast(found.values)), rows: found.shape[0] });
    }
    element("flats").hidden = !this.#held.has("flat");
    this.#draw();
  });

  constructor() {
    input("angle").oninput = this.#fetch;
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
    input("angle").max = String(slice.angles - 1);
    this.#slice = slice;
    this.#draw();
  }

  /**
   * Fetches the pictures that these settings have changed.
   * @param {import("./server.mjs").Settings} settings
   */
  refresh(settings) {
    this.#settings = JSON.stringify({ ...settings, center: null });
    return this.#fetch();
  }

  #draw() {
    if (!this.#slice) return;
    const { center, tilt, columns, bin, number } = this.#slice;
    element("angle-number").textContent = input("angle").value;
    for (const [kind, { image, rows }] of this.#held) {
      const { context, width, height } = pen(canvas(kind));
      context.imageSmoothingEnabled = image.height > 16;
      context.drawImage(image, 0, 0, width, height);
      const scale = width / (columns[1] - columns[0]);
      const x = (center + 0.5 - columns[0]) * scale;
      const tall = { projection: rows * bin, flat: rows }[kind] ?? 0;
      const lean = (Math.tan((tilt * Math.PI) / 180) * tall * scale) / 2;
      context.moveTo(x - lean, 0);
      context.lineTo(x + lean, height);
      Object.assign(context, { strokeStyle: "#62b6e8", fillStyle: "#e8bd62" }).stroke();
      if (kind === "projection") context.fillRect(0, ((number + 0.5) / rows) * height - 0.5, width, 1);
    }
  }
}
