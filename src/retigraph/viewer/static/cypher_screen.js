// The Cypher screen. The address holds the query, its parameters, and whether it has been run.
import { buildLink } from "./address.js";
import { sendPost, UserError } from "./api.js";
import { createHtml, createRow, createTable, findElement, setText, showMessage, showTemplate } from "./dom.js";
import { formatCount, formatValue } from "./format.js";
import { getScreenSignal, replaceRequest, state, updateAddress } from "./state.js";

const SIGNIFICANT_DIGITS = 6; // mean tortuosities differ in the fourth or fifth

const readForm = () => ({ cypher: findElement("#cypher").value, params: findElement("#params").value });

function fillForm({ cypher = "", params = "" }) {
  findElement("#cypher").value = cypher;
  findElement("#params").value = params;
}

function parseQuery() {
  const { cypher, params } = readForm();
  try {
    return { cypher, params: JSON.parse(params.trim() || "{}") };
  } catch (error) {
    throw new UserError(`The parameters are not JSON, such as {"dataset": "study", "limit": 20}: ${error.message}`);
  }
}

/** `link` is the image that the cell names, or null. Its dataset is null if several have an image of that name. */
function createCell(value, link) {
  const isFloat = typeof value === "number" && !Number.isInteger(value);
  const text = isFloat ? String(Number(value.toPrecision(SIGNIFICANT_DIGITS))) : formatValue(value);
  if (!link) return text;
  return createHtml(
    "a",
    { href: link.dataset ? buildLink("image", link) : buildLink("images", { search: link.image }) },
    text,
  );
}

function renderResult({ columns, rows, links, has_more, warnings }) {
  const tableRows = rows.map((values, rowIndex) =>
    createRow(values.map((value, columnIndex) => createCell(value, links[rowIndex][columnIndex]))),
  );
  findElement("#rows").replaceChildren(createTable(columns, tableRows));
  const rowCount = formatCount(rows.length, "row");
  setText("#about", has_more ? `The first ${rowCount}; the CSV has them all.` : rowCount);
  showMessage(warnings.join("\n"));
}

async function runQuery() {
  const signal = replaceRequest();
  updateAddress({ ...readForm(), ran: "1" });
  showMessage("");
  findElement("#rows").replaceChildren();
  setText("#about", "Running…");
  try {
    renderResult(await sendPost("query", parseQuery(), { signal }));
  } catch (error) {
    if (!signal.aborted) setText("#about", "");
    throw error;
  }
}

async function downloadCsv() {
  showMessage("");
  const file = await sendPost("query.csv", parseQuery(), { signal: getScreenSignal(), bodyType: "blob" });
  createHtml("a", { href: URL.createObjectURL(file), download: "query.csv" }).click();
}

/** The message describes the previous query, so it is cleared. */
function handleQueryChange() {
  showMessage("");
  updateAddress({ ...readForm(), ran: "" });
}

function handleKeyDown(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runQuery();
}

export async function showCypherScreen() {
  showTemplate("#cypher-screen");
  const { address, session } = state;
  const library = session.library.map((query) => ({ ...query, params: JSON.stringify(query.params) }));
  const menu = findElement("#library");
  menu.append(...library.map(({ name }) => createHtml("option", {}, name)));
  fillForm(address.cypher || address.params ? address : library[0]);
  menu.selectedIndex = library.findIndex(({ cypher }) => cypher === readForm().cypher);
  menu.onchange = () => {
    fillForm(library[menu.selectedIndex]);
    handleQueryChange();
  };
  findElement("#cypher").oninput = handleQueryChange;
  findElement("#params").oninput = handleQueryChange;
  findElement("#run").onclick = runQuery;
  findElement("#download").onclick = downloadCsv;
  document.addEventListener("keydown", handleKeyDown, { signal: getScreenSignal() });
  if (address.ran) await runQuery();
}
