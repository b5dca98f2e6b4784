// The settings' controls. All that is known of them is what the server declares.

import { element, make } from "./page.mjs";

/**
 * @typedef {import("./server.mjs").Settings} Settings
 * @typedef {import("./server.mjs").Declared} Declared
 * @typedef {object} Parts
 * @property {HTMLElement} row
 * @property {HTMLInputElement | null} box
 * @property {HTMLInputElement | HTMLSelectElement | null} field
 * @property {HTMLInputElement | null} range
 * @property {HTMLElement} found
 * @property {HTMLButtonElement} restore
 * @property {HTMLElement} message
 * @typedef {Declared & Parts} Control
 */

/** How far the centre's slider goes to each side of where it was let go, in columns. */
const REACH = 30;

/** @type {Map<string, string>} */
const labels = new Map([["overwrite", "Replace what is there"]]);

/**
 * A message of the server's, with its settings as the page labels them, or else as flags.
 * @param {string} text
 */
export function spell(text) {
  const spelt = text.replace(/`(\w+)(?:=([^`]*))?`/g, (_, name, value) => {
    const said = value && value !== "true" ? ` ${value}` : "";
    return labels.has(name) ? `“${labels.get(name)}”${said}` : `--${name.replaceAll("_", "-")}${said}`;
  });
  return spelt.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
}

export class Controls {
  /** @type {Control[]} */
  #all;
  /** What each box had before it was unticked, and what the data last showed of each setting. */
  #kept = /** @type {Settings} */ ({});
  #found = /** @type {Record<string, string>} */ ({});

  /**
   * @param {Declared[]} declared
   * @param {(values: Settings) => void} change
   */
  constructor(declared, change) {
    this.#all = declared.map((own) => this.#build(own, (value) => change({ [own.name]: value })));
    const rows = (/** @type {(control: Control) => unknown} */ test) => this.#all.filter(test).map(({ row }) => row);
    const folded = [...new Set(declared.map(({ group }) => group))].map((group) =>
      make("details", {}, make("summary", {}, group), ...rows((own) => own.group === group && !own.is_common)),
    );
    // Turning and cropping stand together.
    const common = ["Geometry", "Input"].flatMap((group) => rows((own) => own.is_common && own.group === group));
    element("controls").replaceChildren(...new Set([...common, ...rows((own) => own.is_common)]), ...folded);
    element("controls").onsubmit = (event) => event.preventDefault();
  }

  /**
   * @param {Declared} declared
   * @param {(value: Settings[string]) => void} set
   * @returns {Control}
   */
  #build(declared, set) {
    const { name, label, help, ticked, choices, usual, hint = "", slider } = declared;
    const id = `control-${name}`;
    labels.set(name, label);
    const box = ticked ? make("input", { type: "checkbox", onchange: () => set(box?.checked ? (this.#kept[name] ?? ticked) : null) }) : null;
    const options = choices && [...(usual === null ? [""] : []), ...choices].map((value) => make("option", { value }, value || "as found"));
    const text = ticked === true ? null : make("input", { type: "text", placeholder: box ? "" : hint, spellcheck: false, autocomplete: "off" });
    const field = options ? make("select", {}, ...options) : text;
    if (field) Object.assign(field, { id, ariaLabel: box ? `Value for ${label}` : label, onchange: () => set(field.value.trim() || null) });

    const [low, high, step] = slider ?? [0, 1, 0.05];
    const [min, max] = [low, high].map((end) => String(step ? end : Math.log10(end)));
    const range = slider || name === "center" ? make("input", { type: "range", min, max, step: String(step ?? 0.05), ariaLabel: `Slider for ${label}` }) : null;
    range?.addEventListener("input", () => set(step ? range.valueAsNumber : Number((10 ** range.valueAsNumber).toPrecision(2))));
    if (name === "center") range?.addEventListener("change", () => this.#centre(range, range.valueAsNumber));

    const restore = make("button", { type: "button", ariaLabel: `Restore ${label}`, onclick: () => set(ticked === "auto" ? ticked : null) }, "Restore");
    const found = make("p", { className: "hint" }, make("span", {}), restore);
    const message = make("p", { id: `${id}-message`, role: "alert", hidden: true });
    (field ?? box)?.setAttribute("aria-describedby", message.id);
    const caption = box ? make("label", { title: help }, box, label) : make("label", { htmlFor: id, title: help }, label);
    const row = make("div", { className: "control" }, ...[caption, field, range, found, message].filter((part) => part !== null));
    return { ...declared, row, box, field, range, found, restore, message };
  }

  /**
   * @param {HTMLInputElement} range
   * @param {number} at
   */
  #centre(range, at) {
    [range.min, range.max, range.value] = [Math.round(at) - REACH, Math.round(at) + REACH, at].map(String);
  }

  /**
   * Whether a control has a use beside these settings.
   * @param {Declared} declared
   * @param {Settings} settings
   */
  #applies({ only }, settings) {
    const [name, wanted] = only?.split("=") ?? [];
    const value = settings[name] ?? this.#all.find((own) => own.name === name)?.usual;
    return !only || (wanted ? wanted.split("|").includes(String(value)) : Boolean(value));
  }

  /**
   * @param {Settings} settings
   * @param {import("./server.mjs").Slice | null} slice the last good one
   */
  show(settings, slice) {
    // What a setting has overruled is not found again, but can still be restored.
    for (const { name } of this.#all) {
      const now = slice?.found[name];
      if (now) this.#found[name] = now;
      else if (slice && settings[name] === null) delete this.#found[name];
    }
    for (const control of this.#all) {
      const { name, row, box, field, range, found, restore, ticked, usual, slider } = control;
      const [given, applies] = [settings[name], this.#applies(control, settings)];
      if (box && given !== null) this.#kept[name] = given;
      const value = String(given ?? (box ? this.#kept[name] : name === "center" ? slice?.center : usual) ?? "").replace(/^true$/, String(ticked));
      row.classList.toggle("idle", !applies);
      if (box) Object.assign(box, { checked: given !== null, disabled: !applies });
      for (const part of [field, range]) if (part) part.disabled = !applies || (box !== null && given === null);
      // What is being typed must outlast a slice that arrives meanwhile.
      if (field && (field.dataset.shown !== value || field !== document.activeElement)) field.value = field.dataset.shown = value;

      const words = this.#found[name];
      found.firstChild?.replaceWith(make("span", {}, words ? `Found: ${words}` : ""));
      restore.hidden = !words || (ticked === "auto" ? given === null || given === ticked : given === null || box !== null);
      // A common control keeps its line, so that nothing moves from under the pointer.
      found.hidden = !words && !(control.is_common && ticked === "auto") && name !== "center";
      if (!range) continue;
      const at = Number.parseFloat(value === "auto" || value === "" ? (words ?? "") : value);
      if (name === "center" && Number.isFinite(at) && !(at >= Number(range.min) && at <= Number(range.max) && Number(range.max) > 1)) this.#centre(range, at);
      range.value = String((slider?.length === 2 ? Math.log10(at) : at) || 0);
    }
  }

  /**
   * Puts a message beside the control that it names, or else beside the one that was last changed,
   * and unfolds all that it names.
   * @param {string | null} text null clears it
   * @param {string | null} last
   * @returns {boolean} whether it had a place
   */
  complain(text, last) {
    const named = [...(text ?? "").matchAll(/`(\w+)/g)].map(([, name]) => name);
    const lacking = text?.match(/(?:needs|give) `(\w+)/)?.[1];
    const places = [lacking, ...named].flatMap((name) => this.#all.filter((own) => own.name === name));
    const place = text === null ? undefined : (places[0] ?? this.#all.find((own) => own.name === last));
    const isNew = place && place.message.textContent !== spell(text ?? "");
    for (const control of this.#all) {
      (control.field ?? control.row).ariaInvalid = String(control === place);
      Object.assign(control.message, { hidden: control !== place, textContent: control === place ? spell(text ?? "") : "" });
      if (places.includes(control)) control.row.closest("details")?.setAttribute("open", "");
    }
    // One who is typing keeps their place.
    if (isNew && !document.activeElement?.matches("input[type=text]")) place.row.scrollIntoView({ block: "nearest" });
    return place !== undefined;
  }
}
