// The three planes together: their crosshair, and what a drag in one of them does.

import { button, clamp, element, rounded } from "./page.mjs";
import { Plane } from "./plane.mjs";
import { showProfile } from "./profile.mjs";
import { THREE, cropping, turned } from "./space.mjs";

/**
 * @typedef {import("./space.mjs").Box} Box
 * @typedef {keyof typeof ADVICE} Tool
 * @typedef {{ plane: Plane, from: number[], to: number[], box: Box, edges: number[] }} Drag
 */

const ADVICE = {
  point: "Click a plane to look through that place. Scroll to zoom.",
  turn: "Drag around a plane's middle to turn the sample.",
  crop: "Drag a box in a plane, or one of its edges.",
  measure: "Drag a line in a plane.",
};

export class Tools {
  crosshair = /** @type {number[] | null} */ (null);
  /** How often the upright planes have been cleared. */
  clearings = 0;
  #slice = /** @type {import("./server.mjs").Slice | null} */ (null);
  #tool = /** @type {Tool} */ ("point");
  #drag = /** @type {Drag | null} */ (null);
  /** A turn or a box that has been let go of, and that the server has not answered yet. */
  #pending = /** @type {{ plane: Plane | null, turn: number, box: Box } | null} */ (null);
  #line = /** @type {{ plane: Plane, ends: number[][] } | null} */ (null);
  #pointer = /** @type {{ plane: Plane, place: number[] } | null} */ (null);
  #page;

  /**
   * @param {object} page
   * @param {(values: import("./server.mjs").Settings) => void} page.change
   * @param {() => void} page.moved hears of the crosshair
   * @param {(box: Box) => void} page.boxed hears of the box, also while it is dragged
   */
  constructor(page) {
    this.#page = page;
    /** @type {import("./plane.mjs").Hands} */
    const hands = {
      begin: (plane, place, reach) => this.#begin(plane, place, reach),
      move: (plane, place) => this.#move(plane, place),
      end: () => this.#end(),
      key: (plane, by) => this.#key(plane, by),
      hover: (plane, place) => {
        this.#pointer = place && { plane, place };
        this.#tell();
      },
    };
    this.planes = [new Plane("across", [0, 1, 2], hands), new Plane("front", [0, 2, 1], hands), new Plane("side", [1, 2, 0], hands)];
    for (const tool of /** @type {Tool[]} */ (Object.keys(ADVICE))) button(tool).onclick = () => this.choose(tool);
    button("unmeasure").onclick = () => {
      this.#line = null;
      this.choose("point");
    };
    this.choose("point");
  }

  /** @param {Tool} tool */
  choose(tool) {
    [this.#tool, this.#drag] = [tool, null];
    for (const own of Object.keys(ADVICE)) button(own).ariaPressed = String(own === tool);
    element("advice").textContent = ADVICE[tool];
    this.draw();
  }

  /** The plane that has the keys: the one in focus, or under the pointer, or else the slice. */
  get active() {
    return this.planes.find(({ id }) => element(id).contains(document.activeElement)) ?? this.#pointer?.plane ?? this.planes[0];
  }

  /** @param {import("./server.mjs").Slice | null} slice null keeps the last one, since the new one was refused */
  accept(slice) {
    const before = this.#slice?.grid;
    [this.#slice, this.#pending] = [slice ?? this.#slice, null];
    if (slice) {
      const { grid, crop, number } = slice;
      const scaled = this.crosshair?.map((own, axis) => Math.floor(((own + 0.5) * grid.sides[axis]) / (before ?? grid).sides[axis]));
      const place = scaled ?? THREE.map((axis) => (axis === 2 ? number : Math.floor((crop[axis].start + crop[axis].end) / 2)));
      this.crosshair = place.map((own, axis) => clamp(own, 0, grid.sides[axis] - 1));
      // Pictures and a line of another grid would be in the wrong place.
      if (before && JSON.stringify(before) !== JSON.stringify(grid)) {
        this.#line = null;
        this.clearings += 1;
        for (const plane of this.planes.slice(1)) plane.show(null, []);
      }
    }
    this.draw();
  }

  /** @param {number[]} place */
  point(place) {
    const sides = this.#slice?.grid.sides;
    if (!sides) return;
    this.crosshair = place.map((own, axis) => clamp(Math.floor(own), 0, sides[axis] - 1));
    this.draw();
    this.#page.moved();
  }

  /** @param {Box} box */
  crop(box) {
    if (!this.#slice) return;
    this.#pending = { plane: null, turn: 0, box };
    this.#page.change(cropping(box, this.#slice));
    this.draw();
  }

  draw() {
    const [slice, crosshair] = [this.#slice, this.crosshair];
    if (!slice || !crosshair) return;
    const box = this.#box();
    for (const plane of this.planes) {
      const own = this.#tool === "turn" && this.#drag?.plane === plane ? this.#angle(this.#drag) : null;
      const turn = own ?? (this.#pending?.plane === plane ? this.#pending.turn : 0);
      const line = this.#line?.plane === plane ? this.#line.ends : null;
      const notes = plane === this.planes[0] ? slice.is_preview && "a preview from five" : slice.has_other_method && "direct method";
      const caption = [crosshair[plane.axes[2]], turn && `turned by ${((turn * 180) / Math.PI).toFixed(1)}°`, notes];
      plane.mark({ sides: slice.grid.sides, voxel: slice.voxel, crosshair, box, line, turn }, caption.filter((part, index) => part || index === 0).join(" · "));
    }
    element("line").hidden = !this.#line;
    if (this.#line) showProfile(this.#line.plane, this.#line.ends, slice.voxel);
    this.#page.boxed(box);
    this.#tell();
  }

  /** The value under the pointer, or else at the crosshair. */
  #tell() {
    if (!this.#slice || !this.crosshair) return;
    const { plane, place } = this.#pointer ?? { plane: this.planes[0], place: this.crosshair.slice(0, 2) };
    const [x, y, z] = this.#inVolume(plane, place).map(Math.floor);
    const [value, { units }] = [plane.value(place), this.#slice];
    const unit = units === "scaled" ? "" : ` ${units.replace("1/", "per ")}`;
    element("pointer").ariaLive = this.#pointer ? "off" : "polite";
    element("pointer").textContent = Number.isNaN(value) ? "" : `x ${x}, y ${y}, z ${z}: ${rounded(value)}${unit}`;
  }

  /**
   * @param {Plane} plane
   * @param {number[]} place
   */
  #inVolume({ axes }, place) {
    return (this.crosshair ?? []).map((own, axis) => place[axes.indexOf(axis)] ?? own);
  }

  /** @returns {Box} */
  #box() {
    const drag = this.#tool === "crop" ? this.#drag : null;
    const settled = this.#pending?.box ?? this.#slice?.crop.map(({ start, end }) => [start, end]) ?? [];
    if (!drag) return settled;
    const isNew = drag.edges.every((edge) => edge < 0);
    const box = drag.box.map((ends, axis) => {
      const [own, side] = [drag.plane.axes.indexOf(axis), this.#slice?.grid.sides[axis] ?? 1];
      if (own === 2 || (!isNew && drag.edges[own] < 0)) return ends;
      const fixed = isNew ? drag.from[own] : ends[1 - drag.edges[own]];
      return [fixed, drag.to[own]].map((end) => clamp(Math.round(end), 0, side)).sort((a, b) => a - b);
    });
    return box.every(([low, high]) => high > low) ? box : drag.box;
  }

  /** @param {Drag} drag */
  #angle({ plane, from, to }) {
    const [x, y] = plane.axes.map((axis) => (this.#slice?.grid.sides[axis] ?? 0) / 2);
    const turn = Math.atan2(to[1] - y, to[0] - x) - Math.atan2(from[1] - y, from[0] - x);
    return Math.atan2(Math.sin(turn), Math.cos(turn));
  }

  /**
   * @param {Plane} plane
   * @param {number[]} place
   * @param {number} reach within which an edge of the box is held
   */
  #begin(plane, place, reach) {
    if (!this.#slice || (this.#pending?.plane ?? null) !== null) return;
    this.#drag = null;
    const box = this.#box();
    const edges = place.map((own, index) => box[plane.axes[index]].findIndex((end) => Math.abs(end - own) < reach));
    this.#drag = { plane, from: place, to: place, box, edges };
    if (this.#tool === "point") this.#move(plane, place);
  }

  /**
   * @param {Plane} plane
   * @param {number[]} place
   */
  #move(plane, place) {
    if (this.#drag?.plane !== plane) return;
    this.#drag.to = place;
    if (this.#tool === "measure") this.#line = { plane, ends: [this.#drag.from, place] };
    if (this.#tool === "point") this.point(this.#inVolume(plane, place));
    else this.draw();
  }

  #end() {
    const [drag, slice, box] = [this.#drag, this.#slice, this.#box()];
    this.#drag = null;
    if (!drag || !slice || String(drag.from) === String(drag.to)) return this.draw();
    if (this.#tool === "crop") this.crop(box);
    if (this.#tool === "turn") {
      const turn = this.#angle(drag);
      this.#pending = { plane: drag.plane, turn, box: slice.grid.sides.map((side) => [0, side]) };
      // A box counts the turned volume's voxels, so the old one means nothing now.
      this.#page.change({ rotate: turned(slice.grid, drag.plane.axes, turn), roi: null, rows: null });
    }
    this.draw();
  }

  /**
   * Arrows move the crosshair, and Enter begins or ends a drag there.
   * @param {Plane} plane
   * @param {number[] | null} by
   */
  #key(plane, by) {
    const here = () => plane.axes.slice(0, 2).map((axis) => (this.crosshair?.[axis] ?? 0) + (this.#tool === "crop" ? 0 : 0.5));
    this.#pointer = null;
    if (by) {
      this.point(this.#inVolume(plane, here().map((own, axis) => own + by[axis])));
      this.#move(plane, here());
    } else if (this.#drag) this.#end();
    else if (this.#tool !== "point") this.#begin(plane, here(), 0.5);
  }
}
