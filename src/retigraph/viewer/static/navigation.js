// Moving through the list or review queue from which an image was opened, and claiming the queue's images.
import { buildLink, decodeParameters } from "./address.js";
import { fetchPhotograph, sendGet, sendPost } from "./api.js";
import { getGraderName, showMessage } from "./dom.js";
import { addCloseListener, getScreenSignal, isSameImage, state, updateState } from "./state.js";

const DEFAULT_LIST = "screen=review";

let sequence = { list: null, images: [] }; // the list's images that are known so far, in order
let nextImagePromise = null; // resolves to {names, colourView, photographUrl}, or to null at the end of the list
let prefetchedImage = null; // that value, while the screen changes

const getListQuery = () => state.address.from ?? DEFAULT_LIST;
export const getListAddress = () => decodeParameters(getListQuery());
export const isListReviewQueue = () => getListAddress().screen === "review";
const getSequenceIndex = () => sequence.images.findIndex((names) => isSameImage(names, state.names));

export function resetSequence() {
  sequence = { list: null, images: [] };
}

/** Append the first page that has unknown images, and return whether there was one. A queue's pages shift. */
async function extendSequence(signal) {
  const address = getListAddress();
  const isUnknown = (names) => !sequence.images.some((other) => isSameImage(names, other));
  let skip = Number(address.skip) || 0;
  while (true) {
    const page = await sendGet("images", { ...address, skip }, { signal });
    const added = page.rows.map(({ dataset, image }) => ({ dataset, image })).filter(isUnknown);
    sequence.images.push(...added);
    if (added.length || !page.has_more) return added.length > 0;
    skip += page.page_size;
  }
}

/** Take or renew this grader's claim. Returns "claimed", "taken" (by another grader) or "done". */
export async function claimImage({ dataset, image }, signal) {
  const response = await sendPost("claim", { dataset, image, grader: getGraderName() }, { signal });
  return response.status;
}

const isAvailable = async (names, signal) => !isListReviewQueue() || (await claimImage(names, signal)) === "claimed";

async function findNextImage(signal) {
  if (sequence.list !== getListQuery() || getSequenceIndex() < 0) {
    sequence = { list: getListQuery(), images: [] };
    await extendSequence(signal);
    if (getSequenceIndex() < 0) sequence.images.unshift(state.names);
  }
  for (let index = getSequenceIndex() + 1; index < sequence.images.length || (await extendSequence(signal)); index++) {
    const names = sequence.images[index];
    if (await isAvailable(names, signal)) return loadPhotograph(names, signal);
  }
  return null;
}

/** Return {names, colourView, photographUrl}, from the prefetched image if it is the one named. */
export async function loadPhotograph(names, signal) {
  const prefetched = prefetchedImage;
  prefetchedImage = null;
  if (isSameImage(prefetched?.names, names)) return prefetched;
  const { colourView } = state;
  return {
    names,
    colourView,
    photographUrl: await fetchPhotograph("photograph", { ...names, view: colourView }, signal),
  };
}

async function renewClaims(signal) {
  const isReviewedHere = state.image.is_done;
  const status = await claimImage(state.names, signal);
  if (status === "taken") showMessage("Another grader has claimed this image.");
  if (status === "done" && !isReviewedHere && !state.isLeaving) showMessage("Another grader has reviewed this image.");
  const next = await nextImagePromise;
  if (next) await claimImage(next.names, signal);
}

/** If the open image came from a list, prefetch the next. In the queue, keep both claimed until the screen closes. */
export function startPrefetch() {
  const signal = getScreenSignal();
  // Failures here are ignored: `openNextImage` repeats the search, and reports its errors.
  nextImagePromise = state.address.from ? findNextImage(signal).catch(() => null) : null;
  if (!state.address.from || !isListReviewQueue()) return;
  const renewSilently = () => renewClaims(signal).catch(() => {});
  const timer = setInterval(renewSilently, 1000 * state.session.claim_renewal_seconds);
  addCloseListener(() => clearInterval(timer));
  renewSilently();
}

function openImage(names) {
  location.hash = buildLink("image", { ...names, from: getListQuery() });
}

export async function openNextImage() {
  const signal = getScreenSignal();
  updateState({ isLeaving: true });
  try {
    let next = await nextImagePromise;
    // Another grader may have reviewed the prefetched image, if its claim lapsed.
    if (!next || !(await isAvailable(next.names, signal))) {
      if (next) URL.revokeObjectURL(next.photographUrl);
      nextImagePromise = null;
      next = await findNextImage(signal);
    }
    signal.throwIfAborted();
    prefetchedImage = next;
    if (next) openImage(next.names);
    else location.hash = buildLink(getListAddress().screen, getListAddress());
  } catch (error) {
    if (!signal.aborted) updateState({ isLeaving: false });
    throw error;
  }
}

export function openPreviousImage() {
  if (getSequenceIndex() < 1) return showMessage("This is the first image.");
  updateState({ isLeaving: true });
  openImage(sequence.images[getSequenceIndex() - 1]);
}
