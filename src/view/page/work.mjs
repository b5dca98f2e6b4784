// Asks the server for one picture at a time, and only for what the newest state needs.

import { Refusal } from "./server.mjs";

/**
 * @typedef {object} Want a picture
 * @property {() => string | null} key all that it depends on, or null if it cannot be had now
 * @property {() => Promise<void>} fetch
 * @property {(text: string) => void} [refused]
 */

/** In milliseconds: the rest after which a change is over, and the time from which work is slow. */
export const [REST, SLOW] = [200, 600];

export class Work {
  /** @type {Map<Want, string>} */
  #done = new Map();
  #running = /** @type {{ want: Want, key: string, began: number } | null} */ (null);
  #isStopped = false;
  #changed = -Infinity;
  #timer = 0;
  #wants;
  #page;

  /**
   * @param {Want[]} wants the first is kept up during a change, and the others follow at rest
   * @param {{ supersede: () => Promise<unknown>, told: () => void }} page
   */
  constructor(wants, page) {
    this.#wants = wants;
    this.#page = page;
  }

  get isChanging() {
    return performance.now() - this.#changed < REST;
  }

  get isBusy() {
    return !this.#isStopped && (this.#running !== null || this.#next() !== undefined);
  }

  /** For how many milliseconds the server has been at work. */
  get waited() {
    return this.#running ? performance.now() - this.#running.began : 0;
  }

  /** @param {boolean} isChange whether more such are likely to follow */
  wake(isChange) {
    this.#isStopped = false;
    if (isChange) this.#changed = performance.now();
    this.#step();
  }

  /** Asks for nothing more until it is woken. */
  stop() {
    this.#isStopped = true;
  }

  /** Asks for everything again. */
  forget() {
    this.#done.clear();
    this.wake(false);
  }

  #next() {
    return this.#wants.find((want) => ![null, this.#done.get(want)].includes(want.key()));
  }

  #step() {
    clearTimeout(this.#timer);
    const [running, next] = [this.#running, this.#next()];
    const isFirst = next === this.#wants[0];
    this.#page.told();
    if (this.#isStopped) return;
    if (running) {
      // Quick work may finish, or a drag would show nothing until it ends.
      const isOutdated = running.want.key() !== running.key;
      if ((isFirst && next !== running.want) || (isOutdated && this.waited > SLOW)) this.#page.supersede().catch(() => null);
    } else if (next && (isFirst || !this.isChanging)) this.#fetch(next);
    if (running || next || this.isChanging) this.#timer = window.setTimeout(() => this.#step(), 60);
  }

  /** @param {Want} want */
  async #fetch(want) {
    const key = want.key() ?? "";
    this.#running = { want, key, began: performance.now() };
    try {
      await want.fetch();
      this.#done.set(want, key);
    } catch (error) {
      const text = error instanceof Refusal ? error.message : null;
      if (text !== "interrupted") this.#done.set(want, key);
      if (text === null) this.#isStopped = true;
      else if (text !== "interrupted" && want.key() === key) want.refused?.(text);
    }
    this.#running = null;
    this.#step();
  }
}
