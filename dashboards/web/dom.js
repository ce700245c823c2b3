// Builds elements. A string always becomes a text node or an attribute's value, never markup.
import { FAILURES, verdictName } from "./api.js";

export const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

const listening = new WeakSet();
/** Whether it was built with a listener. */
export const listens = (element) => listening.has(element);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
      listening.add(element);
    } else if (value !== false && value != null) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  for (const child of nodes(children)) element.append(child);
  return element;
}

/** `h("a", { href, onclick }, "text")`. Children may be nested lists; absent ones are skipped. */
export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (element, ...children) => element.replaceChildren(...nodes(children));

export function setTitle(title) {
  document.title = `${title} · opdiff`;
}

/** Goes to another address of the dashboard, without loading the document again. Back returns to the same place. */
export function navigate(url, { replace = false } = {}) {
  const { activeElement } = document;
  const place = { top: scrollY, link: activeElement.closest("main") && activeElement.getAttribute("href") };
  history.replaceState(place, "");
  history[replace ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const count = (number) => Number(number).toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const code = (text) => h("code", {}, text);
export const muted = (...children) => h("span", { class: "muted" }, children);

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = { year: 31536000, month: 2592000, day: 86400, hour: 3600, minute: 60 };

/** "3h ago", with the full time as a tooltip. */
export function ago(seconds) {
  const date = new Date(seconds * 1000);
  const age = (Date.now() - date) / 1000;
  const [unit, length] = Object.entries(UNITS).find((entry) => age >= entry[1]) ?? [];
  const text = unit ? RELATIVE.format(-Math.floor(age / length), unit) : "just now";
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, text);
}

/** "1 h 30 min": the two largest units of a number of seconds. */
export function duration(seconds) {
  const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "min"], [seconds % 60, "s"]];
  return parts.filter(([amount]) => amount >= 1).slice(0, 2)
    .map(([amount, unit]) => `${count(Math.floor(amount))} ${unit}`).join(" ") || "0 s";
}

export function verdictBadge(verdict) {
  const name = verdictName(verdict);
  const tone = FAILURES.includes(name) ? "bad" : { pass: "good", disputed: "doubt" }[name];
  return h("span", { class: `verdict ${tone ?? "muted"}` }, words(name));
}

export const statusBadge = (status) =>
  h("span", { class: "status", "data-status": status }, words(status));

export const severityBadge = ({ severity, severityReason }) =>
  h("span", { class: "severity", "data-severity": severity, title: severityReason }, severity);

export const findingLink = (id, text = id) =>
  h("a", { href: `/finding/${encodeURIComponent(id)}` }, text);

/** The address of the list with these parameters, less the empty ones. */
export function listUrl(parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, v]) => v)));
  return query ? `/?${query}` : "/";
}

/** A link if the address is http or https, and otherwise plain text. */
export const externalLink = (address) =>
  /^https?:\/\//i.test(address) ? h("a", { href: address, rel: "noreferrer" }, address) : address;

export const problem = (message) => h("p", { class: "problem", role: "alert" }, message);

export const emptyState = (title, ...children) =>
  h("div", { class: "empty" }, h("h2", {}, title), children);

export const section = (title, ...children) => h("section", {}, h("h2", {}, title), children);

export const disclosure = (summary, ...children) =>
  h("details", {}, h("summary", {}, summary), children);

/** A table that scrolls sideways in a narrow window. A heading is a `th`, or its content. */
export function table(className, headings, ...rows) {
  const cells = headings.map((heading) =>
    heading instanceof HTMLTableCellElement ? heading : h("th", {}, heading));
  return h("div", { class: "scroll" },
    h("table", { class: className }, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, rows)));
}

export const row = (...cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)));

/** A row that `patch` tells from the others by `key`. */
export const keyedRow = (key, ...cells) => build(row(...cells), { "data-key": key }, []);

/** A definition list of [label, content] pairs, less those without content. */
export const facts = (pairs) =>
  h("dl", {}, pairs.map(([label, value]) => value && [h("dt", {}, label), h("dd", {}, value)]));
