// `opdiff findings bisect`: the first and last release of ONNX Runtime that have a finding.
#include <algorithm>
#include <iostream>
#include <map>
#include <optional>
#include <utility>

#include "backends/names.h"
#include "cli/commands/commands.h"
#include "cli/commands/findings.h"
#include "cli/ort_releases.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "re2/re2.h"
#include "service/findings/bisection.h"
#include "service/findings/replay.h"
#include "service/findings/versions.h"
#include "wire/messages.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

// A flaky defect may hide for the life of a process, so a release must pass in this many.
constexpr int kProcessesIfFlaky = 5;

bool IsFlaky(const v1::StoredFinding& stored) {
  return std::ranges::any_of(stored.examples(),
                             [](const auto& one) { return one.failed_runs() < one.runs(); });
}

Trial TrialOf(const v1::Finding& finding, v1::Verdict verdict) {
  if (verdict == v1::VERDICT_PASS) return Trial::kGood;
  // A release that refuses the model does not reach a defect in running it.
  if (verdict == v1::VERDICT_REJECTED && finding.verdict() != verdict) return Trial::kSkipped;
  return Shows(finding, static_cast<Verdict>(verdict)) ? Trial::kBad : Trial::kSkipped;
}

class Bisection {
 public:
  Bisection(v1::StoredFinding stored, OrtReleases releases, std::vector<std::string> versions,
            BackendOptions options)
      : stored_(std::move(stored)),
        releases_(std::move(releases)),
        versions_(std::move(versions)),
        options_(std::move(options)) {}

  absl::Status Run() {
    const size_t start = std::ranges::count_if(versions_, [&](const std::string& version) {
      return !Precedes(stored_.finding().backend_version(), version);
    });
    ABSL_ASSIGN_OR_RETURN(range_, FindBadRange(versions_.size(), std::max<size_t>(start, 1) - 1,
                                               [&](size_t release) { return Try(release); }));
    return absl::OkStatus();
  }

  // The results that tell whether the finding is there.
  v1::RecordVersionsRequest Conclusive() const {
    v1::RecordVersionsRequest request;
    request.set_id(stored_.finding().id());
    for (const auto& [release, result] : results_) {
      if (!Skipped(result)) *request.add_results() = result;
    }
    return request;
  }

  bool found() const { return range_.has_value(); }

  Json ToJson() const {
    const auto name = [&](std::optional<size_t> release) {
      return range_ && release ? Json(versions_[*release]) : Json();
    };
    const BadRange range = range_.value_or(BadRange());
    Json tried = Json::array();
    for (const auto& [release, result] : results_) {
      tried.push_back({{"version", versions_[release]},
                       {"verdict", VerdictName(result.verdict())},
                       {"skipped", Skipped(result)},
                       {"detail", result.detail()}});
    }
    return {{"finding", stored_.finding().id()},
            {"first_bad", name(range.first_bad)},
            {"last_bad", name(range.last_bad)},
            {"good_before", name(range.good_before)},
            {"fixed_in", name(range.good_after)},
            {"oldest", versions_.front()},
            {"newest", versions_.back()},
            {"flaky", IsFlaky(stored_)},
            {"releases", tried}};
  }

  void Print() const {
    std::vector<std::vector<std::string>> rows = {{"RELEASE", "VERDICT", "DETAIL"}};
    for (const auto& [release, result] : results_) {
      rows.push_back({versions_[release],
                      Skipped(result) ? "skipped" : VerdictName(result.verdict()),
                      result.detail()});
    }
    PrintTable(rows);
    if (!range_) {
      std::cout << "\nNo release from " << versions_.front() << " to " << versions_.back()
                << " was seen to fail.\n";
      return;
    }
    std::cout << "\nFirst bad: " << Edge(range_->first_bad, range_->good_before, 0, "oldest")
              << "\nLast bad:  "
              << Edge(range_->last_bad, range_->good_after, versions_.size() - 1, "newest") << "\n";
    if (IsFlaky(stored_)) {
      std::cout << "The finding is flaky. Each good release passed repeated runs in "
                << kProcessesIfFlaky << " processes, and may still fail more rarely.\n";
    }
  }

 private:
  bool Skipped(const v1::VersionResult& result) const {
    return TrialOf(stored_.finding(), result.verdict()) == Trial::kSkipped;
  }

  // A bad release, and what is known of those beyond it on the way to `end`.
  std::string Edge(size_t bad, std::optional<size_t> good, size_t end,
                   std::string_view which) const {
    if (!good) {
      return absl::StrCat(versions_[bad], ", the ", which, " release that ",
                          bad == end ? "was tried" : "can run the case");
    }
    const bool adjacent = bad + 1 == *good || *good + 1 == bad;
    return absl::StrCat(versions_[bad], "; ", versions_[*good], " passes",
                        adjacent ? "" : ", and those between cannot run the case");
  }

  v1::VersionResult Replay(const v1::StoredFinding& stored, const std::string& spec) const {
    v1::VersionResult result;
    for (int process = IsFlaky(stored) ? kProcessesIfFlaky : 1; process > 0; --process) {
      BackendPool pool({spec}, options_);
      if (const absl::Status started = pool.Get(BackendName(spec)).status(); !started.ok()) {
        return CannotRun(started);
      }
      result = Replayer(pool, [] { return false; }).Replay(stored, BackendName(spec));
      if (result.verdict() != v1::VERDICT_PASS) break;
    }
    return result;
  }

  static v1::VersionResult CannotRun(const absl::Status& why) {
    v1::VersionResult result;
    result.set_verdict(v1::VERDICT_UNJUDGED);
    result.set_detail(ToUtf8(why.message()));
    return result;
  }

  absl::StatusOr<Trial> Try(size_t release) {
    const std::string& version = versions_[release];
    const absl::StatusOr<std::filesystem::path> library = releases_.Library(version);
    if (absl::IsNotFound(library.status())) {
      results_[release] = CannotRun(library.status());
      return Trial::kSkipped;
    }
    ABSL_RETURN_IF_ERROR(library.status());
    const std::string spec = absl::StrCat(WithoutBuild(stored_.finding().backend()), "@", version,
                                          "=lib:", library->native());
    // Each case runs alone, since an old release may lack the opset of only some. The finding's
    // own case must pass for the release to be good.
    v1::StoredFinding one = stored_;
    for (const v1::StoredFinding::Example& example : stored_.examples()) {
      one.clear_examples();
      *one.add_examples() = example;
      const v1::VersionResult result = Replay(one, spec);
      const bool bad = TrialOf(stored_.finding(), result.verdict()) == Trial::kBad;
      if (bad || !results_.contains(release)) results_[release] = result;
      if (bad) break;
    }
    return TrialOf(stored_.finding(), results_[release].verdict());
  }

  const v1::StoredFinding stored_;
  const OrtReleases releases_;
  const std::vector<std::string> versions_;
  const BackendOptions options_;
  std::map<size_t, v1::VersionResult> results_;
  std::optional<BadRange> range_;
};

absl::Status CheckRelease(std::string_view flag, const std::string& version) {
  static const LazyRE2 kRelease = {R"((\d{1,6}\.\d{1,6}\.\d{1,6})?)"};
  if (RE2::FullMatch(version, *kRelease)) return absl::OkStatus();
  return Invalid(flag, " is '", version, "'; expected a release such as 1.24.2");
}

absl::StatusOr<v1::StoredFinding> FetchOrtFinding(const ServerConnection& connection,
                                                  const std::string& id) {
  if (id.empty()) return Invalid("the id of the finding is empty");
  v1::DumpFindingsRequest request;
  request.set_id(ToUtf8(id));
  request.set_recipes(true);
  ABSL_ASSIGN_OR_RETURN(const auto dump, connection.Call(&v1::Triage::Stub::DumpFindings, request));
  if (dump.findings_size() != 1)
    return Invalid("the server sent ", dump.findings_size(), " findings; expected one");
  const v1::Finding& finding = dump.findings(0).finding();
  // The name becomes part of a spec, so nothing but these two may pass.
  const std::string_view backend = WithoutBuild(finding.backend());
  if (backend == "ort" || backend == "ort:noopt") return dump.findings(0);
  return Invalid("finding ", finding.id(), " is on '", finding.backend(),
                 "'; only ort and ort:noopt have releases to bisect. For your own builds, use "
                 "`opdiff findings recheck --backends NAME@old=…,NAME@new=…`");
}

}  // namespace

absl::StatusOr<int> Bisect(const CommonFlags& common, const BisectFlags& flags) {
  ABSL_RETURN_IF_ERROR(CheckRelease("--from", flags.from));
  ABSL_RETURN_IF_ERROR(CheckRelease("--to", flags.to));
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  ABSL_ASSIGN_OR_RETURN(v1::StoredFinding stored, FetchOrtFinding(connection, flags.id));
  ABSL_ASSIGN_OR_RETURN(OrtReleases releases, OrtReleases::List(flags.cache));
  const std::string from = flags.from.empty() ? OrtReleases::kOldest : flags.from;
  std::vector<std::string> versions = releases.Versions();
  std::erase_if(versions, [&](const std::string& version) {
    return Precedes(version, from) || Precedes(flags.to, version);
  });
  if (versions.empty()) {
    return Invalid("pip lists no release from ", from, flags.to.empty() ? " on" : " to ", flags.to);
  }
  BackendOptions options;
  options.timeout = common.timeout.value_or(options.timeout);
  Bisection bisection(std::move(stored), std::move(releases), std::move(versions), options);
  const absl::Status ran = bisection.Run();
  if (ran.ok() && common.json) PrintJson(bisection.ToJson());
  if (ran.ok() && !common.json) bisection.Print();
  // What was learnt before an error is kept too.
  const absl::Status recorded =
      connection.Call(&v1::Triage::Stub::RecordVersions, bisection.Conclusive()).status();
  ABSL_RETURN_IF_ERROR(ran);
  ABSL_RETURN_IF_ERROR(At("the results were not recorded", recorded));
  return bisection.found() ? 0 : kExitFailure;
}

}  // namespace opdiff::cli
