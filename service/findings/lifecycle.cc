#include "service/findings/lifecycle.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "backends/names.h"
#include "re2/re2.h"
#include "service/auth/auth_interceptor.h"
#include "service/findings/findings.h"
#include "service/findings/ranking.h"
#include "service/findings/severity.h"
#include "service/findings/webhook_queue.h"
#include "triage/shrink/probe.h"

namespace opdiff {
namespace {

constexpr size_t kMaxTextBytes = 10'000;

struct Sighting {
  std::string version;
  bool passes = false;
};

// The passes and failures of every build of `backend` and of those that gave the finding an
// example, oldest first. Others prove nothing: ort:noopt has always passed a defect of the
// optimiser.
absl::StatusOr<std::vector<Sighting>> Sightings(Database& db, const std::string& id,
                                                const std::string& backend) {
  ABSL_ASSIGN_OR_RETURN(const auto examples,
                        db.Query("SELECT backend FROM examples WHERE finding = ?", {id}));
  std::set<std::string> own = {std::string(WithoutBuild(backend))};
  for (const Database::Row& row : examples) own.emplace(WithoutBuild(row.Text(0)));
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT version, verdict, backend FROM versions WHERE finding = ? ORDER BY rowid",
               {id}));
  std::vector<Sighting> sightings;
  for (const Database::Row& row : rows) {
    if (!own.contains(std::string(WithoutBuild(row.Text(2))))) continue;
    const auto verdict = static_cast<Verdict>(row.Int(1));
    if (verdict == Verdict::kPass || IsNotable(verdict)) {
      sightings.push_back({row.Text(0), verdict == Verdict::kPass});
    }
  }
  return sightings;
}

// Whether a later version has been seen to pass. Where numbers do not tell, a version is later if
// it passed after this one had failed.
bool PredatesFix(const std::string& version, const std::vector<Sighting>& sightings) {
  bool failed = false;
  bool predates = false;
  for (const Sighting& seen : sightings) {
    if (seen.version == version) {
      if (seen.passes) return false;
      failed = true;
    } else if (seen.passes) {
      predates |= Precedes(version, seen.version) || (failed && !Precedes(seen.version, version));
    }
  }
  return predates;
}

absl::StatusOr<std::string> StatusOf(Database& db, const std::string& id) {
  ABSL_ASSIGN_OR_RETURN(const auto rows,
                        db.Query("SELECT status FROM findings WHERE id = ?", {id}));
  return rows[0].Text(0);
}

absl::Status SetStatus(Database& db, const std::string& id, std::string_view status,
                       std::string_view note, int64_t now) {
  ABSL_RETURN_IF_ERROR(db.Execute("UPDATE findings SET status = ? WHERE id = ?", {status, id}));
  ABSL_RETURN_IF_ERROR(Rank(db, id));
  return AddEvent(db, id, status, note, now);
}

// Refuses what is wrong whichever finding it is for.
absl::Status CheckUpdate(std::string_view status, std::string_view note, std::string_view link) {
  if (status == "regressed") {
    return Invalid("only opdiff sets 'regressed', when a fixed finding fails again");
  }
  if (!status.empty()) ABSL_RETURN_IF_ERROR(CheckStatus(status));
  for (const auto& [name, text] : {std::pair("note", note), std::pair("link", link)}) {
    if (text.size() <= kMaxTextBytes) continue;
    return Invalid("the ", name, " has ", text.size(), " bytes; expected at most ", kMaxTextBytes);
  }
  static const LazyRE2 kAddress = {R"((?i)https?://[^[:cntrl:] /?#][^[:cntrl:] ]*)"};
  if (!link.empty() && !RE2::FullMatch(link, *kAddress)) {
    return Invalid("the link is '", link, "'; expected an http or https address");
  }
  return absl::OkStatus();
}

// What the finding is a duplicate of once it has `status`. `given` may be empty.
absl::StatusOr<std::string> NewOriginal(Database& db, const v1::Finding& finding,
                                        std::string_view status, std::string_view given) {
  if (status != "duplicate") {
    if (given.empty()) return "";
    return Invalid("another finding goes only with the status 'duplicate', not '", status, "'");
  }
  if (given.empty()) {
    if (!finding.duplicate_of().empty()) return finding.duplicate_of();
    return Invalid("the status 'duplicate' needs the id of the other finding");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string original, ResolveId(db, given));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> chain, DuplicateChain(db, original));
  if (std::ranges::count(chain, finding.id()) == 0) return original;
  return Invalid(finding.id(), " cannot be a duplicate of ",
                 original == finding.id() ? "itself" : original + ", which is a duplicate of it");
}

// Adds hits to `original`, which may be empty, and to whatever that is a duplicate of.
absl::Status PassHitsOn(Database& db, const std::string& original, int64_t hits) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> chain, DuplicateChain(db, original));
  for (const std::string& id : chain) {
    ABSL_RETURN_IF_ERROR(
        db.Execute("UPDATE findings SET hits = hits + ? WHERE id = ?", {hits, id}));
  }
  return absl::OkStatus();
}

// Stores a person's severity, or removes it for "auto". Returns the note for the history, which is
// empty if nothing changed.
absl::StatusOr<std::string> ChooseSeverity(Database& db, const v1::Finding& finding,
                                           const std::string& name) {
  if (name.empty() || name == (finding.severity_overridden() ? finding.severity() : "auto")) {
    return "";
  }
  if (name == "auto") {
    ABSL_RETURN_IF_ERROR(
        db.Execute("UPDATE findings SET chosen_severity = NULL WHERE id = ?", {finding.id()}));
    return "severity is computed again, was " + finding.severity();
  }
  ABSL_ASSIGN_OR_RETURN(const Severity severity, ParseSeverity(name));
  ABSL_RETURN_IF_ERROR(db.Execute("UPDATE findings SET chosen_severity = ? WHERE id = ?",
                                  {static_cast<int64_t>(severity), finding.id()}));
  return absl::StrCat("severity ", name, ", was ", finding.severity());
}

}  // namespace

absl::Status AddEvent(Database& db, const std::string& id, std::string_view status,
                      std::string_view note, int64_t now) {
  return db.Execute("INSERT INTO history VALUES (?, ?, ?, ?, ?)",
                    {id, now, status, note, CallingTeam()});
}

absl::StatusOr<std::vector<std::string>> DuplicateChain(Database& db, const std::string& id) {
  std::vector<std::string> chain;
  for (std::string next = id; !next.empty();) {
    ABSL_ASSIGN_OR_RETURN(const auto rows,
                          db.Query("SELECT duplicate_of FROM findings WHERE id = ?", {next}));
    if (rows.empty()) return absl::NotFoundError(absl::StrCat("there is no finding '", next, "'"));
    chain.push_back(std::exchange(next, rows[0].Text(0)));
  }
  return chain;
}

absl::Status UpdateFinding(Database& db, const v1::UpdateFindingRequest& request, int64_t now,
                           v1::Finding& finding) {
  const std::string_view note = absl::StripAsciiWhitespace(request.note());
  const std::string_view given_link = absl::StripAsciiWhitespace(request.upstream_link());
  const std::string_view given_original = absl::StripAsciiWhitespace(request.duplicate_of());
  ABSL_RETURN_IF_ERROR(CheckUpdate(request.status(), note, given_link));
  if (request.status().empty() && note.empty() && given_link.empty() && given_original.empty() &&
      request.severity().empty() && !request.remove_upstream_link()) {
    return Invalid("nothing to change; expected a status, a severity or a note");
  }
  ABSL_ASSIGN_OR_RETURN(const v1::Finding before, ReadFinding(db, request.id()));
  const std::string& id = before.id();
  if (!request.expected_status().empty() && request.expected_status() != before.status()) {
    return absl::AbortedError(
        absl::StrCat("the status has become '", before.status(), "' in the meantime"));
  }
  if (request.remove_upstream_link() && !given_link.empty()) {
    return Invalid("found a link and the wish to remove it; expected one of them");
  }
  const std::string& status = request.status().empty() ? before.status() : request.status();
  // The link outlasts the status: it is wanted again if the finding regresses.
  const std::string_view link =
      given_link.empty() && !request.remove_upstream_link() ? before.upstream_link() : given_link;
  if (status == "known" && link.empty()) {
    return Invalid("the status 'known' needs a link to the upstream report",
                   request.remove_upstream_link() ? "; choose another status to remove it" : "");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string original,
                        NewOriginal(db, before, status, given_original));
  if (original != before.duplicate_of()) {
    ABSL_RETURN_IF_ERROR(PassHitsOn(db, before.duplicate_of(), -before.hits()));
    ABSL_RETURN_IF_ERROR(PassHitsOn(db, original, before.hits()));
  }
  ABSL_RETURN_IF_ERROR(
      db.Execute("UPDATE findings SET status = ?, upstream_link = ?, duplicate_of = nullif(?, '') "
                 "WHERE id = ?",
                 {status, link, original, id}));

  if (status != before.status()) ABSL_RETURN_IF_ERROR(Rank(db, id));
  ABSL_ASSIGN_OR_RETURN(const std::string severity, ChooseSeverity(db, before, request.severity()));

  std::vector<std::string> notes;
  if (!severity.empty()) notes.push_back(severity);
  if (link != before.upstream_link()) {
    notes.push_back(link.empty() ? "upstream link removed, was " + before.upstream_link()
                                 : absl::StrCat("upstream: ", link));
  }
  if (!original.empty() && original != before.duplicate_of()) notes.push_back("of " + original);
  if (!note.empty()) notes.emplace_back(note);
  if (status != before.status() || !notes.empty()) {
    ABSL_RETURN_IF_ERROR(
        AddEvent(db, id, status == before.status() ? "" : status, absl::StrJoin(notes, "; "), now));
  }
  ABSL_ASSIGN_OR_RETURN(finding, ReadFinding(db, id));
  return absl::OkStatus();
}

absl::StatusOr<bool> Regress(Database& db, const std::string& id,
                             const v1::VersionResult& failure) {
  ABSL_ASSIGN_OR_RETURN(const std::string status, StatusOf(db, id));
  if (status != "fixed") return false;
  ABSL_ASSIGN_OR_RETURN(const auto sightings, Sightings(db, id, failure.backend()));
  if (PredatesFix(failure.backend_version(), sightings)) return false;
  std::string note = "fails again on " + BackendAndVersion(failure);
  if (failure.finding_id() != id) note += ", as its duplicate " + failure.finding_id();
  ABSL_RETURN_IF_ERROR(SetStatus(db, id, "regressed", note, failure.time()));
  ABSL_RETURN_IF_ERROR(QueueWebhookMessage(db, id, "regressed", failure.time()));
  return true;
}

absl::Status Fix(Database& db, const v1::VersionResult& pass) {
  const std::string& id = pass.finding_id();
  ABSL_ASSIGN_OR_RETURN(const std::string status, StatusOf(db, id));
  if (status == "fixed" || status == "duplicate" || status == "not_a_bug") return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto sightings, Sightings(db, id, pass.backend()));
  for (const Sighting& seen : sightings) {
    if (!seen.passes && Precedes(pass.backend_version(), seen.version)) return absl::OkStatus();
  }
  return SetStatus(db, id, "fixed", "passes on " + BackendAndVersion(pass), pass.time());
}

absl::Status RecordVersion(Database& db, v1::VersionResult& result) {
  const std::string& id = result.finding_id();
  ABSL_ASSIGN_OR_RETURN(*result.mutable_status(), StatusOf(db, id));
  const auto verdict = static_cast<Verdict>(result.verdict());
  if (verdict == Verdict::kUnjudged || verdict == Verdict::kInvalid) return absl::OkStatus();
  if (verdict != Verdict::kUnsupported) {
    ABSL_RETURN_IF_ERROR(db.Execute(
        "DELETE FROM versions WHERE finding = ? AND backend = ? AND version = ? AND verdict != ?",
        {id, result.backend(), result.backend_version(), result.verdict()}));
  }
  ABSL_ASSIGN_OR_RETURN(
      const auto known,
      db.Query("SELECT 1 FROM versions WHERE finding = ? AND backend = ? AND version = ?",
               {id, result.backend(), result.backend_version()}));
  ABSL_RETURN_IF_ERROR(
      db.Execute("INSERT INTO versions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) "
                 "ON CONFLICT DO UPDATE SET detail = ?5, time = ?6, status = ?7 WHERE verdict = ?4",
                 {id, result.backend(), result.backend_version(), result.verdict(), result.detail(),
                  result.time(), result.status()}));
  return known.empty() ? Rank(db, id) : absl::OkStatus();
}

}  // namespace opdiff
