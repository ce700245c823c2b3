// The page of one finding.
import { call } from "./api.js";
import {
  ago, code, count, disclosure, externalLink, facts, fill, findingLink, h, listUrl, muted, plural,
  row, section, setTitle, severityBadge, statusBadge, table, verdictBadge,
} from "./dom.js";
import { graph } from "./graph.js";
import { comparison, tensorView } from "./tensors.js";
import { triageForm } from "./triage.js";

function summary({ finding: f, versionSummary }) {
  const item = (...children) => h("span", {}, children);
  return [
    h("h1", {}, f.title),
    h("p", { class: "meta" }, severityBadge(f), statusBadge(f.status), verdictBadge(f.verdict),
      f.declaredLimit && item("declared limit"), code(f.id),
      item("on ", h("a", { href: listUrl({ backend: f.backend }) }, f.backend)),
      [...new Set(f.ops)].slice(0, 8).map((op) => h("a", { href: listUrl({ op }) }, op)),
      item(plural(f.hits, "hit")),
      item("first seen ", ago(f.firstSeen)), item("last seen ", ago(f.lastSeen)),
      f.duplicateOf && item("duplicate of ", findingLink(f.duplicateOf)),
      f.upstreamLink && item("upstream: ", externalLink(f.upstreamLink))),
    versionSummary && h("p", {}, h("strong", {}, "Versions: "), versionSummary),
    f.detail && h("pre", { class: "detail" }, f.detail),
  ];
}

const leaves = (c) => h("div", { class: "tensors" },
  c.leaves.map((leaf) => tensorView(leaf, leaf.name, leaf.constant ? " constant" : "")));

const listing = (c) => [
  c.session && h("p", {}, h("strong", {}, "Session: "), c.session),
  disclosure("Listing", h("pre", {}, c.listing)),
];

const opsets = (c) =>
  Object.entries(c.opsets).map(([domain, version]) => `${domain || "opset"} ${version}`).join(", ");

function outputs({ examples: [smallest], expected, opinions }) {
  const compared = expected.map((output, i) =>
    comparison(smallest.outputs[i], i, output, opinions));
  if (compared.length > 0) return compared;
  return [
    h("p", {}, muted("opdiff has no expected values for this case.")),
    h("div", { class: "tensors" }, opinions.map(({ backend, outputs }) =>
      outputs.map((tensor, i) => tensorView(tensor, smallest.outputs[i], ` from ${backend}`)))),
  ];
}

function evidence(view) {
  const { finding, examples: [smallest, ...others], passing, rewritten } = view;
  // The finding's own message is at the top of the page.
  const remarks = view.opinions.filter(({ detail }) => detail && detail !== finding.detail);
  return [
    h("div", { class: "pair" },
      section(["Smallest case ", muted(opsets(smallest))], graph(smallest), listing(smallest)),
      h("div", {}, section("Outputs", outputs(view)),
        smallest.leaves.length > 0 && section("Inputs", leaves(smallest)))),
    rewritten && section("Rewritten as",
      h("div", { class: "pair" }, h("div", {}, graph(rewritten), listing(rewritten)), leaves(rewritten))),
    remarks.length > 0 && section("Other backends",
      table("plain", ["Backend", "Verdict", "Detail"], remarks.map((opinion) =>
        row(opinion.backend, verdictBadge(opinion.verdict), code(opinion.detail))))),
    passing && section(["Nearest passing variant ", muted(passing.change)],
      h("div", { class: "pair" }, h("div", {}, graph(passing), listing(passing)), leaves(passing))),
    others.length > 0 && section("More failing cases", others.map((c) =>
      disclosure(c.nodes.map(({ op }) => op).join(" → ") + `, ${opsets(c)}`,
        h("div", { class: "pair" }, h("div", {}, graph(c), listing(c)), leaves(c))))),
  ];
}

function versions({ versions: results }) {
  if (results.length === 0) return h("p", {}, muted("Recheck to record a result for a version."));
  return table("plain", ["Backend", "Version", "Result", "When"], results.map((result) =>
    row(result.backend, result.backendVersion,
      h("span", { title: result.detail }, verdictBadge(result.verdict)), ago(result.time))));
}

const members = ({ finding, groupMembers }) => section("With this cause",
  table("plain", ["Severity", "Finding"], groupMembers.map((member) =>
    row(severityBadge(member), findingLink(member.id, member.title)))),
  h("a", { href: listUrl({ group: finding.group }) }, "List the group"));

const timeline = ({ history }) => h("ol", { class: "history" },
  history.toReversed().map(({ time, status, note, team }) => h("li", {},
    muted(ago(time)), h("div", {}, status && statusBadge(status), team && muted(` by ${team}`),
      note && h("p", {}, note)))));

const duplicates = (view) => section("Duplicates",
  table("plain", ["Hits", "Finding"], view.duplicates.map((duplicate) =>
    row(count(duplicate.hits), findingLink(duplicate.id, duplicate.title)))));

export async function findingPage(id) {
  const head = h("div", { class: "summary" });
  const explanation = h("div");
  const records = h("div");
  async function refresh() {
    const view = await call("GetFinding", { id });
    fill(head, summary(view));
    fill(explanation, section("Explanation", facts(view.explanation)));
    fill(records, view.duplicates.length > 0 && duplicates(view),
      view.groupMembers.length > 0 && members(view), section("Versions", versions(view)),
      view.history.length > 0 && section("History", timeline(view)));
    return view;
  }
  const view = await refresh();
  setTitle(view.finding.title);
  const content = [head, h("div", { class: "finding" },
    h("article", {}, evidence(view)),
    h("aside", {},
      explanation,
      section("Triage", triageForm(view.finding, refresh)), records))];
  return { content };
}
