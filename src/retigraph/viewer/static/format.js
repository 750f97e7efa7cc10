// Formatting of numbers, names and times for display.

export const NULL_TEXT = "–";

function formatFloat(value) {
  const magnitude = Math.abs(value);
  if (magnitude >= 100) return value.toFixed(1);
  return magnitude >= 0.1 ? value.toFixed(3) : value.toPrecision(3);
}

export function formatValue(value) {
  if (value === null || value === undefined) return NULL_TEXT;
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : formatFloat(value);
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** Format `value` with its sign and `digitCount` decimals. */
export function formatSigned(value, digitCount) {
  const options = { signDisplay: "exceptZero", minimumFractionDigits: digitCount, maximumFractionDigits: digitCount };
  return value.toLocaleString("en", options).replace("-", "−");
}

/** Format `lengthPx` in microns, or in pixels if `umPerPx` is undefined. */
export const formatLength = (lengthPx, umPerPx) =>
  umPerPx ? `${(lengthPx * umPerPx).toFixed(0)} µm` : `${lengthPx.toFixed(1)} px`;

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const formatProgress = ({ done, remaining }) =>
  `${done.toLocaleString("en")} done, ${remaining.toLocaleString("en")} remaining`;

/** Convert a column name to a heading: "crae_um" becomes "CRAE µm". */
export const formatColumnName = (name) =>
  name
    .replaceAll("_", " ")
    .replace(/\b(avr|crae|crve|dd|b|c)\b/g, (word) => word.toUpperCase())
    .replace(/\bum\b/, "µm");

export const formatTime = (isoTime) =>
  new Date(isoTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** Return "A" for the first arm of a junction, "B" for the second, and so on. */
export const formatArmLetter = (index) => String.fromCharCode("A".charCodeAt(0) + index);

/** Join the truthy `parts` with a separator. */
export const joinParts = (...parts) => parts.filter(Boolean).join(" · ");
