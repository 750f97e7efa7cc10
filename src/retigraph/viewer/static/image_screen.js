// The image screen: loads one image, and connects the state to the canvas, the panel and the input handlers.
import { fetchPhotograph, sendGet } from "./api.js";
import { enablePointerInput, showPhotograph } from "./canvas.js";
import { findElement, findElements, setText, showMessage, showTemplate } from "./dom.js";
import { formatProgress } from "./format.js";
import { getListAddress, isListReviewQueue, loadPhotograph, startPrefetch } from "./navigation.js";
import { createSelectionShapes, renderGraph, renderGraphStyles } from "./overlay.js";
import { renderArmMenus, renderPanel, renderSelection } from "./panel.js";
import { addCloseListener, getScreenSignal, receiveImage, state, subscribeToChanges, updateState } from "./state.js";
import { dispatchClick, dispatchKey, handleKeyDown, startHandleDrag } from "./state_machine.js";
import { getActiveTool, isDraftModified } from "./tool_session.js";
import { enableTooltip, getElementTargets, renderTooltip } from "./tooltip.js";
import { applyFraming } from "./view_commands.js";

const suspendedTools = new Map(); // by image, the unsaved tool that was active when a link or Back closed it

function renderCanvas() {
  const { image, photographUrl, colourView, layers, tool } = state;
  showPhotograph("#photograph", photographUrl, image.size);
  findElement("#moved").hidden = photographUrl !== "";
  setText("#view", colourView);
  for (const checkbox of findElements("#layers input")) checkbox.checked = layers[checkbox.name];
  renderGraphStyles();
  findElement("#canvas").classList.toggle("with-tool", Boolean(tool));
  findElement("#marks").replaceChildren(...(tool ? getActiveTool().createShapes(tool.draft) : createSelectionShapes()));
  renderSelection();
  renderTooltip();
}

function subscribeToColourView(initialView, signal) {
  let requestedView = initialView;
  subscribeToChanges(
    () => [state.colourView],
    async () => {
      const view = state.colourView;
      if (view === requestedView) return;
      requestedView = view;
      const photographUrl = await fetchPhotograph("photograph", { ...state.names, view }, signal);
      const isCurrent = view === state.colourView;
      URL.revokeObjectURL(isCurrent ? state.photographUrl : photographUrl);
      if (isCurrent) updateState({ photographUrl });
    },
  );
}

/** Show the queue's counts. They are fetched again whenever this page has changed them. */
function subscribeToProgress(signal) {
  const isReviewPending = () => state.pendingEdits.some(({ kind }) => kind.endsWith("review"));
  subscribeToChanges(
    () => [state.progress],
    () => setText("#progress", state.progress ? formatProgress(state.progress) : ""),
  );
  subscribeToChanges(
    () => [isReviewPending(), state.image.is_done, state.image.values.gradable],
    async () => {
      if (isReviewPending()) return;
      const progress = await sendGet("progress", getListAddress(), { signal });
      if (!isReviewPending()) updateState({ progress });
    },
  );
}

function restoreSuspendedTool() {
  const key = JSON.stringify(state.names);
  if (suspendedTools.has(key)) {
    updateState({ tool: suspendedTools.get(key) });
    suspendedTools.delete(key);
    showMessage(`Your unsaved ${getActiveTool().title} is restored.`);
  }
  addCloseListener(() => isDraftModified() && suspendedTools.set(key, state.tool));
}

function enableEditor(initialView, signal) {
  applyFraming(state.framing);
  enablePointerInput((point, element) => dispatchClick(point, getElementTargets(element)), startHandleDrag);
  enableTooltip();
  restoreSuspendedTool();
  subscribeToChanges(() => [state.image], renderGraph);
  subscribeToChanges(() => [state.tool?.draft.arms], renderArmMenus);
  subscribeToChanges(() => Object.values(state), renderCanvas);
  subscribeToColourView(initialView, signal);
}

export async function showImageScreen() {
  const signal = getScreenSignal();
  const { dataset = "", image = "" } = state.address;
  state.names = { dataset, image };
  showTemplate("#image-screen");
  document.addEventListener("keydown", handleKeyDown, { signal });
  const [imageView, { photographUrl, colourView }] = await Promise.all([
    sendGet("image", state.names, { signal }),
    loadPhotograph(state.names, signal),
  ]);
  signal.throwIfAborted();
  state.photographUrl = photographUrl;
  receiveImage(imageView);
  findElement(".viewer").classList.remove("loading");
  findElement(".viewer").classList.toggle("no-graph", !imageView.segments);
  for (const control of findElements("[data-key]")) control.onclick = () => dispatchKey(control.dataset.key);
  subscribeToChanges(() => [state.image], renderPanel);
  if (isListReviewQueue()) subscribeToProgress(signal);
  startPrefetch();
  if (imageView.segments) enableEditor(colourView, signal);
}
