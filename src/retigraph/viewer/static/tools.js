// The multi-step edits. A tool is a set of pure functions on its `draft`; tool_session.js holds the state.
//
//   title                           names the edit in messages
//   createDraft(target)             the initial draft, for the selected segment or junction
//   getHint(draft)                  instructions for the panel
//   createShapes(draft)             the preview on the canvas
//   click(draft, point, segment)    the draft after a click on the photograph
//   keys                            by key, a function from the draft to the next draft
//   drag(draft, start, point, element)   optional: the draft while one of its handles is dragged
//   buildEdit(draft)                the argument of `enqueueEdit`
//
// A draft with `isFinal` is saved at once. A function throws UserError to reject the input and keep the draft.
import { UserError } from "./api.js";
import { createCircleMarker, createCrosshair, createMarker, createPolyline } from "./canvas.js";
import { createSvg } from "./dom.js";
import { formatArmLetter } from "./format.js";
import {
  addVectors,
  computeAngle,
  computeDistance,
  offsetPoint,
  scaleVector,
  separateAngles,
  subtractVectors,
} from "./geometry.js";
import { createReference, formatImageLength, getArmPoints, getArms, getZoneBVessel } from "./image_model.js";
import { ARROW_DIRECTIONS, mapKeys, RESIZE_STEPS } from "./keys.js";
import { state } from "./state.js";

const MOVE_STEP_DD = 0.02;
const RESIZE_FACTOR = 1.02;
const DEFAULT_DRAWN_WIDTH_DD = 0.04; // about 70 µm
const DEFAULT_CUP_DIAMETER_DD = 0.4;
const ARM_LETTER_RADIUS_PX = 46; // on the screen
const MIN_ARM_LETTER_GAP_RADIANS = 0.6;
const ARM_DIRECTION_POINT_INDEX = 8;

const clampToPhotograph = (point) =>
  point.map((coordinate, axis) => Math.min(Math.max(coordinate, 0), state.image.size[axis] - 1));

const createPointMarkers = (points) => points.map((point) => createCircleMarker(point, 3));

function createEdgeShapes(points, width) {
  const computeNormal = (index) =>
    computeAngle(points[Math.max(index - 2, 0)], points[index + 2] ?? points.at(-1)) + Math.PI / 2;
  return [-width / 2, width / 2].map((offset) =>
    createPolyline(
      points.map((point, index) => offsetPoint(point, computeNormal(index), offset)),
      { class: "edge" },
    ),
  );
}

const MOVE_KEYS = mapKeys(ARROW_DIRECTIONS, (direction) => (draft) => {
  const offset = scaleVector(direction, MOVE_STEP_DD * state.image.disc.diameter);
  return { ...draft, centre: clampToPhotograph(addVectors(draft.centre, offset)) };
});

const RESIZE_KEYS = mapKeys(RESIZE_STEPS, (step) => (draft) => ({
  ...draft,
  size: draft.size * RESIZE_FACTOR ** step,
}));

const CIRCLE_TOOL = {
  createShapes: ({ centre: [cx, cy], size }) => [
    createSvg("circle", { class: "handle", cx, cy, r: size / 2 }),
    createSvg("circle", { class: "handle resize", cx: cx + size / 2, cy, r: size / 12 }),
  ],
  click: (draft, centre) => ({ ...draft, centre }),
  drag: (draft, start, point, element) =>
    element.matches(".resize")
      ? { ...draft, size: 2 * computeDistance(draft.centre, point) }
      : { ...draft, centre: clampToPhotograph(addVectors(draft.centre, subtractVectors(point, start))) },
  keys: { ...MOVE_KEYS, ...RESIZE_KEYS },
};

const DISC_TOOL = {
  ...CIRCLE_TOOL,
  title: "disc edit",
  createDraft: () => ({ centre: [state.image.disc.x, state.image.disc.y], size: state.image.disc.diameter }),
  getHint: () => "Click the disc's centre, drag the circle or its handle, or use the arrows, + and −. Enter saves.",
  buildEdit: ({ centre: [x, y], size }) => ({
    kind: "disc",
    summary: "Move the disc",
    fields: { x, y, diameter: size },
  }),
};

const CUP_TOOL = {
  ...CIRCLE_TOOL,
  title: "cup edit",
  createDraft() {
    const { cup, disc } = state.image;
    const { x, y } = cup ?? disc;
    return { centre: [x, y], size: cup?.vertical_diameter ?? DEFAULT_CUP_DIAMETER_DD * disc.diameter };
  },
  getHint: () =>
    "Fit the circle to the cup's top and bottom: click, drag, or use the arrows, + and −. Enter saves. D: no visible cup.",
  keys: { ...CIRCLE_TOOL.keys, d: (draft) => ({ ...draft, isAbsent: true, isFinal: true }) },
  buildEdit: ({ centre: [x, y], size, isAbsent }) =>
    isAbsent
      ? { kind: "cup", summary: "Remove the cup", fields: { visible: false } }
      : { kind: "cup", summary: "Set the cup", fields: { x, y, diameter: size } },
};

const FOVEA_TOOL = {
  title: "fovea edit",
  createDraft() {
    const { values, size } = state.image;
    return { centre: "fovea_x" in values ? [values.fovea_x, values.fovea_y] : scaleVector(size, 0.5) };
  },
  getHint: () => "Click the fovea, or use the arrows and Enter.",
  createShapes: ({ centre }) => [createCrosshair(centre), createCircleMarker(centre, 18)],
  click: (_draft, centre) => ({ centre, isFinal: true }),
  keys: MOVE_KEYS,
  buildEdit: ({ centre: [x, y] }) => ({ kind: "fovea", summary: "Move the fovea", fields: { x, y } }),
};

const WIDTH_TOOL = {
  title: "width edit",
  createDraft(segment) {
    const vessel = getZoneBVessel(segment);
    return {
      segment,
      measuredSegments: vessel?.segments.map((id) => state.image.segments[id]) ?? [segment],
      edgePoints: [],
      size: vessel?.width_px ?? segment.width_px ?? segment.mask_width_px,
    };
  },
  getHint: ({ size }) =>
    `Width ${formatImageLength(size)}. Click one edge and then the other, or use + and −. Enter saves.`,
  createShapes: ({ measuredSegments, size, edgePoints }) => [
    ...measuredSegments.flatMap(({ points }) => createEdgeShapes(points, size)),
    ...createPointMarkers(edgePoints),
  ],
  click(draft, point) {
    if (draft.edgePoints.length !== 1) return { ...draft, edgePoints: [point] };
    const [firstPoint] = draft.edgePoints;
    return { ...draft, edgePoints: [firstPoint, point], size: computeDistance(firstPoint, point) };
  },
  keys: RESIZE_KEYS,
  buildEdit: ({ segment, size }) => ({
    kind: "width",
    summary: `Set a width to ${formatImageLength(size)}`,
    fields: { segment: createReference(segment), width_px: size },
  }),
};

function finishDrawing(draft, label) {
  if (draft.points.length < 2) throw new UserError("Click at least two points along the vessel.");
  return { ...draft, label, isFinal: true };
}

const DRAW_TOOL = {
  title: "drawing",
  createDraft: () => ({ points: [], size: DEFAULT_DRAWN_WIDTH_DD * state.image.disc.diameter }),
  getHint: ({ size }) =>
    `Click along the vessel; Z removes a point. Width ${formatImageLength(size)}: + and −. A, V or U saves.`,
  createShapes: ({ points, size }) => [
    ...(points.length > 1 ? createEdgeShapes(points, size) : []),
    ...createPointMarkers(points),
  ],
  click: (draft, point) => ({ ...draft, points: [...draft.points, point] }),
  keys: {
    ...RESIZE_KEYS,
    ...mapKeys({ a: "artery", v: "vein", u: "unknown" }, (label) => (draft) => finishDrawing(draft, label)),
    enter() {
      throw new UserError("Press A, V or U to save the drawing as an artery, a vein or unknown.");
    },
  },
  buildEdit: ({ points, size, label }) => ({
    kind: "draw",
    summary: `Draw a vessel as ${label}`,
    fields: { points, label, width_px: size },
  }),
};

function getJoinHint({ candidates, index }) {
  if (!candidates) return "Searching for possible joins…";
  if (!candidates.length)
    return "No join is possible from this segment. Select the last segment before the gap, or draw the vessel.";
  return `Join ${index + 1} of ${candidates.length}: ${candidates[index].label}. Enter saves, ] and [ choose another. Or click the other vessel.`;
}

function acceptJoinCandidate(draft) {
  const candidate = draft.candidates?.[draft.index];
  if (!candidate) throw new UserError(getJoinHint(draft));
  return { ...draft, other: candidate.reference, isFinal: true };
}

const JOIN_TOOL = {
  title: "join",
  createDraft: (segment) => ({ segment, candidates: null, index: 0 }), // the server supplies `candidates`
  getHint: getJoinHint,
  createShapes({ segment, candidates, index }) {
    const candidate = candidates?.[index];
    const shapes = [createPolyline(segment.points)];
    if (candidate) shapes.push(createPolyline(candidate.points), createPolyline(candidate.bridge, { class: "bridge" }));
    return shapes;
  },
  click(draft, _point, segment) {
    if (!segment) throw new UserError("Click a vessel to join to.");
    return { ...draft, other: createReference(segment), isFinal: true };
  },
  keys: {
    ...mapKeys({ "]": 1, "[": -1 }, (step) => (draft) => {
      const count = draft.candidates?.length;
      if (!count) throw new UserError(getJoinHint(draft));
      return { ...draft, index: (draft.index + step + count) % count };
    }),
    enter: acceptJoinCandidate,
  },
  buildEdit: ({ segment, other }) => ({
    kind: "join",
    summary: "Join across a gap",
    fields: { segment: createReference(segment), other },
  }),
};

function createArmShapes({ junction, arms }) {
  const centre = [junction.x, junction.y];
  const polylines = arms.map((arm) => getArmPoints(arm, junction.id));
  const directions = polylines.map((points) =>
    computeAngle(centre, points[ARM_DIRECTION_POINT_INDEX] ?? points.at(-1)),
  );
  const letters = separateAngles(directions, MIN_ARM_LETTER_GAP_RADIANS).map((angle, index) => {
    const [x, y] = offsetPoint([0, 0], angle, ARM_LETTER_RADIUS_PX);
    return createSvg("text", { x, y, class: "letter" }, formatArmLetter(index));
  });
  return [
    ...polylines.map((points) => createPolyline(points.slice(0, 2 * ARM_DIRECTION_POINT_INDEX))),
    createMarker(centre, {}, createSvg("circle", { r: 8 }), ...letters),
  ];
}

const REGROUP_TOOL = {
  title: "regrouping",
  createDraft(junction) {
    const arms = getArms(junction.id);
    if (arms.length < 2) throw new UserError("This junction has fewer than two arms, so it cannot be regrouped.");
    const treeIds = [...new Set(arms.map((arm) => arm.tree))];
    return { junction, arms, groupIndices: arms.map((arm) => treeIds.indexOf(arm.tree)) };
  },
  getHint: () => "Give the same number to the arms of one vessel. Enter saves.",
  createShapes: createArmShapes,
  keys: {},
  buildEdit: ({ junction, arms, groupIndices }) => ({
    kind: "regroup",
    summary: "Regroup a junction",
    fields: {
      junction: { id: junction.id, at: [junction.x, junction.y] },
      arms: arms.map((arm) => createReference(arm, getArmPoints(arm, junction.id)[1])),
      groups: [...Map.groupBy(arms.keys(), (index) => groupIndices[index]).values()],
    },
  }),
};

export const TOOLS = {
  disc: DISC_TOOL,
  cup: CUP_TOOL,
  fovea: FOVEA_TOOL,
  width: WIDTH_TOOL,
  draw: DRAW_TOOL,
  join: JOIN_TOOL,
  regroup: REGROUP_TOOL,
};
