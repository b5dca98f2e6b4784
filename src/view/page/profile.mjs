// The length of a line, and the values along it.

import { canvas, element, length, pen, rounded } from "./page.mjs";

/**
 * @param {import("./plane.mjs").Plane} plane
 * @param {number[][]} line
 * @param {number | null} voxel
 */
export function showProfile(plane, [from, to], voxel) {
  const span = Math.hypot(to[0] - from[0], to[1] - from[1]);
  const count = Math.ceil(Math.min(span, 4096)) + 1;
  const at = (/** @type {number} */ step) => from.map((start, axis) => start + ((to[axis] - start) * step) / Math.max(1, count - 1));
  const values = Array.from({ length: count }, (_, step) => plane.value(at(step)));
  const known = values.filter(Number.isFinite);
  const [low, high] = known.length > 0 ? [Math.min(...known), Math.max(...known)] : [0, 0];
  element("length").textContent = length(span, span > 0 ? voxel : null);
  canvas("profile").ariaLabel = `The values along the line, from ${rounded(low)} to ${rounded(high)}`;

  const { context, width, height } = pen(canvas("profile"));
  const [top, bottom] = [22, height - 22];
  Object.assign(context, { strokeStyle: "#343b42", fillStyle: "#9aa5ae", font: "12px system-ui, sans-serif" });
  context.stroke(new Path2D(`M0 ${top}H${width}M0 ${bottom}H${width}`));
  context.fillText(rounded(high), 6, top - 6);
  context.fillText(rounded(low), 6, bottom + 15);
  values.forEach((value, step) => context.lineTo(4 + ((width - 8) * step) / (count - 1), bottom + ((top - bottom) * (value - low)) / (high - low || 1)));
  Object.assign(context, { strokeStyle: "#62b6e8", lineWidth: 1.5 }).stroke();
}
