// Taking files from the person, and giving files to them.

import { h } from "../lib/dom.js";
import { reporting } from "./toast.js";

/** Resolves to the chosen files: none, if the person cancels. */
export function chooseFiles({ accept, multiple = false } = {}) {
  return new Promise((done) => {
    const finish = () => done([...input.files]);
    const input = h("input", {
      type: "file",
      accept,
      multiple,
      onchange: finish,
      oncancel: finish,
    });
    input.click();
  });
}

/** Lets files be dropped on an element, which has the class `dropping` while they hover. */
export function acceptDrops(element, take) {
  element.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element.classList.add("dropping");
  });
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    element.classList.remove("dropping");
    reporting(take, [...event.dataTransfer.files]);
  });
  return element;
}

/** The browser would otherwise leave the console, to show a file that has missed its place. */
export function refuseStrayDrops() {
  addEventListener("dragover", (event) => {
    const isTaken = event.defaultPrevented || event.target.matches?.("input[type=file]");
    if (isTaken || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.dataTransfer.dropEffect = "none";
  });
}

export function download(href) {
  h("a", { href, download: true }).click();
}
