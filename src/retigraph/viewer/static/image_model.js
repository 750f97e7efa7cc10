// Queries on the open image. The `getExpected` and `isExpected` functions include the pending edits.
import { formatLength } from "./format.js";
import { isSameImage, state } from "./state.js";

const MIN_CONFIDENCE = 0.9; // a label with less is marked as doubtful

export const getSelectedSegment = () => state.image.segments[state.selection.segment];
export const getTree = (segment) => state.image.trees.find((tree) => tree.id === segment?.tree);
export const getTreeSegments = (treeId) => state.image.segments.filter((segment) => segment.tree === treeId);
export const isRoot = (segment) => Boolean(segment.tree) && !("parent" in segment);
export const getMidpoint = ({ points }) => points[points.length >> 1];
export const formatImageLength = (lengthPx) => formatLength(lengthPx, state.image.values.um_per_px);

/** Return `segment` and its descendants, depth first. */
export function getBranch(segment) {
  const children = state.image.segments.filter((other) => other.parent === segment.id);
  return [segment, ...children.flatMap(getBranch)];
}

/** Return the segments at a junction that belong to a tree. */
export const getArms = (junctionId) =>
  state.image.segments.filter(({ tree, start, end }) => tree && (start === junctionId || end === junctionId));

/** Return the points of `segment`, starting at the junction. */
export const getArmPoints = ({ start, points }, junctionId) => (start === junctionId ? points : points.toReversed());

/** Return a reference that the server can resolve after other edits have changed the ids. */
export const createReference = (segment, point = getMidpoint(segment)) => ({ id: segment.id, at: point });

export const getZoneBVessel = (segment) =>
  state.image.zone_b_vessels.find((vessel) => vessel.segments.includes(segment?.id));

/** Return the vessels that are in AVR, or are wide enough to be. */
export const getAvrCandidates = () => state.image.zone_b_vessels.filter((vessel) => vessel.is_candidate);

export const isDoubtful = (vessel) => getTree(state.image.segments[vessel.segments[0]])?.confidence < MIN_CONFIDENCE;

/** Return a tag such as "V3" (third widest vein) or "A1 ST ?" (widest artery, superior temporal, doubtful). */
export function formatVesselTag(vessel) {
  const quadrant = vessel.name
    .match(/^(s|i)\w+ (t|n)/)
    ?.slice(1)
    .join("")
    .toUpperCase();
  return [vessel.tag, quadrant, isDoubtful(vessel) && "?"].filter(Boolean).join(" ");
}

export const getPendingEdits = () => state.pendingEdits.filter((edit) => isSameImage(edit.names, state.names));

/** Return the pending corrections that remain after the pending undo and redo requests. */
function getPendingCorrections() {
  const applied = [];
  const undone = [];
  for (const edit of getPendingEdits()) {
    if (edit.kind === "undo") undone.push(applied.pop());
    else if (edit.kind === "redo") applied.push(undone.pop());
    else if (!edit.kind.endsWith("review")) applied.push(edit);
  }
  return applied.filter(Boolean);
}

function getExpectedProperty(segment, name) {
  const edit = getPendingCorrections().findLast(
    ({ preview }) => preview?.segmentIds.includes(segment.id) && name in preview,
  );
  return (edit?.preview ?? segment)[name];
}

export const getExpectedLabel = (segment) => getExpectedProperty(segment, "label") ?? "unknown";
export const isExpectedExcluded = (segment) => getExpectedProperty(segment, "is_excluded");
export const isExpectedDropped = (segment) => getExpectedProperty(segment, "is_dropped");

export const getExpectedValue = (name) =>
  getPendingCorrections().findLast((edit) => name in edit.arguments)?.arguments[name] ?? state.image.values[name];
