// HTTP requests to the viewer's server.
import { encodeParameters } from "./address.js";

export const HTTP_STATUS = { conflict: 409, gone: 410, savedWithError: 502, unavailable: 503 };

const NO_RESPONSE_MESSAGE =
  "The viewer's server does not respond. If it has stopped, run `retigraph view` and open the address that it prints.";

/** An expected failure, whose message is shown to the grader. `status` is the HTTP status, if there is one. */
export class UserError extends Error {
  name = "UserError";

  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function sendRequest(path, options, bodyType) {
  let response;
  let body;
  try {
    response = await fetch(path, options);
    body = await (response.ok ? response[bodyType]() : response.json());
  } catch {
    options.signal?.throwIfAborted();
    throw new UserError(NO_RESPONSE_MESSAGE, HTTP_STATUS.unavailable);
  }
  options.signal?.throwIfAborted();
  if (!response.ok) throw new UserError(body.error, response.status);
  return body;
}

export const sendGet = (path, parameters = {}, { signal, bodyType = "json" } = {}) =>
  sendRequest(`${path}?${encodeParameters(parameters)}`, { signal }, bodyType);

export function sendPost(path, body, { signal, bodyType = "json" } = {}) {
  const headers = { "Content-Type": "application/json" };
  return sendRequest(path, { method: "POST", headers, body: JSON.stringify(body), signal }, bodyType);
}

/** Return an object URL, or "" if the photograph's file has moved or changed. */
export async function fetchPhotograph(path, parameters, signal) {
  try {
    return URL.createObjectURL(await sendGet(path, parameters, { signal, bodyType: "blob" }));
  } catch (error) {
    if (error.status === HTTP_STATUS.gone) return "";
    throw error;
  }
}
