// Gets the page's data from toolspan's `/api/` routes or, in an exported file, from its snapshot.

/** @import { Call, Commands, Report, Rows, Search, Status, Waterfall } from "./types.d.ts" */

import { answerFromSnapshot, snapshot } from "./snapshot.js";

const TIME_LIMIT_MS = 60_000;

export class HttpError extends Error {
  /** @param {number | null} status It is `null` if no whole answer came. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {<T>(path: string, read: (response: Response) => Promise<T>, signal?: AbortSignal) => Promise<T>} */
async function request(path, read, signal) {
  try {
    const response = await fetch(`/api/${path}`, { signal });
    if (!response.ok) throw new HttpError(response.status, await response.text());
    return await read(response);
  } catch (error) {
    throw error instanceof HttpError ? error : new HttpError(null, "toolspan ui did not answer");
  }
}

/** @type {<T>(path: string, query?: URLSearchParams | Record<string, string>) => Promise<T>} */
async function get(path, query = {}) {
  const parameters = new URLSearchParams(query);
  if (snapshot) return answerFromSnapshot(path, parameters);
  const url = parameters.size ? `${path}?${parameters}` : path;
  return request(url, (response) => response.json(), AbortSignal.timeout(TIME_LIMIT_MS));
}

/** @type {(error: unknown) => null} */
function nullIfMissing(error) {
  if (error instanceof HttpError && error.status === 404) return null;
  throw error;
}

/** @type {Report | null} */
let report = null;
let version = -1;
/** @type {Commands | null} */
let commands = null;

/** @type {() => Promise<Status>} */
export async function getStatus() {
  /** @type {Status} */
  const status = await get("status");
  if (status.version !== version) report = null;
  version = status.version;
  return status;
}

/** @type {() => Promise<Report>} */
export async function getReport() {
  const asked = version;
  /** @type {Report} */
  const answer = report ?? (await get("report"));
  if (asked === version) report = answer;
  return answer;
}

/** @type {() => Promise<Commands>} */
export async function getCommands() {
  commands ??= /** @type {Commands} */ (await get("commands"));
  return commands;
}

/** @type {(query: URLSearchParams | Record<string, string>) => Promise<Rows>} */
export const getRows = (query) => get("calls", query);

/** @type {(id: string) => Promise<Call | null>} */
export const getCall = (id) => get(`calls/${encodeURIComponent(id)}`).catch(nullIfMissing);

/** @type {(id: string, scope: string, near: string) => Promise<Waterfall | null>} */
export const getWaterfall = (id, scope, near) =>
  get(`calls/${encodeURIComponent(id)}/waterfall`, { scope, near }).catch(nullIfMissing);

/**
 * Starts or polls the search of bodies.
 * @type {(text: string) => Promise<Search>}
 */
export const getSearch = (text) => get("search", { text });

/** @type {(text: string) => Promise<unknown>} */
export const stopSearch = (text) => get("search", { text, stop: "true" });

/** @type {(query: URLSearchParams) => Promise<Blob>} */
export const getExport = (query) => request(`export?${query}`, (response) => response.blob());

/**
 * Keeps calls of `work` from overlapping. Calls that arrive while it is busy share one more call
 * afterwards, and resolve when that one ends.
 * @param {() => Promise<void>} work
 * @returns {() => Promise<void>}
 */
export function oneAtATime(work) {
  /** @type {Promise<void>} */
  let last = Promise.resolve();
  let isQueued = false;
  const begin = () => {
    isQueued = false;
    return work();
  };
  return () => {
    if (!isQueued) last = last.then(begin, begin);
    isQueued = true;
    return last;
  };
}
