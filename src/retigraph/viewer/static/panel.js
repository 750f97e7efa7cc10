// The side panel of the image screen.
import { buildLink } from "./address.js";
import { revealPoint } from "./canvas.js";
import {
  createDefinition,
  createHtml,
  createMutedText,
  createRow,
  createTable,
  findElement,
  findElements,
  setText,
} from "./dom.js";
import { formatArmLetter, formatColumnName, formatTime, formatValue, joinParts } from "./format.js";
import {
  formatImageLength,
  formatVesselTag,
  getAvrCandidates,
  getExpectedLabel,
  getPendingEdits,
  getSelectedSegment,
  getTree,
  getZoneBVessel,
} from "./image_model.js";
import { setSelection } from "./selection.js";
import { state } from "./state.js";
import { dispatchIdleCommand } from "./state_machine.js";
import { getActiveTool, pushDraft } from "./tool_session.js";

const NO_SELECTION_HINT = "Click a vessel; or press Q for doubtful vessels, S for those in AVR, N for every tree.";
const REGION_SUMMARY_COLUMNS = ["visible_fraction", "vessel_density"];

const createSelectHandler = (selection, point) => () =>
  dispatchIdleCommand(() => {
    setSelection(selection);
    if (point) revealPoint(point);
  });

function formatReview({ grader, time, reason, in_force, withdrawn_at, avr }) {
  const seenAvr = `AVR was ${formatValue(avr)}`;
  if (withdrawn_at) return joinParts(`Withdrawn review by ${grader}`, formatTime(time), reason);
  if (!in_force) return joinParts(`Review of another revision by ${grader}`, formatTime(time), seenAvr, reason);
  const hasAvrChanged = formatValue(avr) !== formatValue(state.image.values.avr);
  return joinParts(`Reviewed by ${grader}`, formatTime(time), hasAvrChanged && seenAvr, reason);
}

function createVisitLink(other) {
  const href = buildLink("visits", { ...state.names, other_dataset: other.dataset, other: other.image });
  const title = other.visit === null ? other.image : `visit ${other.visit} (${other.image})`;
  return createHtml("a", { href }, `Compare with ${title}`);
}

function renderHeading({ names, values, metadata, concerns, reviews, visits }) {
  setText("#name", [names.dataset, names.image].filter(Boolean).join(" / "));
  setText("#metadata", joinParts(...Object.entries(metadata).map(([name, value]) => `${name} ${formatValue(value)}`)));
  const verdict = values.gradable ? "gradable" : `not gradable: ${values.reason ?? "not analysed yet"}`;
  const duplicateNote = values.duplicate_of && `duplicate of ${values.duplicate_of}`;
  setText(
    "#verdict",
    joinParts(
      values.eye && `${values.eye} eye`,
      values.upside_down && "upside down",
      verdict,
      duplicateNote,
      values.method,
    ),
  );
  findElement("#verdict").classList.toggle("warning", !values.gradable);
  setText("#concerns", concerns.join("; "));
  const createReviewItem = (review) => createHtml("li", {}, formatReview(review));
  findElement("#reviewed").replaceChildren(...reviews.filter((review) => review.in_force).map(createReviewItem));
  findElement("#other-reviews").replaceChildren(...reviews.filter((review) => !review.in_force).map(createReviewItem));
  findElement("#visits").replaceChildren(...visits.map(createVisitLink));
}

function renderMainMeasures({ values, missing_reasons }) {
  setText("#avr", formatValue(values.avr));
  setText(
    "#interval",
    values.avr_low ? `95% interval ${values.avr_low.toFixed(2)} to ${values.avr_high.toFixed(2)}` : "",
  );
  setText("#why", missing_reasons.avr ?? "");
  const equivalents = ["crae", "crve"].map(
    (name) => values[`${name}_px`] && `${formatColumnName(name)} ${formatImageLength(values[`${name}_px`])}`,
  );
  setText(
    "#equivalents",
    joinParts(...equivalents, equivalents[0] && values.scale_source === "estimated" && "scale estimated"),
  );
  setText(
    "#cup-to-disc",
    `Cup to disc: ${values.cup_to_disc?.toFixed(2) ?? missing_reasons.cup_to_disc ?? "not measured"}`,
  );
}

function createVesselTable(label, heading) {
  const vessels = getAvrCandidates().filter((vessel) => vessel.label === label);
  const rows = vessels.map((vessel) =>
    createRow([formatVesselTag(vessel), formatImageLength(vessel.width_px)], {
      onclick: createSelectHandler({ segment: vessel.segments[0] }, vessel.position),
      title: vessel.name,
      "data-segment-id": vessel.segments[0],
      class: vessel.in_avr ? "" : "not-in-avr",
    }),
  );
  return createTable([createHtml("span", {}, createHtml("i", { class: label }), heading), ""], rows);
}

function createCorrectionItem({ summary, grader, time, reason, in_force, polylines, note }, index) {
  const onclick = createSelectHandler({ correction: index }, polylines[0]?.[0]);
  const details = joinParts(
    !in_force && "not applied: its vessel is not in the graph",
    grader,
    formatTime(time),
    reason,
  );
  return createHtml(
    "li",
    { class: in_force ? "" : "lost" },
    createHtml("button", { onclick }, summary),
    createHtml("p", { class: "warning" }, note ?? ""),
    createMutedText(details),
  );
}

function createRegionTable(regions) {
  const rows = regions.map(({ name, values, missing_reason }) => {
    const cells = REGION_SUMMARY_COLUMNS.map((column) =>
      column in values ? formatValue(values[column]) : createMutedText(missing_reason ?? formatValue(null)),
    );
    return createRow([formatColumnName(name), ...cells], {
      onclick: createSelectHandler({ region: name }),
      "data-region": name,
    });
  });
  return createTable(["Region", "Visible", "Vessel density"], rows);
}

function createMeasureDefinitions({ values, missing_reasons }) {
  return Object.entries(state.session.descriptions).flatMap(([name, description]) => {
    const text = name in missing_reasons ? createMutedText(missing_reasons[name]) : formatValue(values[name]);
    return createDefinition(formatColumnName(name), text, description);
  });
}

export function renderPanel() {
  const { image } = state;
  renderHeading(image);
  if (!image.segments) return;
  renderMainMeasures(image);
  findElement("#in-avr").replaceChildren(createVesselTable("artery", "Arteries"), createVesselTable("vein", "Veins"));
  findElement("#corrections").replaceChildren(...image.corrections.map(createCorrectionItem));
  findElement("#region-table").replaceChildren(createRegionTable(image.regions));
  findElement("#all-measures").replaceChildren(...createMeasureDefinitions(image));
  setText("#gradable", image.values.gradable ? "Reject" : "Accept");
}

function describeSelection() {
  const segment = getSelectedSegment();
  const tree = getTree(segment);
  if (!segment) return NO_SELECTION_HINT;
  if (!tree) return segment.is_dropped ? "This segment is dropped." : "This segment is in no tree.";
  const title = `Tree ${tree.id}: ${getExpectedLabel(segment)}`;
  if (getPendingEdits().length) return title; // the other values may be about to change
  const vessel = getZoneBVessel(segment);
  return joinParts(
    tree.confidence ? `${title}, confidence ${tree.confidence.toFixed(2)}` : title,
    vessel && `${vessel.name}, ${formatImageLength(vessel.width_px)}`,
    segment.avr_note,
  );
}

/** Render the parts of the panel that depend on the selection, the tool or the pending edits. */
export function renderSelection() {
  const { image, selection, tool } = state;
  const segment = getSelectedSegment();
  setText("#selected", tool ? getActiveTool().getHint(tool.draft) : describeSelection());
  findElement("#tool-actions").hidden = !tool;
  for (const button of findElements("#tree-actions button")) button.disabled = !segment && tool?.name !== "draw";
  const hasPendingEdits = getPendingEdits().length > 0;
  findElement("#undo").disabled = !(tool ? tool.undoStack.length : hasPendingEdits || image.corrections.length);
  findElement("#redo").disabled = !(tool ? tool.redoStack.length : hasPendingEdits || image.undone_count);
  const selectedVesselId = getZoneBVessel(segment)?.segments[0];
  for (const row of findElements("#in-avr tbody tr")) {
    row.classList.toggle("selected", Number(row.dataset.segmentId) === selectedVesselId);
  }
  for (const row of findElements("#region-table tbody tr"))
    row.classList.toggle("selected", row.dataset.region === selection.region);
  for (const [index, menu] of findElements("#arms select").entries())
    menu.selectedIndex = tool.draft.groupIndices[index];
}

function createArmMenu(arm, armIndex, arms) {
  const onchange = ({ target }) => {
    const { draft } = state.tool;
    pushDraft({ ...draft, groupIndices: draft.groupIndices.with(armIndex, target.selectedIndex) });
  };
  const menu = createHtml(
    "select",
    { onchange },
    ...arms.map((_arm, index) => createHtml("option", {}, String(index + 1))),
  );
  return createHtml(
    "label",
    {},
    createHtml("i", { class: arm.label }),
    `Arm ${formatArmLetter(armIndex)} belongs to vessel `,
    menu,
  );
}

/** Render one menu for each arm of the junction that is being regrouped. */
export function renderArmMenus() {
  findElement("#arms").replaceChildren(...(state.tool?.draft.arms ?? []).map(createArmMenu));
}
