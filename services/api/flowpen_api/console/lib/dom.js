// Makes elements. A string is always text, never markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "selected"]);
const ADDRESSES = new Set(["href", "src"]);
const SAFE_ADDRESS = /^(#|\/(?![/\\])|https?:\/\/|mailto:|blob:|data:(image|audio)\/)/i;

/** `h("a.button.primary", { href, onclick }, "Open")`. The attributes can be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return furnish(document.createElement(tag || "div"), classes, rest);
}

/** As `h`, for the elements of a drawing. */
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return furnish(document.createElementNS(SVG, tag), classes, rest);
}

/** Replaces an element's children. Lists are flattened; null, undefined and false are left out. */
export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false);
  const fragment = document.createDocumentFragment();
  for (const child of shown) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

let lastId = 0;

export function uniqueId() {
  return `id-${++lastId}`;
}

/** Loads a page's own style sheet, once: `await useStyles(import.meta.resolve("./page.css"))`. */
export function useStyles(address) {
  const href = new URL(address).pathname;
  if (document.querySelector(`link[href="${href}"]`)) return Promise.resolve();
  return new Promise((done) => {
    document.head.append(h("link", { rel: "stylesheet", href, onload: done, onerror: done }));
  });
}

function furnish(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  fill(element, rest);
  for (const [name, value] of Object.entries(attributes)) setAttribute(element, name, value);
  return element;
}

function setAttribute(element, name, value) {
  if (value == null) return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  else if (name === "class") element.classList.add(...(value || "").split(" ").filter(Boolean));
  else if (name === "style") {
    for (const [property, setting] of Object.entries(value)) {
      element.style.setProperty(property, setting);
    }
  } else if (PROPERTIES.has(name)) element[name] = value;
  else if (ADDRESSES.has(name) && !SAFE_ADDRESS.test(value)) return;
  else if (name.startsWith("aria-")) element.setAttribute(name, value);
  else if (value !== false) element.setAttribute(name, value === true ? "" : value);
}
