// DOM helpers. Text from the store is always inserted as text nodes, never as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export const findElement = (selector) => document.querySelector(selector);
export const findElements = (selector) => [...document.querySelectorAll(selector)];

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export const createHtml = (tag, attributes = {}, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

export const createSvg = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);

export const createMutedText = (text) => createHtml("span", { class: "muted" }, text);

export const createRow = (cells, attributes = {}) =>
  createHtml("tr", attributes, ...cells.map((cell) => createHtml("td", {}, cell)));

export function createTable(headings, rows) {
  const headingRow = createHtml("tr", {}, ...headings.map((heading) => createHtml("th", {}, heading)));
  return createHtml("table", {}, createHtml("thead", {}, headingRow), createHtml("tbody", {}, ...rows));
}

/** Return the `dt` and `dd` elements of one entry of a definition list. */
export const createDefinition = (term, definition, title = "") => [
  createHtml("dt", { title }, term),
  createHtml("dd", {}, definition),
];

/** Join the truthy `names` into a `class` attribute. */
export const joinClasses = (...names) => names.filter(Boolean).join(" ");

export function setText(selector, text) {
  findElement(selector).textContent = text;
}

export const showMessage = (text) => setText("#message", text);

export function showTemplate(selector) {
  findElement("main").replaceChildren(findElement(selector).content.cloneNode(true));
}

export const getGraderName = () => findElement("#grader").value.trim();
