// The page's state. Screens change it with `updateState` and render from it.
import { encodeParameters } from "./address.js";

const createScreenState = () => ({
  names: null, // {dataset, image} of the open image
  image: null, // the server's latest view of that image
  photographUrl: null, // null while loading; "" if the file has moved
  selection: {}, // {segment: id}, {correction: index} or {region: name}
  tool: null, // the active multi-step edit: see tool_session.js
  isLeaving: false, // whether navigation to another image has started
});

export const state = {
  ...createScreenState(),
  address: {}, // the parameters of the URL fragment
  session: null, // the server's settings

  layers: { vessels: true, trees: false, junctions: false, zones: true, widths: true, regions: false, hidden: false },
  colourView: "colour",
  framing: "photograph", // or "zone B": the initial viewport of each image
  progress: null, // {done, remaining} of the review queue, including pending reviews

  pendingEdits: [], // not yet saved, oldest first
  connectionError: null, // why `pendingEdits` cannot be sent
  failures: [], // {edit, message, isSaved} for each edit that the server answered with an error
  saveOutcome: "", // "saved" or "failed", for the edits since `pendingEdits` was last empty
};

const listeners = new Set();
let screenController = new AbortController();
let requestController = new AbortController();

export function updateState(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

/** Call `listener` after each state update, until the screen closes. */
export const subscribe = (listener) => listeners.add(listener);

/** Call `listener` now, and whenever an element of the array that `getDependencies` returns has changed. */
export function subscribeToChanges(getDependencies, listener) {
  let previous = null;
  const notifyIfChanged = () => {
    const current = getDependencies();
    if (previous && current.every((value, index) => value === previous[index])) return;
    previous = current;
    listener();
  };
  subscribe(notifyIfChanged);
  notifyIfChanged();
}

/** Return a signal that aborts when the current screen closes. */
export const getScreenSignal = () => screenController.signal;

export const addCloseListener = (listener) => getScreenSignal().addEventListener("abort", listener);

/** Abort the screen's previous request, whose response is now obsolete, and return the signal for a new one. */
export function replaceRequest() {
  requestController.abort();
  requestController = new AbortController();
  return AbortSignal.any([requestController.signal, getScreenSignal()]);
}

export function closeScreen() {
  screenController.abort();
  screenController = new AbortController();
  listeners.clear();
  if (state.photographUrl) URL.revokeObjectURL(state.photographUrl);
  Object.assign(state, createScreenState());
}

/** Merge `changes` into the URL fragment without adding a history entry. */
export function updateAddress(changes) {
  updateState({ address: { ...state.address, ...changes } });
  history.replaceState(null, "", `#${encodeParameters(state.address)}`);
}

export const isSameImage = (first, second) =>
  Boolean(first && second) && first.dataset === second.dataset && first.image === second.image;

/** Show `image`, unless it is not the open image or is older than the revision on the screen. */
export function receiveImage(image) {
  if (!isSameImage(image.names, state.names) || image.revision < state.image?.revision) return;
  updateState({ image, selection: image.segments?.[state.selection.segment] ? state.selection : {} });
}
