// Calls to the server, as dashboards/api.h describes them.

export const NO_ANSWER = "the server does not answer; is `opdiff serve` still running?";

/** An Error with the response's `status`, which is 0 if there was none, and a message fit to show. */
function failure(method, status, text) {
  const message = status === 401 && method !== "SignIn"
    ? "you are signed out; reload the page to sign in"
    : text || (status ? `HTTP status ${status}` : NO_ANSWER);
  return Object.assign(new Error(message), { status });
}

/** Resolves to the response, or throws a `failure`. */
export async function post(method, body, headers) {
  const response = await fetch(`/api/${method}`, { method: "POST", body, headers }).catch(() => {
    throw failure(method, 0);
  });
  if (response.ok) return response;
  throw failure(method, response.status, await response.text());
}

// Half of a surrogate pair, as a cut through an emoji leaves, is no text that the server can read.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

export async function call(method, request = {}) {
  return (await post(method, JSON.stringify(request, wellFormed))).json();
}

/** Sends a list of {path, blob} to Submit. `onProgress` gets the share that has been sent. */
export function upload(files, onProgress) {
  const form = new FormData();
  for (const { path, blob } of files) form.append("file", blob, path);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.upload.onload = () => onProgress(1);
    request.onloadend = () => request.status === 200
      ? resolve(JSON.parse(request.responseText))
      : reject(failure("Submit", request.status, request.responseText));
    request.open("POST", "/api/Submit");
    request.send(form);
  });
}

/** The id of a campaign, from the address of a page. */
export function campaignId(text) {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new Error(`there is no campaign '${text}'`);
  return Number(text);
}

/** "VERDICT_ACCEPTED_INVALID" gives "accepted_invalid". */
export const verdictName = (verdict) => String(verdict).replace("VERDICT_", "").toLowerCase();
export const verdictEnum = (name) => `VERDICT_${name.toUpperCase()}`;

export const FAILURES = ["mismatch", "crash", "timeout", "rejected", "accepted_invalid"];
/** The statuses that a person can set. Only opdiff sets "regressed". */
export const STATUSES = ["new", "confirmed", "known", "duplicate", "not_a_bug", "fixed"];
export const SEVERITIES = ["critical", "high", "medium", "low"];
