// The page of one finding.
import { SEVERITIES, STATUSES, call, post, verdictName } from "./api.js";
import {
  ago, code, disclosure, externalLink, facts, fill, findingLink, h, listUrl, muted, plural,
  problem, row, section, setTitle, severityBadge, statusBadge, table, verdictBadge, words,
} from "./dom.js";
import { graph } from "./graph.js";
import { denied } from "./session.js";
import { comparison, tensorView } from "./tensors.js";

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

async function download(id) {
  const archive = await (await post("ExportFinding", JSON.stringify({ id }))).blob();
  const link = h("a", { href: URL.createObjectURL(archive), download: `opdiff-${id}.zip` });
  link.click();
  URL.revokeObjectURL(link.href);
  return `Downloaded ${link.download}.`;
}

async function recheck(id) {
  const { results } = await call("Recheck", { ids: [id] });
  const lines = results.map(({ backend, backendVersion, verdict, detail }) =>
    `${[backend, backendVersion].join(" ").trim()}: ${words(verdictName(verdict))}` +
    (detail ? `, ${detail}` : ""));
  return lines.join("\n") || "No backend of this server can run the case.";
}

/** The form that changes a finding. `refresh` reloads the page's data and resolves to it. */
function triageForm(initial, refresh) {
  let finding = initial;
  const status = h("select", { name: "status", "aria-keyshortcuts": "s", onchange: showExtras });
  const severity = h("select", { name: "severity" }, h("option", { value: "auto" }, "computed"),
    SEVERITIES.map((value) => h("option", { value }, value)));
  const chosenSeverity = () => finding.severityOverridden ? finding.severity : "auto";
  const link = h("input", { type: "url", placeholder: "https://", required: true });
  const original = h("input", { spellcheck: "false", autocomplete: "off", required: true });
  const note = h("textarea", {
    rows: 2, "aria-keyshortcuts": "n",
    onkeydown(event) {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    },
  });
  const field = (label, control, key) => {
    control.id = label.toLowerCase().replaceAll(" ", "-");
    return h("div", { class: "field" }, h("label", { for: control.id }, label),
      key && h("kbd", {}, key), control);
  };
  const outcome = h("div", { class: "outcome", role: "status" });

  function showExtras() {
    for (const [input, needs] of [[link, "known"], [original, "duplicate"]]) {
      input.disabled = input.parentElement.hidden = status.value !== needs;
    }
  }

  function reset() {
    fill(status, [...new Set([...STATUSES, finding.status])].map((value) =>
      h("option", { value }, words(value))));
    status.value = finding.status;
    severity.value = chosenSeverity();
    link.value = finding.upstreamLink;
    original.value = finding.duplicateOf;
    showExtras();
  }

  async function reload() {
    ({ finding } = await refresh());
    reset();
  }

  async function save() {
    const upstreamLink = link.disabled ? "" : link.value.trim();
    const duplicateOf = original.disabled ? "" : original.value.trim();
    const same = status.value === finding.status && upstreamLink === finding.upstreamLink &&
      duplicateOf === finding.duplicateOf;
    if (same && severity.value === chosenSeverity() && !note.value.trim()) {
      return "Change the status or the severity, or write a note first.";
    }
    const change = same ? {} : { status: status.value, upstreamLink, duplicateOf };
    await call("UpdateFinding", {
      id: finding.id, note: note.value.trim(), ...change,
      severity: severity.value === chosenSeverity() ? "" : severity.value,
    });
    note.value = "";
    await reload();
    return "Saved.";
  }

  async function recheckAndReload() {
    const message = await recheck(finding.id);
    await reload();
    return message;
  }

  let busy = false;
  const action = (progress, work) => async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    fill(outcome, progress);
    fill(outcome, await work().catch((error) => problem(error.message)));
    busy = false;
  };
  const button = (label, onclick, title, refusal) =>
    h("button", { type: "button", onclick, title: refusal ?? title, disabled: !!refusal }, label);
  const refusal = denied("UpdateFinding");
  status.disabled = severity.disabled = note.disabled = link.readOnly = original.readOnly = !!refusal;

  const form = h("form", { class: "triage", onsubmit: action("Saving…", save) },
    field("Severity", severity),
    field("Status", status, "s"), field("Upstream link", link), field("Duplicate of", original),
    field("Note", note, "n"),
    h("div", { class: "buttons" },
      h("button", { class: "primary", title: refusal ?? "Ctrl+Enter", disabled: !!refusal }, "Save"),
      button("Recheck", action("Rechecking…", recheckAndReload), "Run the smallest case again",
        denied("Recheck")),
      button("Download", action("Exporting…", () => download(finding.id)),
        "The model, its data, a script and a bug report")),
    refusal && h("p", { class: "muted" }, `You cannot change this finding: ${refusal}.`),
    outcome);
  reset();
  return form;
}

export async function findingPage(id) {
  const head = h("div", { class: "summary" });
  const explanation = h("div");
  const records = h("div");
  async function refresh() {
    const view = await call("GetFinding", { id });
    fill(head, summary(view));
    fill(explanation, section("Explanation", facts(view.explanation)));
    fill(records, view.groupMembers.length > 0 && members(view), section("Versions", versions(view)),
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
