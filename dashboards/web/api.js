// Calls to the server, as dashboards/api.h describes them.

/** Resolves to the response, or throws an Error with its `status` and a message fit to show. */
export async function post(method, body, headers) {
  const response = await fetch(`/api/${method}`, { method: "POST", body, headers }).catch(() => {
    throw new Error("the server does not answer; is `opdiff serve` still running?");
  });
  if (response.ok) return response;
  const { status } = response;
  const message = status === 401 && method !== "SignIn"
    ? "you are signed out; reload the page to sign in"
    : (await response.text()) || `HTTP status ${status}`;
  throw Object.assign(new Error(message), { status });
}

export async function call(method, request = {}) {
  return (await post(method, JSON.stringify(request))).json();
}

/** "VERDICT_ACCEPTED_INVALID" gives "accepted_invalid". */
export const verdictName = (verdict) => String(verdict).replace("VERDICT_", "").toLowerCase();
export const verdictEnum = (name) => `VERDICT_${name.toUpperCase()}`;

export const FAILURES = ["mismatch", "crash", "timeout", "rejected", "accepted_invalid"];
/** The statuses that a person can set. Only opdiff sets "regressed". */
export const STATUSES = ["new", "confirmed", "known", "duplicate", "not_a_bug", "fixed"];
export const SEVERITIES = ["critical", "high", "medium", "low"];
