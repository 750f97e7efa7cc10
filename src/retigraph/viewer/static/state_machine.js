// The image screen's input modes. Keys, buttons and clicks all pass through here.
//
// Each mode has a keymap and one message for every other command, so that all input has a defined result:
//
//   loading   the image is not on the screen yet, or is being left: no command runs
//   no graph  the image has no vessel graph: navigation only
//   idle      selection, single-step edits, review and navigation; W, K, J, L, M, I and O enter a tool
//   tool      the tool's keys, undo and redo of its steps, Enter to save, Escape to cancel, and display keys
import { UserError } from "./api.js";
import { showMessage } from "./dom.js";
import { EDIT_KEYMAP, NAVIGATION_KEYMAP, SELECTION_KEYMAP, startRegrouping } from "./edit_commands.js";
import { ARROW_DIRECTIONS, bindKeys, getKeyName, mapKeys, REDO_KEYS, RESIZE_STEPS, UNDO_KEYS } from "./keys.js";
import { setSelection } from "./selection.js";
import { state } from "./state.js";
import {
  cancelTool,
  getActiveTool,
  isDraftModified,
  pushDraft,
  redoDraftStep,
  replaceDraft,
  saveDraft,
  undoDraftStep,
} from "./tool_session.js";
import { VIEW_KEYMAP } from "./view_commands.js";

const IDLE_KEYMAP = { ...VIEW_KEYMAP, ...NAVIGATION_KEYMAP, ...SELECTION_KEYMAP, ...EDIT_KEYMAP };
const AUTO_REPEAT_KEYS = new Set(Object.keys({ ...SELECTION_KEYMAP, ...ARROW_DIRECTIONS, ...RESIZE_STEPS }));
const MENU_KEY_PATTERN = /^(\d|arrow\w+|page\w+)$/; // a focused menu handles these itself

function createToolMode() {
  const { title, keys } = getActiveTool();
  return {
    keymap: {
      ...VIEW_KEYMAP,
      ...bindKeys([...UNDO_KEYS, "backspace"], undoDraftStep),
      ...bindKeys(REDO_KEYS, redoDraftStep),
      enter: () => saveDraft(),
      escape: cancelTool,
      ...mapKeys(keys, (getNextDraft) => () => pushDraft(getNextDraft(state.tool.draft))),
    },
    rejection: `First save this ${title}, or press Escape to discard it.`,
  };
}

const IDLE_MODE = { keymap: IDLE_KEYMAP };
const LOADING_MODE = { keymap: {}, rejection: "The image was still loading, so that input was ignored." };
const NO_GRAPH_MODE = { keymap: NAVIGATION_KEYMAP, rejection: "This image has no vessel graph to review or edit." };

function getMode() {
  if (state.isLeaving || state.photographUrl === null) return LOADING_MODE;
  if (!state.image.segments) return NO_GRAPH_MODE;
  return state.tool ? createToolMode() : IDLE_MODE;
}

/** Run `command`. It is async so that main.js shows any UserError, whether thrown now or later. */
async function runCommand(command) {
  showMessage("");
  await command();
}

export function dispatchKey(key) {
  const { keymap, rejection } = getMode();
  if (key in keymap) runCommand(keymap[key]);
  else showMessage(rejection ?? "");
}

/** Run `command` if the mode is idle. */
export function dispatchIdleCommand(command) {
  const mode = getMode();
  if (mode === IDLE_MODE) runCommand(command);
  else showMessage(mode.rejection);
}

function clickWithTool(point, segment) {
  const isOnPhotograph = point.every((coordinate, axis) => coordinate >= 0 && coordinate <= state.image.size[axis] - 1);
  if (!isOnPhotograph) throw new UserError("That click was outside the photograph, so it was ignored.");
  pushDraft(getActiveTool().click(state.tool.draft, point, segment));
}

/** Handle a click at `point` of the photograph, on a `segment`, a `junction` or neither. */
export function dispatchClick(point, { segment, junction }) {
  if (state.tool && getActiveTool().click) return runCommand(() => clickWithTool(point, segment));
  if (state.tool && !isDraftModified()) cancelTool();
  dispatchIdleCommand(() =>
    junction ? startRegrouping(junction) : setSelection(segment ? { segment: segment.id } : {}),
  );
}

/** Return the handlers for dragging one of the active tool's handles, or null. Dropping it saves the edit. */
export function startHandleDrag(start, element) {
  if (!state.tool || !element.matches(".handle")) return null;
  const initialDraft = state.tool.draft;
  let currentDraft = initialDraft;
  const isUninterrupted = () => state.tool?.draft === currentDraft; // by a key
  return {
    onDrag(point) {
      if (!isUninterrupted()) return;
      const applyDraft = currentDraft === initialDraft ? pushDraft : replaceDraft;
      currentDraft = getActiveTool().drag(initialDraft, start, point, element);
      applyDraft(currentDraft);
    },
    onDrop: () => isUninterrupted() && runCommand(saveDraft),
  };
}

/** Return whether `control`, which has the keyboard focus, should handle `key` natively. */
function isKeyForFocusedControl(key, control) {
  if (control.matches("select")) return MENU_KEY_PATTERN.test(key);
  return key === "enter" && control.matches("#tool-actions button, #unsaved button");
}

export function handleKeyDown(event) {
  const key = getKeyName(event);
  const { target } = event;
  if (target.matches("input[type=text]")) {
    if (key === "escape" || key === "enter") target.blur();
    return;
  }
  if (isKeyForFocusedControl(key, target) || !(key in IDLE_KEYMAP || key in getMode().keymap)) return;
  event.preventDefault();
  if (!event.repeat || AUTO_REPEAT_KEYS.has(key)) dispatchKey(key);
}
