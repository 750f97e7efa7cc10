// The save indicator in the header, and the notices of edits that failed.
import { buildLink } from "./address.js";
import { createHtml, findElement } from "./dom.js";
import { flushEdits } from "./edit_queue.js";
import { isSameImage, state, updateState } from "./state.js";

function createNotice(title, edits, message, buttons) {
  const items = edits.map(({ summary, names }) =>
    createHtml("li", {}, `${summary}, on `, createHtml("a", { href: buildLink("image", names) }, names.image)),
  );
  return createHtml(
    "div",
    {},
    createHtml("b", {}, title),
    createHtml("ul", {}, ...items),
    createHtml("span", {}, message),
    ...buttons,
  );
}

function createFailureNotice(failure) {
  const { edit, message, isSaved } = failure;
  const dismissFailure = (changes) =>
    updateState({ failures: state.failures.filter((other) => other !== failure), ...changes });
  const buttons = [createHtml("button", { onclick: () => dismissFailure({}) }, "Dismiss")];
  if (edit.tool && !isSaved && !state.tool && isSameImage(edit.names, state.image?.names)) {
    buttons.unshift(createHtml("button", { onclick: () => dismissFailure({ tool: edit.tool }) }, "Edit again"));
  }
  return createNotice(isSaved ? "Saved:" : "Not saved:", [edit], message, buttons);
}

function getSaveStatus() {
  if (state.connectionError) return "failed";
  return state.pendingEdits.length ? "saving" : state.saveOutcome;
}

export function renderSaveStatus() {
  const { pendingEdits, connectionError, failures } = state;
  const status = getSaveStatus();
  const text = { failed: "Not saved", saving: `Saving ${pendingEdits.length}…`, saved: "Saved" }[status];
  Object.assign(findElement("#saving"), { className: status, textContent: text ?? "" });
  const notices = failures.map(createFailureNotice);
  if (connectionError) {
    const retryButton = createHtml("button", { onclick: flushEdits }, "Try again");
    notices.push(createNotice("Not saved:", pendingEdits, connectionError, [retryButton]));
  }
  findElement("#unsaved").replaceChildren(...notices);
}
