// Signing in and out, and what the role allows.
import { call, post } from "./api.js";
import { code, fill, h, muted, problem, setTitle } from "./dom.js";

let session = { denied: {} };

/** Why the role cannot call the method, or undefined if it can. */
export const denied = (method) => session.denied[method];

/** Whether the role may steer the campaign: why not, or undefined if it can. */
export const deniedSteering = ({ team }) => denied("UpdateCampaign") ??
  (session.role === "submit" && team !== session.team
    ? "another team has created it, so this needs the role admin" : undefined);

/** A command line of `opdiff` that calls this server. */
export function command(subcommand, rest) {
  const anyHost = /^(0\.0\.0\.0|\[::\]):/;
  return [
    `opdiff ${subcommand} --server`, session.address.replace(anyHost, `${location.hostname}:`),
    location.protocol === "https:" && "--ca server.crt", session.team && "--token-file my.token", rest,
  ].filter(Boolean).join(" ");
}

async function signOut() {
  await post("SignOut");
  location.reload();
}

/** Signs in with the token of the link that `opdiff serve` prints, and takes it out of the address. */
async function followLink() {
  const token = location.hash.match(/^#token=(\w+)$/)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  await post("SignIn", undefined, { Authorization: `Bearer ${token}` });
}

/** Asks the server who is signed in. Throws an error with the status 401 if it demands a token. */
export async function loadSession() {
  await followLink();
  const account = document.querySelector("#account");
  session = await call("GetSession").catch((error) => {
    if (error.status === 401) fill(account);
    throw error;
  });
  fill(account, session.team && [
    muted(`${session.team} · ${session.role}`),
    h("button", { type: "button", onclick: signOut }, "Sign out"),
  ]);
}

/** Stands in for any page, which is drawn after signing in. */
export function signInPage() {
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const outcome = h("div", { class: "outcome" });
  async function signIn() {
    const secret = token.value.trim();
    if (!/^[!-~]+$/.test(secret)) throw new Error("a token is one word that begins with opdiff_");
    await post("SignIn", undefined, { Authorization: `Bearer ${secret}` });
    location.reload();
  }
  function onsubmit(event) {
    event.preventDefault();
    signIn().catch((error) => fill(outcome, problem(error.message)));
  }
  setTitle("Sign in");
  const content = h("form", { class: "sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    h("div", { class: "field" }, h("label", { for: "token" }, "Token"), token),
    h("button", { class: "primary" }, "Sign in"),
    outcome,
    h("p", { class: "muted" }, "This server's operator makes one for your team with ",
      code("opdiff tokens create"), "."));
  return { content };
}
