// The entry point: loads the session, and shows the screen that the address names.
import { decodeParameters, encodeParameters } from "./address.js";
import { sendGet, UserError } from "./api.js";
import { showCypherScreen } from "./cypher_screen.js";
import { findElement, findElements, setText, showMessage } from "./dom.js";
import { sendEditsOnUnload } from "./edit_queue.js";
import { joinParts } from "./format.js";
import { showImageScreen } from "./image_screen.js";
import { showListScreen } from "./list_screen.js";
import { renderSaveStatus } from "./save_status.js";
import { closeScreen, state, subscribeToChanges, updateState } from "./state.js";
import { isDraftModified } from "./tool_session.js";
import { showVisitsScreen } from "./visits_screen.js";

const SCREENS = {
  images: showListScreen,
  review: showListScreen,
  cypher: showCypherScreen,
  image: showImageScreen,
  visits: showVisitsScreen,
};

/** Highlight the current tab, and point it at the current address so that it restores this screen later. */
function renderTabs() {
  for (const link of findElements("nav a")) {
    const isCurrent = link.dataset.screen === state.address.screen;
    link.hidden = !state.session.screens.includes(link.dataset.screen);
    link.classList.toggle("current", isCurrent);
    if (isCurrent) link.hash = encodeParameters(state.address);
  }
}

function showAddressedScreen() {
  const address = decodeParameters(location.hash.slice(1));
  const { screens } = state.session;
  closeScreen();
  document.activeElement.blur();
  showMessage("");
  updateState({ address: screens.includes(address.screen) ? address : { screen: screens[0] } });
  subscribeToChanges(() => [state.address], renderTabs);
  subscribeToChanges(
    () => [
      state.pendingEdits,
      state.connectionError,
      state.failures,
      state.saveOutcome,
      state.image,
      Boolean(state.tool),
    ],
    renderSaveStatus,
  );
  SCREENS[state.address.screen]();
}

async function initialisePage() {
  state.session = await sendGet("session");
  const { is_regrading, is_masked, grader } = state.session;
  setText("#mode", joinParts(is_regrading && "Second grading", is_masked && "Masked"));
  const graderInput = findElement("#grader");
  graderInput.value = sessionStorage.grader ?? grader;
  graderInput.oninput = () => {
    sessionStorage.grader = graderInput.value;
  };
  graderInput.onkeydown = (event) => {
    if (event.key === "Enter") graderInput.blur();
  };
  addEventListener("hashchange", showAddressedScreen);
  showAddressedScreen();
}

/** Show a UserError, and ignore an aborted request. Any other error is a bug, which the console shows too. */
function handleRejection(event) {
  const isAborted = event.reason.name === "AbortError";
  if (isAborted || event.reason instanceof UserError) event.preventDefault();
  if (!isAborted) showMessage(event.reason.message);
}

/** Remove the focus from a control after a mouse click, so that Enter does not activate it again. */
function blurClickedControl(event) {
  const isPointerClick = event.detail > 0;
  if (isPointerClick) event.target.closest("button, summary, a")?.blur();
}

addEventListener("unhandledrejection", handleRejection);
addEventListener("click", blurClickedControl);
addEventListener("pagehide", sendEditsOnUnload);
addEventListener("beforeunload", (event) => {
  if (state.connectionError || isDraftModified()) event.preventDefault();
});
initialisePage();
