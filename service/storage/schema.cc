#include "service/storage/schema.h"

#include "service/findings/backfill.h"

namespace opdiff {
namespace {

// A released script never changes: a new version of the schema is a new script in the list.
constexpr char kVersion1[] = R"sql(
  CREATE TABLE findings (
    id TEXT PRIMARY KEY,
    family TEXT NOT NULL,       -- Of the backend.
    verdict TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'new',
    upstream_link TEXT NOT NULL DEFAULT '',
    duplicate_of TEXT REFERENCES findings,
    hits INTEGER NOT NULL DEFAULT 0,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    -- The rest is of its first example.
    backend TEXT NOT NULL DEFAULT '',
    backend_version TEXT NOT NULL DEFAULT '',
    ops TEXT NOT NULL DEFAULT '',  -- Each name between two line feeds.
    title TEXT NOT NULL DEFAULT '',
    detail TEXT NOT NULL DEFAULT ''
  ) STRICT;
  CREATE INDEX findings_by_hits ON findings (verdict = 'disputed', hits DESC, id);
  CREATE INDEX findings_by_backend ON findings (backend);
  CREATE INDEX findings_by_status ON findings (status);
  CREATE INDEX findings_by_original ON findings (duplicate_of);

  -- Apart, since one holds whole tensors and a list needs none.
  CREATE TABLE explanations (
    finding TEXT PRIMARY KEY REFERENCES findings,
    json TEXT NOT NULL          -- opdiff.v1.Explanation.
  ) STRICT;

  CREATE TABLE history (
    finding TEXT NOT NULL REFERENCES findings,
    time INTEGER NOT NULL,
    status TEXT NOT NULL,       -- Empty if it did not change.
    note TEXT NOT NULL,
    team TEXT NOT NULL          -- Empty for a call without a token.
  ) STRICT;
  CREATE INDEX history_by_finding ON history (finding);

  -- Rows are in the order in which they got their verdicts.
  CREATE TABLE versions (
    finding TEXT NOT NULL REFERENCES findings,
    backend TEXT NOT NULL,
    version TEXT NOT NULL,
    verdict INTEGER NOT NULL,   -- opdiff.v1.Verdict.
    detail TEXT NOT NULL,
    time INTEGER NOT NULL,
    status TEXT NOT NULL,       -- Of the finding, afterwards.
    PRIMARY KEY (finding, backend, version)
  ) STRICT;

  CREATE TABLE triggers (
    finding TEXT NOT NULL REFERENCES findings,
    family TEXT NOT NULL,       -- Of the backend.
    verdict INTEGER NOT NULL,   -- opdiff.v1.Verdict.
    json TEXT NOT NULL,         -- opdiff.v1.Trigger.
    UNIQUE (finding, json)
  ) STRICT;
  CREATE INDEX triggers_by_kind ON triggers (family, verdict);

  CREATE TABLE examples (
    finding TEXT NOT NULL REFERENCES findings,
    backend TEXT NOT NULL,      -- That it failed on.
    runs INTEGER NOT NULL,
    failed_runs INTEGER NOT NULL,
    flaws INTEGER NOT NULL,     -- 2 if it is not shrunk, plus 1 if it is flaky.
    size INTEGER NOT NULL,
    json TEXT NOT NULL          -- opdiff's case format.
  ) STRICT;
  CREATE INDEX examples_by_size ON examples (finding, flaws, size);

  -- Findings that were not shrunk yet, and turned out to be another one.
  CREATE TABLE merged (
    id TEXT PRIMARY KEY,
    finding TEXT NOT NULL REFERENCES findings
  ) STRICT;

  -- Failures of devices that cannot be dialled. The columns are those of service/devices/device_failures.h.
  CREATE TABLE leads (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    digest INTEGER NOT NULL,
    finding TEXT NOT NULL REFERENCES findings,
    stage TEXT NOT NULL,
    rounds INTEGER NOT NULL,
    verdict INTEGER NOT NULL,   -- opdiff.v1.Verdict.
    gist TEXT NOT NULL,
    ops TEXT NOT NULL,          -- With line feeds between them.
    example TEXT NOT NULL,      -- opdiff.v1.Case. Empty once the lead is closed, as is the result.
    result TEXT NOT NULL,       -- opdiff.v1.CaseResult.
    UNIQUE (device, digest)
  ) STRICT;
  CREATE INDEX leads_by_finding ON leads (finding);
  CREATE INDEX leads_by_stage ON leads (device, stage);

  CREATE TABLE follow_ups (
    lead INTEGER NOT NULL REFERENCES leads,
    digest INTEGER NOT NULL,
    bytes INTEGER NOT NULL,     -- As an assignment.
    verdict INTEGER NOT NULL,   -- opdiff.v1.Verdict; 0 while the result is awaited.
    misses INTEGER NOT NULL,    -- How often the device was unavailable for it.
    example TEXT NOT NULL,      -- These two as in leads.
    result TEXT NOT NULL,
    UNIQUE (digest, lead)
  ) STRICT;
  CREATE INDEX follow_ups_by_lead ON follow_ups (lead, verdict);

  -- New and regressed findings, for the webhook.
  CREATE TABLE announcements (
    id INTEGER PRIMARY KEY,
    finding TEXT NOT NULL,      -- It may have been merged since.
    family TEXT NOT NULL,
    event TEXT NOT NULL,
    time INTEGER NOT NULL
  ) STRICT;

  -- One row, from the first time that there is a webhook.
  CREATE TABLE webhook (
    delivered INTEGER NOT NULL  -- The last announcement.
  ) STRICT;

  CREATE TABLE corpora (
    id INTEGER PRIMARY KEY,
    generator TEXT NOT NULL UNIQUE,  -- The part of opdiff.v1.CampaignSettings that decides cases.
    entries INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    merged_entries INTEGER NOT NULL DEFAULT 0,  -- As the last merge left it.
    campaign INTEGER,           -- These two name the slice that is to merge it.
    slice INTEGER
  ) STRICT;

  CREATE TABLE corpus_entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    corpus INTEGER NOT NULL REFERENCES corpora,
    digest TEXT NOT NULL,       -- SHA-256, in hexadecimal.
    input BLOB NOT NULL,        -- opdiff.v1.Case.
    UNIQUE (corpus, digest)
  ) STRICT;
  CREATE INDEX corpus_entries_in_order ON corpus_entries (corpus, id);

  CREATE TABLE campaigns (
    id INTEGER PRIMARY KEY,
    started INTEGER NOT NULL,
    settings TEXT NOT NULL,     -- opdiff.v1.CampaignSettings, which the next three repeat.
    reserved INTEGER NOT NULL,
    max_cases INTEGER NOT NULL,
    max_seconds INTEGER NOT NULL,
    corpus INTEGER NOT NULL REFERENCES corpora,
    state TEXT NOT NULL DEFAULT 'running',  -- As it was last set. It may have finished by itself.
    slices INTEGER NOT NULL DEFAULT 0,
    seconds INTEGER NOT NULL DEFAULT 0,     -- That it ran before its last pause.
    since INTEGER,                          -- Its first lease after that.
    cases INTEGER NOT NULL DEFAULT 0,
    output_elements INTEGER NOT NULL DEFAULT 0,
    decisive_elements INTEGER NOT NULL DEFAULT 0,
    coverage INTEGER NOT NULL DEFAULT 0,
    reported_ms INTEGER NOT NULL,
    sample_ms INTEGER NOT NULL              -- Between its samples.
  ) STRICT;

  CREATE TABLE samples (
    campaign INTEGER NOT NULL REFERENCES campaigns,
    time_ms INTEGER NOT NULL,
    cases INTEGER NOT NULL,
    output_elements INTEGER NOT NULL,
    decisive_elements INTEGER NOT NULL,
    coverage INTEGER NOT NULL,
    findings INTEGER NOT NULL,
    PRIMARY KEY (campaign, time_ms)
  ) STRICT, WITHOUT ROWID;

  -- Each with its last lease on the campaign.
  CREATE TABLE workers (
    campaign INTEGER NOT NULL REFERENCES campaigns,
    name TEXT NOT NULL,
    slice INTEGER NOT NULL,
    expires INTEGER NOT NULL,   -- 0 once it is given back.
    contact INTEGER NOT NULL,
    backends TEXT NOT NULL,     -- opdiff.v1.Worker, with only that field.
    slices INTEGER NOT NULL DEFAULT 1,
    cases INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (name, campaign),
    UNIQUE (campaign, slice)
  ) STRICT;

  -- Versions of backends that workers have had.
  CREATE TABLE builds (
    backend TEXT NOT NULL,
    version TEXT NOT NULL,
    campaign INTEGER,           -- These two name the slice that is to recheck its findings.
    slice INTEGER,
    rechecked INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (backend, version)
  ) STRICT;

  -- Each one's last report.
  CREATE TABLE reporters (
    name TEXT PRIMARY KEY,
    sequence INTEGER NOT NULL,
    response TEXT NOT NULL,     -- opdiff.v1.ReportResponse.
    time INTEGER NOT NULL
  ) STRICT;

  CREATE TABLE campaign_findings (
    campaign INTEGER NOT NULL REFERENCES campaigns,
    finding TEXT NOT NULL REFERENCES findings,
    new INTEGER NOT NULL,
    PRIMARY KEY (campaign, finding)
  ) STRICT;

  CREATE TABLE tallies (
    op TEXT NOT NULL,
    backend TEXT NOT NULL,
    cases INTEGER NOT NULL,
    unsupported INTEGER NOT NULL,
    failing INTEGER NOT NULL,
    PRIMARY KEY (op, backend)
  ) STRICT;

  CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,  -- SHA-256 of the secret, in hexadecimal.
    team TEXT NOT NULL,
    role TEXT NOT NULL,
    created INTEGER NOT NULL,
    revoked INTEGER NOT NULL DEFAULT 0
  ) STRICT;
)sql";

constexpr char kVersion2[] = R"sql(
  -- The id of the oldest finding that seems to share its cause. NULL until that has been sought.
  ALTER TABLE findings ADD COLUMN cause_group TEXT;
  CREATE INDEX findings_by_group ON findings (cause_group);

  ALTER TABLE findings ADD COLUMN group_id TEXT AS (ifnull(cause_group, id));
  CREATE INDEX findings_by_group_id ON findings (group_id);
  CREATE INDEX findings_in_groups ON findings (cause_group) WHERE cause_group != id;

  -- These six are computed by service/findings/ranking.h.
  ALTER TABLE findings ADD COLUMN kind INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE findings ADD COLUMN computed_severity INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE findings ADD COLUMN severity_reason TEXT NOT NULL DEFAULT '';
  ALTER TABLE findings ADD COLUMN weight INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE findings ADD COLUMN regressed_in TEXT NOT NULL DEFAULT '';
  ALTER TABLE findings ADD COLUMN fixed_in TEXT NOT NULL DEFAULT '';
  ALTER TABLE findings ADD COLUMN met_by_model INTEGER NOT NULL DEFAULT 0;
  -- NULL unless a person has set it. A severity runs from 0 for low to 3 for critical.
  ALTER TABLE findings ADD COLUMN chosen_severity INTEGER;
  ALTER TABLE findings ADD COLUMN severity INTEGER AS (ifnull(chosen_severity, computed_severity));
  DROP INDEX findings_by_hits;
  CREATE INDEX findings_by_hits ON findings (kind, hits DESC, id);
  CREATE INDEX findings_by_severity ON findings (kind, severity DESC, weight DESC, hits DESC, id);

  CREATE INDEX versions_by_backend ON versions (backend, verdict, finding);
  CREATE INDEX versions_by_version ON versions (version, verdict, finding);

  -- The most severe is posted first, so those after `webhook.delivered` are marked one by one.
  ALTER TABLE announcements ADD COLUMN posted INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX announcements_waiting ON announcements (id) WHERE NOT posted;

  -- These two are computed by service/findings/ranking.h too. The second holds words to search for.
  ALTER TABLE findings ADD COLUMN needs_optimizer INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE findings ADD COLUMN keywords TEXT NOT NULL DEFAULT '';

  -- A finding's hits include those that its duplicates had when they were marked.
  CREATE TEMPORARY TABLE gained AS
    WITH RECURSIVE passed (id, hits) AS (
      SELECT duplicate_of, hits FROM findings WHERE duplicate_of NOT NULL
      UNION ALL SELECT duplicate_of, passed.hits FROM passed JOIN findings USING (id)
      WHERE duplicate_of NOT NULL)
    SELECT id, sum(hits) AS hits FROM passed GROUP BY id;
  UPDATE findings SET hits = findings.hits + gained.hits FROM gained WHERE gained.id = findings.id;
  DROP TABLE gained;

  CREATE TABLE blames (
    op TEXT NOT NULL,
    backend TEXT NOT NULL,
    finding TEXT NOT NULL REFERENCES findings,
    cases INTEGER NOT NULL,
    PRIMARY KEY (op, backend, finding)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX blames_by_backend ON blames (backend);

  ALTER TABLE campaigns ADD COLUMN team TEXT NOT NULL DEFAULT '';
  ALTER TABLE samples ADD COLUMN after_gap INTEGER NOT NULL DEFAULT 0;

  -- What each worker had when it last asked for a lease.
  CREATE TABLE offers (
    worker TEXT PRIMARY KEY,
    backends TEXT NOT NULL,     -- Each name before a line feed.
    contact INTEGER NOT NULL
  ) STRICT;
)sql";

}  // namespace

absl::StatusOr<Database> OpenDatabase(const std::string& path, Database::Use use) {
  return Database::Open(path, {{kVersion1}, {kVersion2, BackfillVersion2}}, use);
}

}  // namespace opdiff
