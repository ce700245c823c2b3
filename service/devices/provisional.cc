#include "service/devices/provisional.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "ops/control/operators.h"
#include "service/findings/lifecycle.h"
#include "service/storage/state.h"
#include "triage/group/error_signature.h"
#include "triage/group/trigger.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// Begins the message of a provisional finding's only trigger, which has no nodes.
constexpr std::string_view kNotShrunk = "not shrunk: ";

// A finding keeps the device's outputs, unless they are larger than this.
constexpr size_t kMaxKeptBytes = 256 << 10;

bool SignatureTellsCause(const DeviceFailure& failure) {
  return opdiff::SignatureTellsCause(static_cast<v1::Verdict>(failure.verdict), failure.signature);
}

absl::StatusOr<bool> IsProvisional(Database& db, const std::string& id) {
  ABSL_ASSIGN_OR_RETURN(const auto rows,
                        db.Query("SELECT 1 FROM triggers WHERE finding = ? AND "
                                 "json ->> 'nodes' IS NULL AND instr(json ->> 'message', ?) = 1",
                                 {id, kNotShrunk}));
  return !rows.empty();
}

v1::Failure DescribeUnshrunk(const BackendInfo& device, const DeviceFailure& failure,
                             Opinion opinion, const Case& c) {
  if (HasControlFlow(c)) {
    // These count the nodes of the unrolled graph.
    opinion.judgement.first_node.reset();
    opinion.judgement.nodes.clear();
  }
  v1::Explanation explanation;
  v1::Judgement& own = *explanation.add_opinions() = ToProto(opinion, c);
  if (own.ByteSizeLong() > kMaxKeptBytes) own.clear_outputs();
  const std::string cause =
      absl::StrCat(kNotShrunk, SignatureTellsCause(failure) ? "" : absl::StrJoin(failure.ops, " "),
                   ": ", failure.signature);
  v1::Failure described =
      DescribeAsItIs(c, device, opinion.judgement, cause, std::move(explanation));
  absl::StrAppend(described.mutable_finding()->mutable_title(), " (not shrunk)");
  return described;
}

// A finding that someone has worked on is kept, as a duplicate.
absl::Status Merge(Database& db, const std::string& from, const std::string& to, int64_t now) {
  ABSL_RETURN_IF_ERROR(db.Execute(
      "UPDATE findings SET hits = hits + (SELECT hits FROM findings WHERE id = ?) WHERE id = ?",
      {from, to}));
  ABSL_ASSIGN_OR_RETURN(const auto uses, db.Query(R"sql(
      SELECT (SELECT count(*) FROM history WHERE finding = ?1) > 1
          OR EXISTS (SELECT 1 FROM findings WHERE duplicate_of = ?1)
          OR EXISTS (SELECT 1 FROM campaign_findings WHERE finding = ?1))sql",
                                                  {from}));
  ABSL_RETURN_IF_ERROR(db.Execute("DELETE FROM triggers WHERE finding = ?", {from}));
  if (uses[0].Int(0) != 0) {
    ABSL_RETURN_IF_ERROR(db.Execute(
        "UPDATE findings SET status = 'duplicate', duplicate_of = ?, hits = 0 WHERE id = ?",
        {to, from}));
    return AddEvent(db, from, "duplicate", absl::StrCat("of ", to, ", as follow-ups showed"), now);
  }
  for (const char* table : {"explanations", "history", "versions", "examples", "blames"}) {
    ABSL_RETURN_IF_ERROR(
        db.Execute(absl::StrCat("DELETE FROM ", table, " WHERE finding = ?"), {from}));
  }
  ABSL_RETURN_IF_ERROR(db.Execute("UPDATE merged SET finding = ? WHERE finding = ?", {to, from}));
  ABSL_RETURN_IF_ERROR(db.Execute("INSERT OR REPLACE INTO merged VALUES (?, ?)", {from, to}));
  return db.Execute("DELETE FROM findings WHERE id = ?", {from});
}

}  // namespace

void Characterize(const Suspect& suspect, DeviceFailure& failure) {
  const Case& c = suspect.oracle.subject();
  failure.verdict = suspect.judgement.verdict;
  failure.signature = ToUtf8(ErrorSignature(c, suspect.judgement));
  failure.ops.clear();
  for (const Node& node : c.nodes) failure.ops.push_back(node.op);
}

bool MayExplain(const DeviceFailure& other, const DeviceFailure& failure) {
  if (other.id == failure.id || other.verdict != failure.verdict ||
      !SignaturesAgree(static_cast<v1::Verdict>(failure.verdict), other.signature,
                       failure.signature))
    return false;
  if (SignatureTellsCause(failure)) return true;
  const std::set<std::string> own(failure.ops.begin(), failure.ops.end());
  const auto shared = std::ranges::count_if(
      own, [&](const std::string& op) { return std::ranges::count(other.ops, op) > 0; });
  if (failure.stage == Stage::kIsolating) return shared > 0;
  // A graph whose every node is right alone does not have a defect of one node.
  if (other.stage == Stage::kIsolating || (failure.ops.size() > 1) != (other.ops.size() > 1)) {
    return false;
  }
  return shared >= std::min<int64_t>(2, std::ssize(own));
}

absl::StatusOr<std::string> FindKnown(Database& db, const BackendInfo& device,
                                      const DeviceFailure& failure, const Suspect& suspect) {
  if (!suspect.oracle.status().ok()) return "";
  const auto verdict = static_cast<v1::Verdict>(failure.verdict);
  ABSL_ASSIGN_OR_RETURN(
      const auto rows,
      db.Query("SELECT finding, json FROM triggers WHERE family = ? AND verdict = ? "
               "ORDER BY length(json) DESC, rowid",
               {device.family, verdict}));
  TriggerMatcher matcher(suspect.oracle);
  const bool isolated = failure.stage != Stage::kIsolating;
  for (const Database::Row& row : rows) {
    v1::Trigger trigger;
    ABSL_RETURN_IF_ERROR(FromColumn(row.Text(1), trigger));
    if (matcher.IsExplainedBy(trigger, verdict, failure.signature, isolated)) return row.Text(0);
  }
  return "";
}

absl::StatusOr<Filed> FileKnown(Database& db, const BackendInfo& device, const std::string& id,
                                const Judgement& judgement, int64_t now) {
  v1::VersionResult seen;
  seen.set_finding_id(id);
  seen.set_backend(device.name);
  seen.set_backend_version(device.version);
  seen.set_verdict(static_cast<v1::Verdict>(judgement.verdict));
  seen.set_detail(ToUtf8(judgement.detail));
  seen.set_time(now);
  ABSL_ASSIGN_OR_RETURN(const std::string original, AddHits(db, id, 1, now));
  ABSL_ASSIGN_OR_RETURN(const bool regressed, Regress(db, original, seen));
  ABSL_RETURN_IF_ERROR(RecordVersion(db, seen));
  return Filed{.id = original, .is_new = regressed, .regressed = regressed};
}

absl::StatusOr<Filed> FileUnshrunk(Database& db, const BackendInfo& device,
                                   const DeviceFailure& failure, const Opinion& opinion,
                                   const Case& c, int64_t now) {
  return FileFailure(db, DescribeUnshrunk(device, failure, opinion, c), now);
}

absl::StatusOr<Filed> FileShrunk(Database& db, const std::string& provisional,
                                 const v1::Failure& failure, int64_t now) {
  ABSL_ASSIGN_OR_RETURN(const std::string known, FindCause(db, failure));
  ABSL_ASSIGN_OR_RETURN(const bool vacant, IsProvisional(db, provisional));
  if (known.empty() && vacant) {
    ABSL_RETURN_IF_ERROR(db.Execute("UPDATE triggers SET json = ? WHERE finding = ?",
                                    {ToColumn(failure.trigger()), provisional}));
    // Some may be of another defect, and would keep the finding open when this one is fixed.
    ABSL_RETURN_IF_ERROR(db.Execute("DELETE FROM examples WHERE finding = ?", {provisional}));
  }
  return FileFailure(db, failure, now);
}

absl::Status Improve(Database& db, const BackendInfo& device, const DeviceFailure& failure,
                     const Opinion& opinion, const Case& c) {
  ABSL_ASSIGN_OR_RETURN(const bool provisional, IsProvisional(db, failure.finding));
  if (!provisional) return absl::OkStatus();
  return KeepExample(db, failure.finding, DescribeUnshrunk(device, failure, opinion, c));
}

absl::Status Leave(Database& db, const std::string& from, const std::string& to, int64_t now) {
  ABSL_RETURN_IF_ERROR(db.Execute("UPDATE findings SET hits = hits - 1 WHERE id = ?", {from}));
  ABSL_ASSIGN_OR_RETURN(const bool provisional, IsProvisional(db, from));
  ABSL_ASSIGN_OR_RETURN(const auto left,
                        db.Query("SELECT 1 FROM leads WHERE finding = ? LIMIT 1", {from}));
  return provisional && left.empty() ? Merge(db, from, to, now) : absl::OkStatus();
}

}  // namespace opdiff
