// The active tool: `state.tool` is {name, draft, undoStack, redoStack}. Nothing is saved until `saveDraft`.
import { UserError } from "./api.js";
import { revealPoint } from "./canvas.js";
import { enqueueEdit } from "./edit_queue.js";
import { state, updateState } from "./state.js";
import { TOOLS } from "./tools.js";

export const getActiveTool = () => TOOLS[state.tool.name];
export const isDraftModified = () => Boolean(state.tool?.undoStack.length);

export function activateTool(name, target) {
  const draft = TOOLS[name].createDraft(target);
  updateState({ tool: { name, draft, undoStack: [], redoStack: [] } });
  if (draft.centre) revealPoint(draft.centre);
}

export const cancelTool = () => updateState({ tool: null });

/** Replace the draft without adding an undo step. */
export const replaceDraft = (draft) => updateState({ tool: { ...state.tool, draft } });

/** Make `draft` the next undo step, or save it if it is final. */
export function pushDraft(draft) {
  const { tool } = state;
  if (draft.isFinal) saveDraft(draft);
  else updateState({ tool: { ...tool, draft, undoStack: [...tool.undoStack, tool.draft], redoStack: [] } });
}

export function undoDraftStep() {
  const { name, draft, undoStack, redoStack } = state.tool;
  if (!undoStack.length) throw new UserError(`This ${getActiveTool().title} has no step to undo. Escape closes it.`);
  updateState({
    tool: { name, draft: undoStack.at(-1), undoStack: undoStack.slice(0, -1), redoStack: [...redoStack, draft] },
  });
}

export function redoDraftStep() {
  const { name, draft, undoStack, redoStack } = state.tool;
  if (!redoStack.length) throw new UserError(`This ${getActiveTool().title} has no step to redo.`);
  updateState({
    tool: { name, draft: redoStack.at(-1), undoStack: [...undoStack, draft], redoStack: redoStack.slice(0, -1) },
  });
}

/** Serialise an edit's fields, with numbers rounded so that a step and its inverse compare equal. */
const serialiseFields = ({ fields }) =>
  JSON.stringify(fields, (_key, value) => (typeof value === "number" ? value.toFixed(3) : value));

/** Queue the edit and close the tool. Throws UserError if `draft` equals the initial draft. */
export function saveDraft(draft = state.tool.draft) {
  const { tool } = state;
  const { buildEdit, title } = getActiveTool();
  const edit = buildEdit(draft);
  if (serialiseFields(edit) === serialiseFields(buildEdit(tool.undoStack[0] ?? tool.draft))) {
    throw new UserError(`This ${title} has changed nothing yet. Escape closes it.`);
  }
  cancelTool();
  enqueueEdit({ ...edit, tool });
}
