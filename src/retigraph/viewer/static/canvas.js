// The SVG canvas, whose user units are the photograph's pixels: viewport, pointer input and basic shapes.
import { createSvg, findElement } from "./dom.js";
import { subtractVectors } from "./geometry.js";

const MIN_DRAG_DISTANCE_PX = 4; // on the screen; a shorter movement is a click
const WHEEL_ZOOM_FACTOR = 1.2;
const MAX_VISIBLE_OFFSET = 0.45; // from the viewport's centre, as a fraction of its size

const getCanvas = () => findElement("#canvas");
export const getViewport = () => getCanvas().viewBox.baseVal;

function getPointerPosition({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(getCanvas().getScreenCTM().inverse());
  return [x, y];
}

/** Set --px, the photograph pixels per screen pixel, by which the style sheet scales markers. */
function updateMarkerScale() {
  const canvas = getCanvas();
  if (!canvas) return;
  const { width, height } = getViewport();
  canvas.style.setProperty("--px", Math.max(width / canvas.clientWidth, height / canvas.clientHeight));
}
addEventListener("resize", updateMarkerScale);

/** Return a group at a point, whose `shapes` are in screen pixels at any zoom. */
export const createMarker = ([x, y], attributes, ...shapes) =>
  createSvg("g", { transform: `translate(${x} ${y})`, ...attributes }, createSvg("g", { class: "marker" }, ...shapes));

export const createPolyline = (points, attributes = {}) =>
  createSvg("polyline", { points: points.join(" "), ...attributes });

export const createCircleMarker = (point, radius, attributes = {}) =>
  createMarker(point, attributes, createSvg("circle", { r: radius }));

export const createCrosshair = (point) =>
  createMarker(point, {}, createSvg("path", { d: "M-12 0h8m8 0h8M0-12v8m0 8v8" }));

function setViewport(x, y, width, height) {
  getCanvas().setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
  updateMarkerScale();
}

export const fitViewport = ([width, height]) => setViewport(-0.5, -0.5, width, height);
export const centreViewport = ([x, y], size) => setViewport(x - size / 2, y - size / 2, size, size);

function getViewportCentre() {
  const { x, y, width, height } = getViewport();
  return [x + width / 2, y + height / 2];
}

export function zoomViewport(factor, [fixedX, fixedY] = getViewportCentre()) {
  const { x, y, width, height } = getViewport();
  setViewport(fixedX + (x - fixedX) / factor, fixedY + (y - fixedY) / factor, width / factor, height / factor);
}

export function panViewport([offsetX, offsetY]) {
  const { x, y, width, height } = getViewport();
  setViewport(x + offsetX, y + offsetY, width, height);
}

/** Centre the viewport on `point` if that is outside it or near its edge. */
export function revealPoint(point) {
  const { width, height } = getViewport();
  const [offsetX, offsetY] = subtractVectors(point, getViewportCentre());
  if (Math.max(Math.abs(offsetX) / width, Math.abs(offsetY) / height) > MAX_VISIBLE_OFFSET) {
    panViewport([offsetX, offsetY]);
  }
}

function trackPointer(downEvent, { onDrag, onDrop, onClick }) {
  let isDragging = false;
  document.onpointermove = ({ clientX, clientY }) => {
    isDragging ||= Math.hypot(clientX - downEvent.clientX, clientY - downEvent.clientY) > MIN_DRAG_DISTANCE_PX;
    if (isDragging && getCanvas()) onDrag(getPointerPosition({ clientX, clientY }));
  };
  document.onpointerup = () => {
    document.onpointermove = null;
    document.onpointerup = null;
    if (isDragging) onDrop?.();
    else onClick();
  };
}

/**
 * Zoom with the wheel, pan by dragging, and call `onClick(point, element)` for a click.
 * If `startDrag(point, element)` returns {onDrag, onDrop}, those handle the drag instead.
 */
export function enablePointerInput(onClick, startDrag = () => null) {
  getCanvas().onwheel = (event) => {
    event.preventDefault();
    zoomViewport(WHEEL_ZOOM_FACTOR ** -Math.sign(event.deltaY), getPointerPosition(event));
  };
  getCanvas().onpointerdown = (event) => {
    if (event.button !== 0) return;
    const start = getPointerPosition(event);
    const dragHandlers = startDrag(start, event.target) ?? {
      onDrag: (point) => panViewport(subtractVectors(start, point)),
    };
    trackPointer(event, { ...dragHandlers, onClick: () => onClick(start, event.target) });
  };
}

export function showPhotograph(selector, url, [width, height]) {
  const element = findElement(selector);
  if (!url || element.getAttribute("href") === url) return;
  for (const [name, value] of Object.entries({ width, height, href: url })) element.setAttribute(name, value);
}
