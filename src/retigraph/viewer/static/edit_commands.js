// The keys that select, edit and review while no tool is active.
import { sendPost, UserError } from "./api.js";
import { centreViewport } from "./canvas.js";
import { findElement, getGraderName } from "./dom.js";
import { enqueueEdit, flushEdits } from "./edit_queue.js";
import {
  createReference,
  getArms,
  getBranch,
  getExpectedLabel,
  getExpectedValue,
  getPendingEdits,
  getTreeSegments,
  isExpectedExcluded,
} from "./image_model.js";
import { bindKeys, mapKeys, REDO_KEYS, UNDO_KEYS } from "./keys.js";
import { openNextImage, openPreviousImage } from "./navigation.js";
import {
  cycleAvrVessels,
  cycleDoubtfulVessels,
  cycleTreeSegments,
  cycleTrees,
  requireSegment,
  requireTreeSegment,
  setSelection,
} from "./selection.js";
import { getScreenSignal, isSameImage, state, updateState } from "./state.js";
import { activateTool, cancelTool, replaceDraft } from "./tool_session.js";

const JUNCTION_VIEWPORT_DD = 2;
const DISC_VIEWPORT_DD = 2;

const getIds = (segments) => segments.map((segment) => segment.id);
const getOppositeLabel = (segment) => (getExpectedLabel(segment) === "artery" ? "vein" : "artery");

function labelTree(label) {
  const segment = requireTreeSegment();
  enqueueEdit({
    kind: "label",
    summary: `Make tree ${segment.tree} ${label}`,
    fields: { segment: createReference(segment), label },
    preview: { segmentIds: getIds(getTreeSegments(segment.tree)), label },
  });
}

function flipBranch() {
  const segment = requireTreeSegment();
  const label = getOppositeLabel(segment);
  enqueueEdit({
    kind: "branch",
    summary: `Make a branch ${label}`,
    fields: { segment: createReference(segment), label },
    preview: { segmentIds: getIds(getBranch(segment)), label },
  });
}

function dropSegment() {
  const segment = requireSegment();
  enqueueEdit({
    kind: "drop",
    summary: "Drop a segment",
    fields: { segment: createReference(segment) },
    preview: { segmentIds: [segment.id], is_dropped: true },
  });
}

function toggleExclusion() {
  const segment = requireTreeSegment();
  const excluded = !isExpectedExcluded(segment);
  const vesselSegments = state.image.segments.filter((other) => other.vessel === segment.vessel);
  enqueueEdit({
    kind: "exclude",
    summary: excluded ? "Exclude a vessel from AVR" : "Include a vessel in AVR",
    fields: { segment: createReference(segment), excluded },
    preview: { segmentIds: getIds(vesselSegments), is_excluded: excluded },
  });
}

function toggleEye() {
  const eye = getExpectedValue("eye") === "right" ? "left" : "right";
  enqueueEdit({ kind: "eye", summary: `Set the eye to ${eye}`, fields: { eye } });
}

function toggleOrientation() {
  const isUpsideDown = !getExpectedValue("upside_down");
  const summary = isUpsideDown ? "Mark as upside down" : "Mark as upright";
  enqueueEdit({ kind: "orientation", summary, fields: { upside_down: isUpsideDown } });
}

function toggleGradable() {
  const gradable = !getExpectedValue("gradable");
  enqueueEdit({ kind: "gradable", summary: gradable ? "Accept the image" : "Reject the image", fields: { gradable } });
}

function requireGrader() {
  if (getGraderName()) return;
  findElement("#grader").focus();
  throw new UserError("A review needs the grader's name: type it, and press Enter.");
}

function reviewImage() {
  requireGrader();
  const { progress, image } = state;
  if (progress?.remaining && !image.is_done)
    state.progress = { done: progress.done + 1, remaining: progress.remaining - 1 };
  enqueueEdit({ kind: "review", summary: "Mark as reviewed" });
  return openNextImage();
}

function withdrawReview() {
  requireGrader();
  enqueueEdit({ kind: "unreview", summary: "Withdraw the review" });
}

/** Queue an undo or a redo. While edits are pending, only the server can tell whether `availableCount` holds. */
function enqueueHistoryEdit(kind, summary, availableCount) {
  if (!availableCount && !getPendingEdits().length) throw new UserError(`There is nothing to ${kind}.`);
  enqueueEdit({ kind, summary });
}

export function startRegrouping(junction) {
  activateTool("regroup", junction);
  findElement("#arms select").focus();
}

/** Regroup the selected segment's distal junction, or its proximal one if the distal end is free. */
function regroupSelectedJunction() {
  const { start, end, reversed } = requireTreeSegment();
  const [proximalId, distalId] = reversed ? [end, start] : [start, end];
  const junction = state.image.junctions[getArms(distalId).length > 1 ? distalId : proximalId];
  startRegrouping(junction);
  centreViewport([junction.x, junction.y], JUNCTION_VIEWPORT_DD * state.image.disc.diameter);
}

async function startJoin() {
  const segment = requireTreeSegment();
  const signal = getScreenSignal();
  activateTool("join", segment);
  const { draft } = state.tool;
  const isStillActive = () => state.tool?.draft === draft;
  try {
    await flushEdits(); // the candidates depend on the pending edits
    if (!isStillActive()) return;
    const { candidates } = await sendPost(
      "joins",
      { names: state.names, segment: createReference(segment) },
      { signal },
    );
    if (isStillActive()) replaceDraft({ ...draft, candidates });
  } catch (error) {
    if (isStillActive()) cancelTool();
    throw error;
  }
}

function startCupEdit() {
  const { disc } = state.image;
  if (!disc.is_found) throw new UserError("This image has no disc: press M to set it first.");
  centreViewport([disc.x, disc.y], DISC_VIEWPORT_DD * disc.diameter);
  activateTool("cup");
}

/** Clear the selection; or, if there is none, the notices of this image's failed edits. */
function clearSelectionOrNotices() {
  if (Object.keys(state.selection).length) setSelection({});
  else updateState({ failures: state.failures.filter(({ edit }) => !isSameImage(edit.names, state.names)) });
}

export const NAVIGATION_KEYMAP = {
  ...bindKeys([".", "pagedown"], openNextImage),
  ...bindKeys([",", "pageup"], openPreviousImage),
};

export const SELECTION_KEYMAP = {
  ...mapKeys({ n: 1, p: -1 }, (step) => () => cycleTrees(step)),
  ...mapKeys({ s: 1, "shift+s": -1 }, (step) => () => cycleAvrVessels(step)),
  ...mapKeys({ "]": 1, "[": -1 }, (step) => () => cycleTreeSegments(step)),
  q: cycleDoubtfulVessels,
};

export const EDIT_KEYMAP = {
  r: reviewImage,
  "shift+r": withdrawReview,
  f: () => labelTree(getOppositeLabel(requireTreeSegment())),
  ...mapKeys({ a: "artery", v: "vein", u: "unknown" }, (label) => () => labelTree(label)),
  b: flipBranch,
  d: dropSegment,
  x: toggleExclusion,
  e: toggleEye,
  t: toggleOrientation,
  g: toggleGradable,
  w: () => activateTool("width", requireTreeSegment()),
  k: startJoin,
  j: regroupSelectedJunction,
  i: startCupEdit,
  ...mapKeys({ l: "draw", m: "disc", o: "fovea" }, (name) => () => activateTool(name)),
  ...bindKeys(UNDO_KEYS, () => enqueueHistoryEdit("undo", "Undo", state.image.corrections.length)),
  ...bindKeys(REDO_KEYS, () => enqueueHistoryEdit("redo", "Redo", state.image.undone_count)),
  escape: clearSelectionOrNotices,
};
