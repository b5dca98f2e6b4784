// The settings' controls, and which of them apply.

import { element, make } from "./page.mjs";

/**
 * @typedef {import("./server.mjs").Settings} Settings
 * @typedef {import("./server.mjs").Slice} Slice
 * @typedef {object} Kind
 * @property {string} name of its setting
 * @property {string} label
 * @property {Settings[string]} [on] makes it a checkbox, which sets this value
 * @property {number[]} [slider] its least and greatest value, and its step
 * @property {boolean} [isLogarithmic] the slider's numbers are powers of ten
 * @property {string} [hint] what stands in it while it is empty
 * @property {string} [reset] the label of a button that empties it
 * @property {(settings: Settings) => unknown} [needs] without which it has no value
 * @property {(slice: Slice, settings: Settings) => unknown} [suits] without which it is hidden while empty
 * @typedef {Kind & { row: HTMLElement, field: HTMLInputElement | HTMLSelectElement, range: HTMLInputElement | null, button: HTMLButtonElement | null, message: HTMLElement }} Control
 */

/** How far the centre's slider goes to each side, in columns. */
const REACH = 30;

const iterates = (/** @type {Settings} */ { method }) => ["sirt", "cgls", "tv"].includes(String(method));
/** @type {Kind["suits"]} */
const mayBeCone = (slice) => slice.is_cone || slice.is_full_turn;
/** @type {Kind["suits"]} */
const hasPhase = (_, { paganin }) => paganin;

/** @type {Record<string, Kind[]>} */
const GROUPS = {
  "Rotation axis": [
    { name: "center", label: "Centre", slider: [0, 1, 0.05], reset: "Use the centre that was found" },
    { name: "tilt", label: "Tilt (°)", hint: "0, or auto", slider: [-3, 3, 0.01], suits: ({ slices }) => slices[1] - slices[0] > 3 },
    { name: "half_acquisition", label: "Half acquisition", on: true, suits: (slice) => slice.is_full_turn },
  ],
  Beam: [
    { name: "source_to_axis", label: "Source to axis", hint: "such as 30mm", suits: mayBeCone },
    { name: "source_to_detector", label: "Source to detector", hint: "such as 120mm", suits: (slice) => slice.is_cone },
    { name: "pixel_size", label: "Pixel at the axis", hint: "such as 1.3um", suits: (slice, own) => slice.is_cone || own.source_to_axis || own.paganin },
    { name: "direction", label: "Direction", suits: (slice) => slice.is_cone },
  ],
  Corrections: [
    { name: "rings", label: "Remove rings", on: 1 },
    { name: "rings", label: "Ring strength", slider: [0.2, 4, 0.1], needs: (own) => own.rings },
    { name: "ring_size", label: "Widest ring", hint: "pixels", needs: (own) => own.rings },
    { name: "zingers", label: "Remove spots", on: true },
    { name: "zinger_size", label: "Longest spot", hint: "pixels", needs: (own) => own.zingers },
    { name: "zinger_threshold", label: "Spot threshold", hint: "default", needs: (own) => own.zingers },
    { name: "paganin", label: "Retrieve phase", on: 100 },
    { name: "paganin", label: "δ/β", slider: [0, 4, 0.05], isLogarithmic: true, needs: (own) => own.paganin },
    { name: "energy", label: "Energy (keV)", hint: "if not in the file", suits: hasPhase, needs: (own) => own.paganin },
    { name: "distance", label: "Distance", hint: "if not in the file", suits: hasPhase, needs: (own) => own.paganin },
    { name: "beam_hardening", label: "Beam hardening", hint: "none", slider: [0, 1, 0.01] },
  ],
  Method: [
    { name: "method", label: "Method" },
    { name: "filter", label: "Filter", needs: (own) => !iterates(own) },
    { name: "iterations", label: "Iterations", hint: "default", needs: iterates },
    { name: "nonnegative", label: "Nonnegative", on: true, needs: (own) => own.method === "sirt" || own.method === "tv" },
    { name: "tv_weight", label: "TV weight", hint: "1", slider: [-1, 1, 0.05], isLogarithmic: true, needs: (own) => own.method === "tv" },
  ],
  Volume: [
    { name: "bin", label: "Binning", hint: "1" },
    { name: "roi", label: "Region", hint: "X0:X1,Y0:Y1", reset: "Show the whole slice" },
    { name: "dtype", label: "Stored as" },
  ],
};
const KINDS = Object.values(GROUPS).flat();

/**
 * A message of the server's, with its settings as the page labels them, or else as flags.
 * @param {string} text
 */
export function spell(text) {
  const spelt = text.replace(/`(\w+)(?:=([^`]*))?`/g, (_, name, value) => {
    const label = name === "overwrite" ? "Replace what is there" : KINDS.findLast((kind) => kind.name === name)?.label;
    const said = value && value !== "true" ? ` ${value}` : "";
    return label ? `“${label}”${said}` : `--${name.replaceAll("_", "-")}${said}`;
  });
  return spelt.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
}

/**
 * The settings without those whose controls do not apply.
 * @param {Settings} settings
 * @returns {Settings}
 */
export function applying(settings) {
  const idle = KINDS.filter(({ needs }) => needs && !needs(settings));
  return { ...settings, ...Object.fromEntries(idle.map(({ name }) => [name, null])) };
}

export class Controls {
  /** @type {Control[]} */
  #all = [];

  /**
   * @param {import("./server.mjs").Start["controls"]} declared
   * @param {(name: string, value: Settings[string]) => void} change
   */
  constructor(declared, change) {
    const build = (/** @type {Kind} */ kind) => {
      const { name, label, on, slider, hint = "", reset } = kind;
      const [{ help, choices }, id] = [declared[name], `control-${this.#all.length}`];
      const field = choices
        ? make("select", { id }, ...choices.map((choice) => make("option", {}, choice)))
        : make("input", { id, type: on ? "checkbox" : "text", placeholder: hint, spellcheck: false, autocomplete: "off" });
      field.onchange = () => change(name, on ? ("checked" in field && field.checked ? on : null) : field.value.trim() || null);
      const [min, max, step] = (slider ?? []).map(String);
      const range = slider ? make("input", { type: "range", min, max, step, ariaLabel: `Slider for ${label}` }) : null;
      range?.addEventListener("input", ({ target }) => {
        const at = /** @type {HTMLInputElement} */ (target).valueAsNumber;
        change(name, kind.isLogarithmic ? Number((10 ** at).toPrecision(2)) : at || (name === "center" ? 0 : null));
      });
      const button = reset ? make("button", { type: "button", onclick: () => change(name, null) }, reset) : null;
      const message = make("p", { id: `${id}-message`, role: "alert", hidden: true });
      field.setAttribute("aria-describedby", message.id);
      const parts = [make("label", { htmlFor: id, title: help }, label), field, range, button, message];
      const row = make("div", { className: "control" }, ...parts.filter((part) => part !== null));
      this.#all.push({ ...kind, row, field, range, button, message });
      return row;
    };
    const groups = Object.entries(GROUPS).map(([title, kinds]) => make("fieldset", {}, make("legend", {}, title), ...kinds.map(build)));
    element("controls").replaceChildren(...groups);
    element("controls").onsubmit = (event) => event.preventDefault();
  }

  /**
   * @param {Settings} settings
   * @param {Slice | null} slice the last good one
   */
  show(settings, slice) {
    for (const control of this.#all) {
      const { name, row, field, range, button, on, needs, suits } = control;
      const given = settings[name];
      const value = given ?? (name === "center" ? slice?.center : null) ?? "";
      const isSet = given !== null && given !== "auto";
      row.hidden = (needs && !needs(settings)) || (suits && !isSet && !(slice && suits(slice, settings))) || false;
      if (on && "checked" in field) field.checked = Boolean(value);
      // What is being typed must outlast a slice that arrives meanwhile.
      else if (field.dataset.shown !== String(value) || field !== document.activeElement) field.value = field.dataset.shown = String(value);
      if (button) button.hidden = given === null || (name === "center" && slice?.found === null);
      if (!range) continue;
      const at = Number.parseFloat(String(value));
      if (name === "center" && Number.isFinite(at) && !(at >= Number(range.min) && at <= Number(range.max) && Number(range.max) > 1)) {
        [range.min, range.max] = [-REACH, REACH].map((side) => String(Math.round(at) + side));
      }
      range.value = String((control.isLogarithmic ? Math.log10(at) : at) || 0);
    }
    for (const group of element("controls").querySelectorAll("fieldset")) group.hidden = !group.querySelector(".control:not([hidden])");
  }

  /**
   * Puts a message beside the control that it names, or else beside the one that was last changed.
   * @param {string | null} text null clears it
   * @param {string | null} last
   * @returns {boolean} whether it had a place
   */
  complain(text, last) {
    const named = [...(text ?? "").matchAll(/`(\w+)/g)].map(([, name]) => name);
    const lacking = text?.match(/needs `(\w+)`/)?.[1];
    const places = [lacking, ...named, last].map((name) => this.#all.findLast((own) => own.name === name && !own.row.hidden));
    const place = text === null ? undefined : places.find(Boolean);
    for (const control of this.#all) {
      control.field.ariaInvalid = String(control === place);
      Object.assign(control.message, { hidden: control !== place, textContent: control === place ? spell(text ?? "") : "" });
    }
    return place !== undefined;
  }
}
