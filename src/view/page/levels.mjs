// The values that are shown as black and as white, and the histogram on which they are chosen.

import { button, canvas, follow, input, make, pen, rounded } from "./page.mjs";

const BINS = 192;

/**
 * Some of a picture's values in order, without the masked ones.
 * @param {Float32Array} values
 */
export function sample(values) {
  const step = Math.floor(values.length / 30_000) | 1;
  const some = Float32Array.from({ length: values.length / step }, (_, index) => values[index * step]);
  return some.filter((value) => value !== 0 && Number.isFinite(value)).sort();
}

/**
 * The ends that leave out only a few extreme values.
 * @param {Float32Array} values
 */
export function contrast(values) {
  const sorted = sample(values);
  const [low, high] = [0.005, 0.998].map((share) => sorted[Math.floor(share * sorted.length)] ?? 0);
  return low < high ? [low, high] : [Math.min(low, 0), Math.max(high, 1e-30)];
}

/**
 * @param {import("./server.mjs").Picture} picture
 * @param {number[]} ends
 */
export function greys({ values, sent: [height, width] }, [low, high]) {
  const image = new ImageData(width, height);
  const [pixels, gain] = [new Uint32Array(image.data.buffer), 255 / (high - low)];
  for (let index = 0; index < pixels.length; index++) {
    const grey = Math.max(0, Math.min(255, (values[index] - low) * gain + 0.5)) | 0;
    pixels[index] = 0xff000000 | (grey * 0x010101);
  }
  const drawn = make("canvas", { width, height });
  drawn.getContext("2d")?.putImageData(image, 0, 0);
  return drawn;
}

export class Levels {
  ends = [0, 1];
  #span = [0, 1];
  #counts = new Float64Array(BINS);
  #values = /** @type {Float32Array} */ (new Float32Array());
  /** Whether the ends follow the picture, as they do until they are set. */
  #follows = true;
  #surface = canvas("histogram");
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
    const fields = [input("black"), input("white")];
    for (const field of fields) field.onchange = () => this.#set(fields.map((own) => own.valueAsNumber));
    button("auto").onclick = () => {
      this.#follows = true;
      this.show(this.#values);
      changed();
    };
    this.#surface.onpointerdown = (event) => this.#drag(event);
    new ResizeObserver(() => this.#draw()).observe(this.#surface);
  }

  /** @param {Float32Array} values */
  show(values) {
    const [low, high] = contrast(values);
    // Greys that stay put make two slices comparable, so they follow only a large change.
    const isFar = [low, high].some((end, side) => Math.abs(end - this.ends[side]) > 0.2 * (high - low));
    if (this.#follows && (isFar || values === this.#values)) this.ends = [low, high];
    const room = (high - low) / 4;
    this.#span = [Math.min(low - room, this.ends[0]), Math.max(high + room, this.ends[1])];
    this.#values = values;
    this.#counts.fill(0);
    for (const value of sample(values)) this.#counts[Math.floor(this.#share(value) * BINS)] += 1;
    this.#draw();
  }

  /** @param {number} value */
  #share(value) {
    return (value - this.#span[0]) / (this.#span[1] - this.#span[0]);
  }

  /** @param {number[]} ends */
  #set(ends) {
    if (ends[0] < ends[1]) [this.ends, this.#follows] = [ends, false];
    this.#draw();
    this.#changed();
  }

  /**
   * Moves the nearer end, or both from the middle half.
   * @param {PointerEvent} down
   */
  #drag(down) {
    const [surface, start] = [this.#surface, this.ends];
    const at = (/** @type {PointerEvent} */ event) =>
      this.#span[0] + (event.offsetX / surface.clientWidth) * (this.#span[1] - this.#span[0]);
    const [first, within] = [at(down), (at(down) - start[0]) / (start[1] - start[0])];
    follow(surface, down, (event) => {
      const moves = [within < 0.75, within > 0.25];
      this.#set(start.map((end, side) => (moves[side] ? end + at(event) - first : end)));
    });
  }

  #draw() {
    const { context, width, height } = pen(this.#surface);
    const [left, right] = this.ends.map((end) => this.#share(end) * width);
    context.fillStyle = "#1d4560";
    context.fillRect(left, 0, right - left, height);
    context.fillStyle = "#9aa5ae";
    const most = Math.sqrt(Math.max(1, ...this.#counts));
    this.#counts.forEach((count, bin) =>
      context.fillRect((bin * width) / BINS, height, width / BINS + 0.5, (-height * Math.sqrt(count)) / most),
    );
    context.fillStyle = "#62b6e8";
    for (const end of [left, right]) context.fillRect(end - 1, 0, 2, height);
    // The arrows move an end by a round number near a hundredth of the span.
    const step = String(Number(`1e${Math.round(Math.log10(this.#span[1] - this.#span[0])) - 2}`));
    ["black", "white"].forEach((id, side) => Object.assign(input(id), { step, value: rounded(this.ends[side]) }));
  }
}
