#include <algorithm>
#include <iostream>
#include <iterator>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "checker/verdict.h"
#include "cli/check_summary.h"
#include "cli/connection.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "corpus/load.h"
#include "opdiff/v1/checker.grpc.pb.h"

namespace opdiff::cli {
namespace {

// A request holds cases up to about this size and number.
constexpr size_t kBatchBytes = 1 << 20;
constexpr int kBatchCases = 1024;

class Results {
 public:
  Results(bool json, Progress& progress, CheckSummary& summary)
      : json_(json), progress_(progress), summary_(summary) {}

  void Add(const std::string& file, const std::string& name, const std::string& backend,
           Verdict verdict, std::string_view detail) {
    summary_.AddVerdict(backend, verdict);
    progress_.Clear();
    if (json_) {
      return PrintJson({{"file", file},
                        {"case", name},
                        {"backend", backend},
                        {"verdict", Name(verdict)},
                        {"detail", detail}});
    }
    std::cout << Printable(absl::StrFormat("%-11s %-9s %s%s%s%s%s", Name(verdict), backend, file,
                                           name.empty() ? "" : ": ", name,
                                           detail.empty() ? "" : ": ", detail))
              << "\n";
  }

 private:
  bool json_;
  Progress& progress_;
  CheckSummary& summary_;
};

absl::Status Send(const Connection& connection, const std::string& file, v1::CheckRequest& request,
                  Results& results) {
  if (request.cases().empty()) return absl::OkStatus();
  const absl::StatusOr<v1::CheckResponse> response =
      connection.Call(&v1::Checker::Stub::Check, request);
  google::protobuf::RepeatedPtrField<v1::Case> cases;
  cases.Swap(request.mutable_cases());
  // A case that is too large for the server does not cost the others.
  if (absl::IsResourceExhausted(response.status())) {
    if (cases.size() == 1) {
      results.Add(file, cases[0].name(), "", Verdict::kInvalid, response.status().message());
      return absl::OkStatus();
    }
    for (v1::Case& c : cases) {
      *request.add_cases() = std::move(c);
      ABSL_RETURN_IF_ERROR(Send(connection, file, request, results));
    }
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(response.status());
  for (int i = 0; i < std::min(cases.size(), response->reports_size()); ++i) {
    const v1::Case& c = cases[i];
    for (const v1::Judgement& judgement : response->reports(i).judgements()) {
      std::vector<std::string> remarks(c.notes().begin(), c.notes().end());
      if (!judgement.detail().empty()) remarks.insert(remarks.begin(), judgement.detail());
      results.Add(file, c.name(), judgement.backend(), static_cast<Verdict>(judgement.verdict()),
                  absl::StrJoin(remarks, "; "));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFile(const Connection& connection, const LoadedFile& file,
                       v1::CheckRequest& request, Results& results) {
  if (!file.status.ok()) {
    results.Add(file.path, "", "", Verdict::kUnreadable, file.status.message());
  }
  size_t bytes = 0;
  for (const LoadedCase& loaded : file.cases) {
    if (const absl::Status& status = loaded.value.status(); !status.ok()) {
      results.Add(file.path, loaded.name, "",
                  absl::IsUnimplemented(status) ? Verdict::kUnsupported : Verdict::kInvalid,
                  status.message());
      continue;
    }
    v1::Case& added = *request.add_cases() = ToProto(*loaded.value);
    added.set_name(ToUtf8(loaded.name));
    if ((bytes += added.ByteSizeLong()) < kBatchBytes && request.cases_size() < kBatchCases)
      continue;
    ABSL_RETURN_IF_ERROR(Send(connection, file.path, request, results));
    bytes = 0;
  }
  return Send(connection, file.path, request, results);
}

}  // namespace

absl::StatusOr<int> Check(const CommonFlags& common, const CheckFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connection::Open(common));
  v1::CheckRequest request;
  request.set_run_invalid(flags.invalid);
  ABSL_RETURN_IF_ERROR(connection.NameBackends(*request.mutable_backends()));
  std::vector<std::string> paths;
  std::vector<std::string> no_tests;
  for (const std::string& argument : flags.paths) {
    std::ranges::move(ExpandPath(argument, &no_tests), std::back_inserter(paths));
  }
  const std::set<std::string> named(flags.paths.begin(), flags.paths.end());
  CheckSummary summary;
  for (const std::string& path : no_tests) summary.PassOver(path);
  Progress progress(paths.size());
  Results results(common.json, progress, summary);
  for (size_t i = 0; i < paths.size(); ++i) {
    progress.Show(i, paths[i]);
    const LoadedFile file = LoadPath(paths[i], {.seed = flags.seed});
    if (file.foreign && !named.contains(paths[i])) {
      summary.PassOver(paths[i]);
      continue;
    }
    summary.AddFile(file);
    const absl::Status status = CheckFile(connection, file, request, results);
    progress.Clear();
    ABSL_RETURN_IF_ERROR(status);
  }
  progress.Clear();
  summary.Print(/*in_full=*/paths.size() > 1 || paths != flags.paths);
  return summary.ExitStatus();
}

}  // namespace opdiff::cli
