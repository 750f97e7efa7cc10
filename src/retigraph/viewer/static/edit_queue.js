// The queue of edits. They are sent one at a time, in order, whichever screen is open.
import { HTTP_STATUS, sendGet, sendPost } from "./api.js";
import { findElement, getGraderName } from "./dom.js";
import { getPendingEdits } from "./image_model.js";
import { isSameImage, receiveImage, state, updateState } from "./state.js";

let activeFlush = null;

/**
 * Queue an edit of the open image.
 * `summary` names it in notices. `preview` is {segmentIds, ...properties} to display until it is saved.
 * `tool` is the tool session that produced it, which the grader can reopen if the edit is rejected.
 */
export function enqueueEdit({ kind, summary, fields = {}, preview, tool }) {
  const edit = {
    id: crypto.randomUUID(),
    previous_id: getPendingEdits().at(-1)?.id ?? null,
    names: state.names,
    revision: state.image.revision,
    kind,
    arguments: fields,
    grader: getGraderName(),
    reason: findElement("#reason").value.trim(),
    summary,
    preview,
    tool,
  };
  findElement("#reason").value = "";
  const saveOutcome = state.pendingEdits.length ? state.saveOutcome : "saved";
  updateState({ pendingEdits: [...state.pendingEdits, edit], saveOutcome });
  flushEdits();
}

/** Send the pending edits. The promise resolves when none is left, or when the connection fails. */
export function flushEdits() {
  activeFlush ??= sendPendingEdits().finally(() => {
    activeFlush = null;
  });
  return activeFlush;
}

async function sendPendingEdits() {
  updateState({ connectionError: null });
  while (state.pendingEdits.length && !state.connectionError) await sendEdit(state.pendingEdits[0]);
}

const toRequestBody = ({ preview, tool, ...body }) => body;

async function sendEdit(edit) {
  let image;
  try {
    image = await sendPost("edit", toRequestBody(edit));
  } catch (error) {
    if (error.status === HTTP_STATUS.unavailable) updateState({ connectionError: error.message });
    else await handleFailure(edit, error);
    return;
  }
  state.pendingEdits = state.pendingEdits.slice(1);
  receiveImage(image);
  updateState({});
}

/** Report `error`. Later edits stay in the queue: the server rejects those that depend on `edit`. */
async function handleFailure(edit, error) {
  const isSaved = error.status === HTTP_STATUS.savedWithError;
  const isOutdated = isSaved || error.status === HTTP_STATUS.conflict;
  // If this request fails too, the server rejects the next edit as a conflict, which repeats it.
  const image =
    isOutdated && isSameImage(edit.names, state.names) && (await sendGet("image", edit.names).catch(() => null));
  state.pendingEdits = state.pendingEdits.slice(1);
  if (image) receiveImage(image);
  updateState({
    failures: [...state.failures, { edit, message: error.message, isSaved }],
    saveOutcome: isSaved ? state.saveOutcome : "failed",
  });
}

/** Send all pending edits in one request that outlives the page. The server skips those already saved. */
export function sendEditsOnUnload() {
  if (!state.pendingEdits.length) return;
  const body = JSON.stringify(state.pendingEdits.map(toRequestBody));
  navigator.sendBeacon("edits", new Blob([body], { type: "application/json" }));
}
