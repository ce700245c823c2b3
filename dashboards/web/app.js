// Draws the page that the address names, and handles what all pages share: links, keys and drops.
import { campaignPage } from "./campaign.js";
import { campaignsPage } from "./campaigns.js";
import { watchConnection } from "./connection.js";
import { emptyState, fill, h, navigate, problem, setTitle } from "./dom.js";
import { droppedFiles } from "./files.js";
import { findingPage } from "./finding.js";
import { listPage } from "./list.js";
import { matrixPage } from "./matrix.js";
import { loadSession, signInPage } from "./session.js";
import { submitFiles, submitPage } from "./submit.js";

const main = document.querySelector("main");
const PAGES = {
  "": listPage,
  campaign: campaignPage,
  campaigns: campaignsPage,
  finding: findingPage,
  matrix: matrixPage,
  submit: submitPage,
};

// A page is a function of the rest of the path. It resolves to its content and, if it can follow
// a change of the query without being drawn anew, a function `update`.
let current = {};

function failedPage(error, visit) {
  if (error.status === 401) return signInPage();
  visit.retry = error.status === 0 || error.status >= 500;
  setTitle("Error");
  const back = h("a", { href: "/" }, "All findings");
  return { content: emptyState("This page cannot be shown", problem(error.message), back) };
}

/** Goes to where the user was on this page, if they have come back to it, and else to its top. */
function restorePlace() {
  const { top = 0, link } = history.state ?? {};
  if (link) main.querySelector(`a[href="${CSS.escape(link)}"]`)?.focus({ preventScroll: true });
  scrollTo(0, top);
}

function show(page, name) {
  for (const link of document.querySelectorAll("header a")) {
    link.ariaCurrent = link.pathname === location.pathname ? "page" : null;
  }
  const first = !main.dataset.page;
  main.dataset.page = name || "list";
  fill(main, page.content);
  if (!first) main.focus({ preventScroll: true });
}

async function route() {
  const path = location.pathname;
  const [, name, rest = ""] = path.split("/");
  const update = path === current.path && current.update;
  const visit = (current = { path, update });
  const page = await (update ? update() : loadSession().then(() => (PAGES[name] ?? listPage)(rest)))
    .catch((error) => failedPage(error, visit));
  if (visit !== current) return;
  if (page) {
    visit.update = page.update;
    show(page, name);
  }
  restorePlace();
}

history.scrollRestoration = "manual";
addEventListener("popstate", route);
addEventListener("pagehide", () => history.replaceState({ ...history.state, top: scrollY }, ""));
watchConnection(() => current.retry && route());

// The second click of a double click would repeat a button's action, or meet the one in its place.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.href);
});

// A control names its own shortcut. J and K walk through the rows of the list.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=file], [type=checkbox]), select, textarea")) {
    if (event.key === "Escape") main.focus({ preventScroll: true });
    return;
  }
  const rows = [...main.querySelectorAll("td.title a:first-child")];
  const step = { j: 1, k: -1 }[event.key];
  const target = step
    ? rows[rows.findIndex((link) => link.closest("tr").contains(document.activeElement)) + step]
    : main.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.focus();
});

const overlay = document.querySelector("#drop");
const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("dragover", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  overlay.hidden = false;
});
overlay.addEventListener("dragleave", () => (overlay.hidden = true));
addEventListener("drop", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  overlay.hidden = true;
  if (location.pathname !== "/submit") navigate("/submit");
  submitFiles(droppedFiles(event.dataTransfer));
});

route();
