// The keys that change only the display. They work with or without an active tool.
import { centreViewport, fitViewport, getViewport, panViewport, zoomViewport } from "./canvas.js";
import { findElement } from "./dom.js";
import { scaleVector } from "./geometry.js";
import { getMidpoint, getSelectedSegment } from "./image_model.js";
import { ARROW_DIRECTIONS, mapKeys, RESIZE_STEPS } from "./keys.js";
import { state, updateState } from "./state.js";

const ZONE_B_VIEWPORT_DD = 4.2; // zone B and its tags
const KEY_ZOOM_FACTOR = 1.4;
const PAN_STEP_FRACTION = 0.1; // of the viewport's width
const LAYERS_BY_KEY = { 1: "vessels", 2: "trees", 3: "junctions", 4: "zones", 5: "widths", 6: "regions", h: "hidden" };

export function applyFraming(framing) {
  const { disc, size } = state.image;
  updateState({ framing });
  if (framing === "zone B" && disc.is_found) centreViewport([disc.x, disc.y], ZONE_B_VIEWPORT_DD * disc.diameter);
  else fitViewport(size);
}

function zoomAtSelection(step) {
  const segment = getSelectedSegment();
  zoomViewport(KEY_ZOOM_FACTOR ** step, segment && getMidpoint(segment));
}

function cycleColourView() {
  const { views } = state.session;
  updateState({ colourView: views[(views.indexOf(state.colourView) + 1) % views.length] });
}

export const VIEW_KEYMAP = {
  ...mapKeys(LAYERS_BY_KEY, (name) => () => updateState({ layers: { ...state.layers, [name]: !state.layers[name] } })),
  ...mapKeys(
    ARROW_DIRECTIONS,
    (direction) => () => panViewport(scaleVector(direction, PAN_STEP_FRACTION * getViewport().width)),
  ),
  ...mapKeys(RESIZE_STEPS, (step) => () => zoomAtSelection(step)),
  c: cycleColourView,
  0: () => applyFraming("photograph"),
  9: () => applyFraming("zone B"),
  "/": () => findElement("#reason").focus(),
};
