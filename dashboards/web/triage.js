// The form that changes a finding. It sends only what the user has edited, and keeps that until then.
import { SEVERITIES, STATUSES, call, post, verdictName } from "./api.js";
import { fill, h, problem, words } from "./dom.js";
import { draftOf } from "./draft.js";
import { denied } from "./session.js";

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

/** What each control shows until it is edited. */
const storedValues = (finding) => ({
  severity: finding.severityOverridden ? finding.severity : "auto",
  status: finding.status,
  link: finding.upstreamLink,
  original: finding.duplicateOf,
  note: "",
});

function changeOf(finding, edited, seenStatus) {
  const stored = storedValues(finding);
  const { severity, status, link, original, note } = Object.fromEntries(Object.entries(edited)
    .map(([name, value]) => [name, value.trim()])
    .filter(([name, value]) => value !== stored[name]));
  const duplicate = (status ?? finding.status) === "duplicate";
  return {
    severity, status, note,
    expectedStatus: status && seenStatus,
    upstreamLink: link || undefined,
    removeUpstreamLink: link === "" || undefined,
    duplicateOf: (duplicate && original) || undefined,
  };
}

function field(label, control, key) {
  control.id = label.toLowerCase().replaceAll(" ", "-");
  return h("div", { class: "field" }, h("label", { for: control.id }, label),
    key && h("kbd", {}, key), control);
}

/** `refresh` reloads the page's data and resolves to it. */
export function triageForm(initial, refresh) {
  let finding = initial;
  const draft = draftOf(`finding ${finding.id}`);
  const status = h("select", { name: "status", "aria-keyshortcuts": "s" });
  const severity = h("select", { name: "severity" }, h("option", { value: "auto" }, "computed"),
    SEVERITIES.map((value) => h("option", { value }, value)));
  const link = h("input", { name: "link", type: "url", placeholder: "https://" });
  const original = h("input", {
    name: "original", spellcheck: "false", autocomplete: "off", required: true,
  });
  const note = h("textarea", {
    name: "note", rows: 2, "aria-keyshortcuts": "n",
    onkeydown(event) {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    },
  });
  const outcome = h("div", { class: "outcome", role: "status" });

  function showExtras() {
    link.required = status.value === "known";
    link.disabled = link.parentElement.hidden = !link.required && !finding.upstreamLink;
    original.disabled = original.parentElement.hidden = status.value !== "duplicate";
  }

  function show() {
    const values = { ...storedValues(finding), ...draft.values };
    fill(status, [...new Set([...STATUSES, finding.status])].map((value) =>
      h("option", { value }, words(value))));
    for (const control of [severity, status, link, original, note]) {
      if (control.value !== values[control.name]) control.value = values[control.name];
    }
    showExtras();
  }

  function oninput({ target: { name, value } }) {
    draft.set(name, value);
    // A draft may be saved much later, and must not replace a status that its author has not seen.
    if (name === "status") draft.set("seenStatus", finding.status);
    if (value === storedValues(finding)[name]) draft.forget({ [name]: value });
    showExtras();
  }

  async function reload() {
    ({ finding } = await refresh());
    show();
  }

  async function save() {
    const edited = { ...draft.values };
    const shown = Object.entries(edited).filter(([name]) => form.elements[name]?.disabled === false);
    const change = changeOf(finding, Object.fromEntries(shown), edited.seenStatus);
    if (!Object.values(change).some(Boolean)) {
      return "Change the status or the severity, or write a note first.";
    }
    try {
      await call("UpdateFinding", { id: finding.id, ...change });
    } catch (error) {
      if (error.status !== 409) throw error;
      await reload();
      draft.set("seenStatus", finding.status);
      return problem(`Not saved: ${error.message}. Save again to replace it.`);
    }
    draft.forget(edited);
    await reload();
    return "Saved.";
  }

  async function recheckAndReload() {
    const message = await recheck(finding.id);
    await reload();
    draft.set("seenStatus", finding.status);
    return message;
  }

  // Each waits for the one before, so that a press of Save during a recheck is not lost.
  let queue = Promise.resolve();
  const waiting = new Set();
  const action = (progress, work) => (event) => {
    event.preventDefault();
    if (waiting.has(progress)) return;
    waiting.add(progress);
    queue = queue.then(async () => {
      fill(outcome, progress);
      fill(outcome, await work().catch((error) => problem(error.message)));
      waiting.delete(progress);
    });
  };
  const button = (label, onclick, title, refusal) =>
    h("button", { type: "button", onclick, title: refusal ?? title, disabled: !!refusal }, label);
  const refusal = denied("UpdateFinding");
  status.disabled = severity.disabled = note.disabled = link.readOnly = original.readOnly = !!refusal;

  const form = h("form", { class: "triage", oninput, onsubmit: action("Saving…", save) },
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
  show();
  return form;
}
