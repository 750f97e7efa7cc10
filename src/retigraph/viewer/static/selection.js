// Selecting segments with the keyboard.
import { UserError } from "./api.js";
import { revealPoint } from "./canvas.js";
import { computeAngle, FULL_TURN } from "./geometry.js";
import {
  getAvrCandidates,
  getBranch,
  getMidpoint,
  getSelectedSegment,
  getTree,
  getTreeSegments,
  getZoneBVessel,
  isDoubtful,
  isExpectedDropped,
  isRoot,
} from "./image_model.js";
import { state, updateState } from "./state.js";

export const setSelection = (selection) => updateState({ selection });

/** Return the selected segment. Throws UserError if there is none, or if it is dropped. */
export function requireSegment() {
  const segment = getSelectedSegment();
  if (!segment) throw new UserError("First select a vessel: click it, or press N or S.");
  if (isExpectedDropped(segment)) throw new UserError("This segment is dropped.");
  return segment;
}

/** Return the selected segment. Throws UserError unless it is in a tree. */
export function requireTreeSegment() {
  const segment = requireSegment();
  if (!getTree(segment)) throw new UserError("This segment is in no tree.");
  return segment;
}

/** Select the element of the cyclic list `segments` that is `step` after the one for which `isCurrent` is true. */
function cycleSelection(segments, isCurrent, step) {
  if (!segments.length) throw new UserError("There is no such vessel to select.");
  const index = segments.findIndex(isCurrent);
  const segment = segments.at(index < 0 ? Math.min(step, 0) : (index + step) % segments.length);
  setSelection({ segment: segment.id });
  revealPoint(getMidpoint(segment));
}

export function cycleTrees(step) {
  const roots = state.image.segments.filter(isRoot).sort((first, second) => first.tree - second.tree);
  cycleSelection(roots, (root) => root.tree === getSelectedSegment()?.tree, step);
}

export function cycleTreeSegments(step) {
  const selected = getSelectedSegment();
  if (!getTree(selected)) throw new UserError("First select a tree: click it, or press N.");
  cycleSelection(getBranch(getTreeSegments(selected.tree).find(isRoot)), (segment) => segment === selected, step);
}

function cycleVessels(vessels, step) {
  const firstSegments = vessels.map((vessel) => state.image.segments[vessel.segments[0]]);
  cycleSelection(firstSegments, (segment) => getZoneBVessel(segment) === getZoneBVessel(getSelectedSegment()), step);
}

/** Cycle through the vessels of AVR, clockwise from twelve o'clock. */
export function cycleAvrVessels(step) {
  const { disc } = state.image;
  const computeClockAngle = ({ position }) => (computeAngle([disc.x, disc.y], position) + 1.25 * FULL_TURN) % FULL_TURN;
  cycleVessels(
    getAvrCandidates().sort((first, second) => computeClockAngle(first) - computeClockAngle(second)),
    step,
  );
}

/** Cycle through the doubtful vessels of AVR, widest first. If AVR is null, any vessel may be the cause. */
export function cycleDoubtfulVessels() {
  const isAvrNull = !state.image.values.avr;
  const vessels = getAvrCandidates().filter((vessel) => isAvrNull || isDoubtful(vessel) || vessel.label === "unknown");
  if (!vessels.length) throw new UserError("No vessel of AVR has a doubtful label.");
  cycleVessels(
    vessels.sort((first, second) => second.width_px - first.width_px),
    1,
  );
}
