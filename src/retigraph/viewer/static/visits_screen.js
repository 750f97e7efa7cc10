// Two visits of one eye: the later warped onto the earlier, or side by side if they cannot be registered.
import { buildLink } from "./address.js";
import { fetchPhotograph, sendGet } from "./api.js";
import { createMarker, createPolyline, enablePointerInput, fitViewport, showPhotograph } from "./canvas.js";
import {
  createHtml,
  createMutedText,
  createRow,
  createSvg,
  createTable,
  findElement,
  findElements,
  joinClasses,
  setText,
  showTemplate,
} from "./dom.js";
import { formatSigned, formatValue, NULL_TEXT } from "./format.js";
import { getKeyName } from "./keys.js";
import { getScreenSignal, state } from "./state.js";

const TORTUOSITY_SCALE = 1000; // a typical change is under 0.001

const formatRatio = (ratio) => `${formatSigned(100 * (ratio - 1), 0)}%`;
const formatTortuosityChange = (change) => formatSigned(TORTUOSITY_SCALE * change, 2);
const formatAvrChange = (change) => formatSigned(change, 3);

// An estimate is {value, low, high}, or null.
const formatInterval = ({ low, high }, format) => `${format(low)} to ${format(high)}`;
const excludesValue = (estimate, value) => estimate !== null && (estimate.low > value || estimate.high < value);

/** Return table cells for the value and its interval. The value is bold if the interval excludes `nullValue`. */
function createEstimateCells(estimate, format, nullValue) {
  if (!estimate) return [NULL_TEXT, ""];
  const value = createHtml(excludesValue(estimate, nullValue) ? "b" : "span", {}, format(estimate.value));
  return [value, createMutedText(formatInterval(estimate, format))];
}

function selectVessel(index) {
  for (const element of findElements("[data-vessel]"))
    element.classList.toggle("selected", element.dataset.vessel === index);
}

function createVesselShape({ name, label, width_ratio, polylines, position }, index) {
  const isTagged = name || excludesValue(width_ratio, 1);
  return createSvg(
    "g",
    { class: joinClasses(label, isTagged && "tagged"), "data-vessel": index },
    ...polylines.flatMap((points) => [
      createPolyline(points, { class: "hit-area" }),
      createPolyline(points, { class: "line" }),
    ]),
    createMarker(position, {}, createSvg("text", {}, width_ratio ? formatRatio(width_ratio.value) : "")),
  );
}

function createVesselRow(vessel, index) {
  const name = vessel.name ?? `${vessel.label ?? "vessel"} ${vessel.id}`;
  const cells = [
    createHtml(
      "span",
      {},
      createHtml("i", { class: vessel.label }),
      vessel.labels_differ ? `${name} (labels differ)` : name,
    ),
    ...createEstimateCells(vessel.width_ratio, formatRatio, 1),
    ...createEstimateCells(vessel.tortuosity_change, formatTortuosityChange, 0),
  ];
  return createRow(cells, { "data-vessel": index, onclick: () => selectVessel(String(index)) });
}

function renderVisit(selector, { dataset, image, visit, avr }) {
  const link = createHtml("a", { href: buildLink("image", { dataset, image }) }, image);
  findElement(selector).append(link, `${visit === null ? "" : `, visit ${visit}`}: AVR ${formatValue(avr)}`);
}

function renderChanges({ avr_change, avr_change_missing_reason, error_px, vessels }) {
  setText("#avr", avr_change ? formatAvrChange(avr_change.value) : NULL_TEXT);
  setText(
    "#interval",
    avr_change ? `95% interval ${formatInterval(avr_change, formatAvrChange)}` : avr_change_missing_reason,
  );
  setText(
    "#about",
    `From the vessels matched in both, aligned to ${error_px.toFixed(1)} px. Bold: the interval excludes no change.`,
  );
  const headings = ["Vessel", "Width", "95% interval", `Tortuosity ×${TORTUOSITY_SCALE}`, "95% interval"];
  findElement("#rows").replaceChildren(createTable(headings, vessels.map(createVesselRow)));
  findElement("#matches").replaceChildren(...vessels.map(createVesselShape));
}

function renderBlend() {
  findElement("#later").style.opacity = findElement("#blend").value;
}

function handleKeyDown(event) {
  if (event.target.matches("input[type=text]")) return;
  const key = getKeyName(event);
  if (key === "h") findElement("#canvas").classList.toggle("show-hidden");
  if (key !== " ") return;
  event.preventDefault();
  const slider = findElement("#blend");
  slider.value = slider.value < 0.5 ? 1 : 0;
  renderBlend();
}

function showAligned({ first, changes }, laterUrl, signal) {
  renderChanges(changes);
  showPhotograph("#later", laterUrl, first.size);
  fitViewport(first.size);
  findElement("#blend").oninput = renderBlend;
  renderBlend();
  document.addEventListener("keydown", handleKeyDown, { signal });
}

function showSideBySide({ first, second }, laterUrl) {
  const [firstWidth, height] = first.size;
  const secondWidth = (second.size[0] * height) / second.size[1];
  for (const element of findElements(".aligned-only")) element.hidden = true;
  showPhotograph("#later", laterUrl, [secondWidth, height]);
  findElement("#later").setAttribute("x", firstWidth);
  fitViewport([firstWidth + secondWidth, height]);
}

export async function showVisitsScreen() {
  const signal = getScreenSignal();
  showTemplate("#visits-screen");
  const comparison = await sendGet("visits", state.address, { signal });
  const { first, second, changes, warnings } = comparison;
  const fetchOriginal = ({ dataset, image }) => fetchPhotograph("photograph", { dataset, image }, signal);
  const [earlierUrl, laterUrl] = await Promise.all([
    fetchOriginal(first),
    changes ? fetchPhotograph("aligned", state.address, signal) : fetchOriginal(second),
  ]);
  findElement(".viewer").classList.remove("loading");
  findElement("#moved").hidden = Boolean(earlierUrl && laterUrl);
  renderVisit("#first", first);
  renderVisit("#second", second);
  findElement("#warnings").append(...warnings.map((warning) => createHtml("li", {}, warning)));
  showPhotograph("#photograph", earlierUrl, first.size);
  enablePointerInput((_point, element) => selectVessel(element.closest("[data-vessel]")?.dataset.vessel));
  if (changes) showAligned(comparison, laterUrl, signal);
  else showSideBySide(comparison, laterUrl);
}
