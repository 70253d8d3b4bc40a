// Formats numbers and times in the same way as the terminal output.

const UNKNOWN = "–";
const grouping = new Intl.NumberFormat("en-US");

/**
 * The mark is `~` for an estimate, and `>` for a lower bound.
 * @type {(count: number | null, mark?: string) => string}
 */
export const grouped = (count, mark = "") =>
  count === null ? UNKNOWN : mark + grouping.format(count);

/** @type {(method: string) => string} */
export const markOfMethod = (method) => (method === "o200k_base" ? "" : "~");

/** @type {(totals: {calls_without_usage: number}) => string} */
export const markOfUsage = (totals) => (totals.calls_without_usage > 0 ? ">" : "");

/** @type {(share: number, digits?: number) => string} */
export const percent = (share, digits = 0) => `${(share * 100).toFixed(digits)}%`;

/** @type {(text: string) => string} */
export const sentence = (text) => text.replace(/^(a|an|the|no) /, capitalised).replace(/\.?$/, ".");

/** @type {(text: string) => string} */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(number: number, digits?: number) => string} */
const padded = (number, digits = 2) => String(Math.floor(number)).padStart(digits, "0");

/** @type {(millis: number | null) => string} */
export function duration(millis) {
  if (millis === null) return UNKNOWN;
  if (millis < 9.95) return `${millis.toFixed(1)} ms`;
  if (millis < 999.5) return `${millis.toFixed(0)} ms`;
  if (millis < 59_995) return `${(millis / 1000).toFixed(2)} s`;
  const seconds = Math.round(millis / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${padded(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h ${padded((seconds / 60) % 60)}m`;
}

/** @type {(seconds: number | null) => string} */
export const inSeconds = (seconds) => duration(seconds === null ? null : seconds * 1e3);

/** @type {(amount: number | null) => string} */
export function dollars(amount) {
  if (amount === null) return UNKNOWN;
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  return `$${amount.toFixed(amount === 0 || amount >= 1 ? 2 : 4)}`;
}

/** @type {(time: Date) => string} */
const clock = (time) =>
  [time.getHours(), time.getMinutes(), time.getSeconds()].map((part) => padded(part)).join(":");

const dayFormat = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric" });

/** @type {(moment: number | string) => string} */
export function dayAndTime(moment) {
  const time = new Date(moment);
  return `${dayFormat.format(time)} ${clock(time)}`;
}

/**
 * Shows a time from today to the millisecond, and any other time with its day.
 * @type {(moment: number) => string}
 */
export function shortTime(moment) {
  const time = new Date(moment);
  if (time.toDateString() !== new Date().toDateString()) return dayAndTime(moment);
  return `${clock(time)}.${padded(time.getMilliseconds(), 3)}`;
}

/**
 * Returns the smallest round step that divides `span` into at most `parts` parts.
 * @type {(span: number, parts: number) => number}
 */
export function roundStep(span, parts) {
  const magnitude = 10 ** Math.floor(Math.log10(span / parts));
  return magnitude * ([1, 2, 5].find((step) => step * magnitude * parts >= span) ?? 10);
}
