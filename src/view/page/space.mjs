// Where a volume's voxels lie. A place counts columns, rows and slices from the volume's corner.

/**
 * @typedef {{ sides: number[], axes: number[][], origin: number[], step: number }} Grid
 * @typedef {number[][]} Box the least and the greatest column, row and slice
 */

export const THREE = [0, 1, 2];

export const dot = (/** @type {number[]} */ a, /** @type {number[]} */ b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/**
 * A place of one grid in another's terms.
 * @param {number[]} place
 * @param {Grid} from
 * @param {Grid} to
 */
export function moved(place, from, to) {
  const offset = place.map((own, axis) => (own - from.sides[axis] / 2) * from.step);
  const point = THREE.map((k) => from.origin[k] - to.origin[k] + dot(offset, from.axes.map((axis) => axis[k])));
  return to.axes.map((axis, k) => dot(axis, point) / to.step + to.sides[k] / 2);
}

/**
 * The setting `rotate` after the sample has been turned in a plane, clockwise as that is shown.
 * @param {Grid} grid
 * @param {number[]} plane its axes to the right and down
 * @param {number} angle in radians
 */
export function turned(grid, [right, down], angle) {
  const [axes, sin, cos] = [[...grid.axes], Math.sin(angle), Math.cos(angle)];
  axes[right] = THREE.map((k) => cos * grid.axes[right][k] - sin * grid.axes[down][k]);
  axes[down] = THREE.map((k) => sin * grid.axes[right][k] + cos * grid.axes[down][k]);
  // Rows run down a slice, and y up it.
  const [x, y, z] = [axes[0], axes[1].map((part) => -part), axes[2]];
  const turns = Math.abs(y[2]) > 0.99999
    ? [Math.atan2(-x[1], x[0]), (-Math.sign(y[2]) * Math.PI) / 2, 0]
    : [Math.atan2(y[0], y[1]), -Math.asin(y[2]), Math.atan2(x[2], z[2])];
  const degrees = turns.map((turn) => Math.round((turn * 1800) / Math.PI) / 10 + 0);
  return degrees.some(Boolean) ? degrees.join(",") : null;
}

/**
 * The settings `roi` and `rows` that keep a box.
 * @param {Box} box
 * @param {import("./server.mjs").Slice} slice
 */
export function cropping(box, { grid, counts }) {
  const [x, y, z] = box.map((ends, axis) => ends.map((end) => end * counts[axis]).join(":"));
  const isWhole = box.map(([low, high], axis) => low === 0 && high === grid.sides[axis]);
  return { roi: isWhole[0] && isWhole[1] ? null : `${x},${y}`, rows: isWhole[2] ? null : z };
}
