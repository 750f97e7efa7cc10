// The list of images and the review queue. The address holds the filters, the order and the page.
import { buildLink, encodeParameters } from "./address.js";
import { sendGet, UserError } from "./api.js";
import {
  createHtml,
  createRow,
  createTable,
  findElement,
  joinClasses,
  setText,
  showMessage,
  showTemplate,
} from "./dom.js";
import { formatColumnName, formatCount, formatProgress, formatValue } from "./format.js";
import { claimImage, resetSequence } from "./navigation.js";
import {
  addCloseListener,
  getScreenSignal,
  replaceRequest,
  state,
  subscribe,
  updateAddress,
  updateState,
} from "./state.js";

const TYPING_DEBOUNCE_MS = 200;

const scrollOffsets = new Map(); // by address, as each list was left

const isReviewQueue = () => state.address.screen === "review";
const buildImageLink = ({ dataset, image }) =>
  buildLink("image", { dataset, image, from: encodeParameters(state.address) });

function createHeading(column) {
  const { order, descending } = state.address;
  const title = formatColumnName(column);
  if (isReviewQueue() || column === "note") return title;
  const isSorted = order === column;
  const onclick = () => changeAddress({ order: column, descending: isSorted && !descending ? "1" : "" });
  return createHtml("button", { onclick }, isSorted ? `${title} ${descending ? "↓" : "↑"}` : title);
}

function createCell(row, column) {
  if (column === "image") return createHtml("a", { href: buildImageLink(row) }, row.image);
  return column === "note" ? row.note : formatValue(row[column]);
}

function createImageRow(row, columns) {
  const cells = columns.map((column) => createCell(row, column));
  return createRow(cells, { class: joinClasses(row.is_duplicate && "duplicate") });
}

/** Open the first image of the queue, from this page on, that no other grader has claimed. */
async function startReviewing(firstPage, signal) {
  let page = firstPage;
  let skip = Number(state.address.skip) || 0;
  while (true) {
    for (const row of page.rows) {
      if ((await claimImage(row, signal)) !== "claimed") continue;
      location.hash = buildImageLink(row);
      return;
    }
    if (!page.has_more) throw new UserError("Other graders have claimed or reviewed all of these images.");
    skip += page.page_size;
    page = await sendGet("images", { ...state.address, skip }, { signal });
  }
}

function renderPage(page, skip, signal) {
  const { columns, rows, has_more, page_size } = page;
  findElement("#rows").replaceChildren(
    createTable(
      columns.map(createHeading),
      rows.map((row) => createImageRow(row, columns)),
    ),
  );
  Object.assign(findElement("#previous"), {
    disabled: !skip,
    onclick: () => changeAddress({ skip: Math.max(0, skip - page_size) }),
  });
  Object.assign(findElement("#next"), {
    disabled: !has_more,
    onclick: () => changeAddress({ skip: skip + page_size }),
  });
  Object.assign(findElement("#start"), {
    hidden: !isReviewQueue() || !rows.length,
    onclick: () => startReviewing(page, signal),
  });
}

async function loadPage({ signal = replaceRequest(), scrollOffset } = {}) {
  const skip = Number(state.address.skip) || 0;
  const page = await sendGet("images", state.address, { signal });
  resetSequence();
  updateState({ progress: null });
  showMessage("");
  renderPage(page, skip, signal);
  if (scrollOffset) findElement("main").scrollTop = scrollOffset;
  const range = page.rows.length ? `${skip + 1} to ${skip + page.rows.length}` : "";
  setText("#about", range);
  const counts = await sendGet(isReviewQueue() ? "progress" : "total", state.address, { signal });
  setText(
    "#about",
    isReviewQueue() ? formatProgress(counts) : (range && `${range} of `) + formatCount(counts.total, "image"),
  );
}

function changeAddress(changes) {
  updateAddress({ skip: 0, ...changes });
  loadPage();
}

function handleFilterInput({ target }) {
  updateAddress({ skip: 0, [target.name]: target.value });
  const signal = replaceRequest();
  setTimeout(() => signal.aborted || loadPage({ signal }), target.matches("input") ? TYPING_DEBOUNCE_MS : 0);
}

function initialiseFilters() {
  const { datasets, metadata_columns, statuses, is_masked } = state.session;
  const form = findElement("#filters");
  const { elements } = form;
  for (const [name, options] of Object.entries({ dataset: datasets, status: statuses, column: metadata_columns })) {
    elements[name].append(...options.map((value) => createHtml("option", { value }, value)));
    elements[name].hidden = !options.length;
  }
  for (const element of elements) element.value = state.address[element.name] ?? "";
  elements.search.hidden = is_masked;
  elements.value.hidden = elements.column.hidden;
  form.oninput = handleFilterInput;
  form.onsubmit = (event) => event.preventDefault();
}

function handleKeyDown({ key, target }) {
  if (key === "Enter" && target === document.body && isReviewQueue()) findElement("#start").click();
}

export function showListScreen() {
  showTemplate("#list-screen");
  initialiseFilters();
  document.addEventListener("keydown", handleKeyDown, { signal: getScreenSignal() });
  addCloseListener(() => scrollOffsets.set(encodeParameters(state.address), findElement("main").scrollTop));
  const scrollOffset = scrollOffsets.get(encodeParameters(state.address));
  let isWaitingForEdits = state.pendingEdits.length > 0; // they may change the rows
  subscribe(() => {
    if (!isWaitingForEdits || state.pendingEdits.length) return;
    isWaitingForEdits = false;
    loadPage({ scrollOffset: findElement("main").scrollTop || scrollOffset });
  });
  return loadPage({ scrollOffset });
}
