// The shapes over the photograph: the graph, the zone B vessels, landmarks, regions and the selection.
import { createCircleMarker, createCrosshair, createMarker, createPolyline } from "./canvas.js";
import { createSvg, findElement, joinClasses } from "./dom.js";
import { computeAngle, computeArea, computeDistance, offsetPoint, separateAngles } from "./geometry.js";
import {
  formatImageLength,
  formatVesselTag,
  getAvrCandidates,
  getExpectedLabel,
  getSelectedSegment,
  isExpectedDropped,
} from "./image_model.js";
import { state } from "./state.js";

const TAG_OFFSET_DD = 0.3; // from the outer end of a vessel's measured part to its tag
const MIN_TAG_GAP_RADIANS = 0.24;
const GOLDEN_ANGLE_DEGREES = 137.5; // between the hues of consecutive trees

/** Return a path along the parts of `points` for which `predicate` is true. */
function createPartialPath(points, predicate, attributes) {
  const commands = points.map((point, index) => `${index && predicate(point) ? "L" : "M"}${point}`);
  return createSvg("path", { d: commands.join(""), ...attributes });
}

/** Return a segment's shape. Between its measured `edges` the centreline is dotted, to leave the vessel visible. */
function createSegmentShape({ id, tree, points }, edges) {
  const { disc } = state.image;
  const computeRadius = (point) => computeDistance([disc.x, disc.y], point);
  const edgeRadii = edges.flat().map(computeRadius);
  const innerRadius = Math.min(...edgeRadii);
  const outerRadius = Math.max(...edgeRadii);
  const isMeasured = (point) => computeRadius(point) > innerRadius && computeRadius(point) < outerRadius;
  const shape = createSvg(
    "g",
    { "data-segment": id },
    createPolyline(points, { class: "hit-area" }),
    createPartialPath(points, (point) => !isMeasured(point), { class: "line" }),
  );
  if (edges.length) shape.append(createPartialPath(points, isMeasured, { class: "line measured" }));
  if (tree) shape.style.setProperty("--tree", `hsl(${tree * GOLDEN_ANGLE_DEGREES + 50} 90% 65%)`);
  return shape;
}

function createWidthShapes({ disc, values }) {
  const vessels = getAvrCandidates();
  const centre = [disc.x, disc.y];
  const angles = separateAngles(
    vessels.map(({ position }) => computeAngle(centre, position)),
    MIN_TAG_GAP_RADIANS,
  );
  return vessels.map((vessel, index) => {
    const tagRadius = computeDistance(centre, vessel.position) + TAG_OFFSET_DD * disc.diameter;
    const tagPosition = offsetPoint(centre, angles[index], tagRadius);
    return createSvg(
      "g",
      {
        class: joinClasses(vessel.label, values.avr && !vessel.in_avr && "not-in-avr"),
        "data-segment": vessel.segments[0],
      },
      ...vessel.edges.map((edge) => createPolyline(edge, { class: "edge" })),
      createPolyline([vessel.position, tagPosition], { class: "leader" }),
      createMarker(
        tagPosition,
        {},
        createSvg("text", { y: -7 }, formatVesselTag(vessel)),
        createSvg("text", { y: 7 }, formatImageLength(vessel.width_px)),
      ),
    );
  });
}

const createJunctionShape = ({ id, x, y, kind = "end" }) =>
  createCircleMarker([x, y], ["end", "link"].includes(kind) ? 2.5 : 4.5, { class: kind, "data-junction": id });

function createLandmarkShapes({ disc, cup, zone_radii_dd, values }) {
  const radiiDd = disc.is_found ? [0.5, ...zone_radii_dd] : [];
  const shapes = radiiDd.map((radiusDd) =>
    createSvg("circle", { cx: disc.x, cy: disc.y, r: radiusDd * disc.diameter }),
  );
  if (cup) shapes.push(createSvg("polygon", { id: "cup", points: cup.outline.join(" ") }));
  if ("fovea_x" in values) shapes.push(createCrosshair([values.fovea_x, values.fovea_y]));
  return shapes;
}

/** Return the regions' shapes, largest first, so that the pointer finds the smallest. */
function createRegionShapes(regions) {
  return regions
    .toSorted((first, second) => computeArea(second.outline) - computeArea(first.outline))
    .map(({ name, outline }) => createSvg("polygon", { "data-region": name, points: outline.join(" ") }));
}

export function renderGraph() {
  const { image } = state;
  const edgesBySegment = new Map(
    getAvrCandidates().flatMap(({ segments, edges }) => segments.map((id) => [id, edges])),
  );
  const segmentShapes = image.segments.map((segment) =>
    createSegmentShape(segment, edgesBySegment.get(segment.id) ?? []),
  );
  findElement("#vessels").replaceChildren(...segmentShapes);
  findElement("#widths").replaceChildren(...createWidthShapes(image));
  findElement("#junctions").replaceChildren(...image.junctions.map(createJunctionShape));
  findElement("#zones").replaceChildren(...createLandmarkShapes(image));
  findElement("#regions").replaceChildren(...createRegionShapes(image.regions));
}

/** Update the classes that set colour and visibility. They change far more often than the shapes. */
export function renderGraphStyles() {
  const { image, layers, selection } = state;
  const selectedTree = getSelectedSegment()?.tree;
  for (const [name, isShown] of Object.entries(layers))
    findElement("#canvas").classList.toggle(`show-${name}`, isShown);
  const shapes = findElement("#vessels").children;
  for (const segment of image.segments) {
    const emphasis = selectedTree && (segment.tree === selectedTree ? "selected" : "dimmed");
    const classes = joinClasses(getExpectedLabel(segment), isExpectedDropped(segment) && "dropped", emphasis);
    shapes[segment.id].setAttribute("class", classes);
  }
  for (const shape of findElement("#regions").children) {
    shape.classList.toggle("selected", shape.dataset.region === selection.region);
  }
}

export function createSelectionShapes() {
  const segment = getSelectedSegment();
  if (segment) return [segment.points[0], segment.points.at(-1)].map((point) => createCircleMarker(point, 7));
  const polylines = state.image.corrections[state.selection.correction]?.polylines ?? [];
  return polylines.map((points) => (points.length > 1 ? createPolyline(points) : createCrosshair(points[0])));
}
