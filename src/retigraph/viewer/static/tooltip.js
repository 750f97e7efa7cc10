// The tooltip of the segment, junction or region under the pointer.
import { createDefinition, createHtml, findElement } from "./dom.js";
import { formatColumnName, formatValue } from "./format.js";
import { formatImageLength, getExpectedLabel, getTree } from "./image_model.js";
import { state } from "./state.js";

const POINTER_OFFSET_PX = 18;
const TREE_COLUMNS = ["label", "confidence", "quadrant", "tortuosity"];
const SEGMENT_COLUMNS = ["width_px", "length_px", "tortuosity", "branch_order", "zone_b_width_px"];
const JUNCTION_COLUMNS = ["kind", "branching_angle", "branching_coefficient", "junction_exponent", "crossing_angle"];

let pointerEvent = null; // the latest over the canvas

/** Return the {segment, junction, region} that a canvas element belongs to. Each may be undefined. */
export function getElementTargets(element) {
  const { segment, junction, region } =
    element?.closest("#canvas [data-segment], [data-junction], #canvas [data-region]")?.dataset ?? {};
  const { segments, junctions, regions } = state.image;
  return {
    segment: segments[segment],
    junction: junctions[junction],
    region: regions.find(({ name }) => name === region),
  };
}

function createSection(title, values, columns = Object.keys(values)) {
  const definitions = columns
    .filter((column) => column in values)
    .flatMap((column) =>
      column.endsWith("_px")
        ? createDefinition(formatColumnName(column.replace(/_px$/, "")), formatImageLength(values[column]))
        : createDefinition(formatColumnName(column), formatValue(values[column])),
    );
  return [createHtml("b", {}, title), createHtml("dl", {}, ...definitions)];
}

function createSections({ segment, junction, region }) {
  if (region) return createSection(formatColumnName(region.name), region.values);
  if (junction) return createSection(`junction ${junction.id}`, junction, JUNCTION_COLUMNS);
  if (!segment) return [];
  const tree = getTree(segment);
  return [
    ...(tree ? createSection(`tree ${tree.id}`, { ...tree, label: getExpectedLabel(segment) }, TREE_COLUMNS) : []),
    ...createSection(`segment ${segment.id}`, segment, SEGMENT_COLUMNS),
  ];
}

/** Render the tooltip for what is under the pointer now. A key can change that without a pointer event. */
export function renderTooltip() {
  const tooltip = findElement("#tooltip");
  const element =
    pointerEvent && !state.tool ? document.elementFromPoint(pointerEvent.clientX, pointerEvent.clientY) : null;
  const sections = createSections(getElementTargets(element));
  tooltip.hidden = !sections.length;
  if (tooltip.hidden) return;
  tooltip.replaceChildren(...sections);
  const stage = findElement(".stage").getBoundingClientRect();
  tooltip.style.left = `${Math.min(pointerEvent.clientX - stage.left + POINTER_OFFSET_PX, stage.width - tooltip.offsetWidth)}px`;
  tooltip.style.top = `${Math.min(pointerEvent.clientY - stage.top + POINTER_OFFSET_PX, stage.height - tooltip.offsetHeight)}px`;
}

export function enableTooltip() {
  const canvas = findElement("#canvas");
  const trackPointer = (event) => {
    pointerEvent = event;
    renderTooltip();
  };
  canvas.onpointermove = trackPointer;
  canvas.onpointerleave = () => trackPointer(null);
  new MutationObserver(() => canvas.isConnected && renderTooltip()).observe(canvas, { attributeFilter: ["viewBox"] });
}
