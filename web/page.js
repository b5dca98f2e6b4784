// The example page: asks the module for a reconstruction, and draws it.

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const button = /** @type {HTMLButtonElement} */ (document.querySelector("button"));
const status = /** @type {HTMLElement} */ (document.querySelector("[role=status]"));

/**
 * Draws values as greys, from zero to the largest.
 * @param {string} id
 * @param {Float32Array} values
 * @param {number} width
 */
function draw(id, values, width) {
  const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById(id));
  const image = new ImageData(width, values.length / width);
  const largest = values.reduce((a, b) => Math.max(a, b));
  values.forEach((value, index) => {
    image.data.fill((255 * value) / largest, 4 * index, 4 * index + 3);
    image.data[4 * index + 3] = 255;
  });
  [canvas.width, canvas.height] = [image.width, image.height];
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

/** @returns {Promise<string>} what to tell the reader */
async function reconstruct() {
  if (!(await navigator.gpu?.requestAdapter())) {
    return "This browser offers no WebGPU adapter. It needs one, and a page from localhost or HTTPS.";
  }
  const backray = await import("./pkg/backray_web.js");
  await backray.default();
  const fields = new FormData(form);
  const width = Number(fields.get("width"));
  const outcome = await backray.reconstruct(width, Number(fields.get("angles")));
  draw("sinogram", outcome.sinogram, width);
  draw("slice", outcome.slice, width);
  return `The slice differs from the phantom by ${(100 * outcome.error).toFixed(1)}%.`;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  [button.disabled, status.textContent] = [true, "Working…"];
  status.textContent = await reconstruct().catch((error) => `It failed: ${error.message}`);
  button.disabled = false;
});
form.requestSubmit();
