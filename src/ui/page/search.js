// The toolbar's search. Names match at once. Bodies, errors and logs must be read from the disk, so
// that part shows its progress and can be stopped.

/** @import { Child, Search } from "./types.d.ts" */

import { getSearch, stopSearch } from "./api.js";
import { h, patch } from "./dom.js";
import { percent } from "./format.js";
import { button } from "./parts.js";
import { adjust, choose, parameter } from "./route.js";

/** Nearly every body holds each ASCII character. */
const TOO_SHORT = /^\p{ASCII}?$/u;
/** A word that starts with `-`, unless it is a negative number or a `--flag`. */
const EXCLUDED = /(^|\s)-(?!-|\d+(\s|$))\S*/g;

/** The text to look for in bodies: the search without its excluded words. */
export function bodyText() {
  const text = parameter("q").replace(EXCLUDED, "").trim();
  return TOO_SHORT.test(text) || parameter("in") === "names" ? "" : text;
}

export class SearchBox {
  input = h("input", {
    type: "search",
    placeholder: "Search",
    title:
      "Finds names, and text in bodies, errors and logs. Put - before a word to exclude a name.",
    ariaLabel: "Search the calls",
    spellcheck: false,
    oninput: () => {
      // Only the first letter is a step for the Back button.
      const change = parameter("q") ? adjust : choose;
      change({ q: this.input.value, at: "", stopped: "" });
    },
  });
  element = h("div", { className: "searching line dim", role: "status" });
  /** @type {Search | null} */
  #running = null;
  /** What toolspan is searching for on this page's behalf. */
  #text = "";

  get isBusy() {
    return this.#running?.done === false;
  }

  async update() {
    if (this.input.value !== parameter("q")) this.input.value = parameter("q");
    const text = parameter("stopped") ? "" : bodyText();
    if (text !== this.#text) await this.stop();
    this.#text = text;
    if (text) this.#running = await getSearch(text);
    patch(this.element, this.#state());
  }

  async stop() {
    const text = this.#text;
    this.#text = "";
    this.#running = null;
    if (text) await stopSearch(text);
  }

  /** @returns {Child[]} */
  #state() {
    const everywhere = () => choose({ in: "", stopped: "", at: "" });
    if (parameter("q") && parameter("in") === "names") {
      return ["Searched only names.", button("Search bodies, errors and logs too", everywhere)];
    }
    if (!bodyText()) return [];
    if (!this.#running) {
      return [
        "The search was stopped, so calls may be missing.",
        button("Search again", everywhere),
      ];
    }
    const { done, progress } = this.#running;
    if (done) {
      const narrow = button("Search only names", () => choose({ in: "names", at: "" }));
      return ["Searched names, and the bodies, errors and logs that were kept.", narrow];
    }
    return [
      "Searching bodies, errors and logs",
      h("progress", { value: progress, ariaLabel: "Searched so far" }),
      percent(progress),
      button("Stop", () => adjust({ stopped: "1" })),
    ];
  }
}
