// The ways out: the whole job, its command, its settings, and the slice as a file.

import { spell } from "./controls.mjs";
import { button, dialog, element, input, make, showProgress } from "./page.mjs";
import { Refusal, newestOnly, post } from "./server.mjs";

/**
 * @typedef {object} Shown the slice on the page
 * @property {import("./server.mjs").Settings} settings
 * @property {number} number
 * @property {() => HTMLCanvasElement} image
 * @typedef {object} Page
 * @property {() => Shown | null} shown
 * @property {() => { settings: import("./server.mjs").Settings, isShown: boolean }} wanted what the controls say
 * @property {() => void} started hears of each job
 */

/**
 * @param {string} name
 * @param {Blob | null} blob
 */
function save(name, blob) {
  if (!blob) return;
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {string} text
 * @param {boolean} isError
 */
function say(text, isError) {
  Object.assign(element("job"), { textContent: text, className: isError ? "error" : "" });
}

export class Export {
  #told = "";

  /**
   * @param {import("./server.mjs").Start} start
   * @param {Page} page
   */
  constructor(start, { shown, wanted, started }) {
    const [output, overwrite, box] = [input("output"), input("overwrite"), dialog("exit")];
    [output.value, overwrite.checked] = [start.output, start.overwrite];
    const job = () => ({ settings: wanted().settings, output: output.value.trim(), overwrite: overwrite.checked });
    // The last answer is kept, so that the settings can be saved when the server has gone.
    let toml = "";
    const name = (/** @type {string} */ end) => `slice_${String(shown()?.number).padStart(5, "0")}.${end}`;
    const telling = (/** @type {() => Promise<unknown>} */ work) => async () => {
      await work().catch((error) => say(spell(error.message), true));
    };
    /** Writes out the command that the job would be. */
    this.describe = newestOnly(async () => {
      element("unseen").hidden = wanted().isShown;
      try {
        const texts = await (await post("export", job())).json();
        [element("command").textContent, toml] = [texts.command, texts.toml];
      } catch (error) {
        if (error instanceof Refusal) [element("command").textContent, toml] = [spell(error.message), ""];
      }
      button("toml").disabled = button("copy").disabled = toml === "" && !element("command").textContent?.startsWith("backray ");
    });

    output.oninput = overwrite.onchange = this.describe;
    button("leave").onclick = () => {
      box.showModal();
      this.describe();
    };
    output.onkeydown = (event) => {
      if (event.key === "Enter") button("run").click();
    };
    button("close").onclick = () => box.close();
    button("copy").onclick = telling(() => navigator.clipboard.writeText(element("command").textContent ?? ""));
    button("toml").onclick = telling(async () => save("backray.toml", new Blob([toml])));
    button("png").onclick = () => shown()?.image().toBlob((blob) => save(name("png"), blob));
    button("tiff").onclick = telling(async () => {
      const reply = await post("tiff", { settings: shown()?.settings, index: shown()?.number });
      save(name("tif"), await reply.blob());
    });
    button("run").onclick = telling(async () => {
      const { job: task } = await (await post("run", job())).json();
      this.#told = "";
      started();
      this.show(task, false);
    });
    button("cancel").onclick = telling(() => post("cancel"));
  }

  /**
   * @param {import("./server.mjs").Task | null} task null if the server has gone
   * @param {boolean} hasEnded whether a job has, just now
   */
  show(task, hasEnded) {
    if (!task && !hasEnded) return;
    const error = "the server stopped before the job was done; the command with `resume` goes on with it";
    const job = task ?? { is_running: false, task: "", done: 0, total: 0, result: null, error, warnings: [] };
    showProgress("job-progress", job);
    [button("run").disabled, button("cancel").hidden] = [job.is_running, !job.is_running];
    const warnings = job.warnings.map((text) => `Warning: ${spell(text)}`);
    const text = job.is_running ? `${spell(job.task || "starting")}…` : [job.result ?? spell(job.error ?? ""), ...warnings].join("\n");
    // A refusal stays until the job has something new to say.
    if (text !== this.#told) say((this.#told = text), job.error !== null);
    if (hasEnded) Object.assign(element("ended"), { hidden: false, textContent: text, className: job.error === null ? "" : "error" });
  }
}
