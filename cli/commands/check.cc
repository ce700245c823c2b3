// `opdiff check`: runs the cases of test files on backends, and prints the verdicts.
#include <algorithm>
#include <iostream>
#include <iterator>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "checker/verdict.h"
#include "cli/arrays.h"
#include "cli/case_batches.h"
#include "cli/case_flags.h"
#include "cli/output/check_summary.h"
#include "cli/output/output.h"
#include "cli/output/progress.h"
#include "cli/output/verdicts.h"
#include "corpus/load.h"
#include "corpus/tensor_files.h"
#include "service/rpc/file_cases.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

constexpr size_t kBatchCases = 1024;

class Checker {
 public:
  Checker(const ServerConnection& connection, v1::CheckRequest request, const CommonFlags& common,
          Progress& progress, CheckSummary& summary)
      : connection_(connection),
        request_(std::move(request)),
        json_(common.json),
        batch_(common, kBatchCases),
        progress_(progress),
        summary_(summary) {}

  absl::Status CheckFile(LoadedFile file, const std::vector<NamedTensor>& seen) {
    file_ = file.path;
    if (!file.status.ok()) Refuse("", Verdict::kUnreadable, file.status);
    request_.set_sessions(PrepareSessions(file));
    for (LoadedCase& loaded : file.cases) {
      if (const absl::Status status =
              loaded.value.ok() ? Record(seen, *loaded.value) : loaded.value.status();
          !status.ok()) {
        Refuse(loaded.name,
               absl::IsUnimplemented(status) ? Verdict::kUnsupported : Verdict::kInvalid, status);
        continue;
      }
      loaded.value->name = loaded.name;
      if (!batch_.HasRoomFor(*loaded.value)) ABSL_RETURN_IF_ERROR(Send(batch_.Take()));
      batch_.Add(*std::move(loaded.value));
    }
    return Send(batch_.Take());
  }

 private:
  absl::Status Send(absl::Span<const Case> cases) {
    if (cases.empty()) return absl::OkStatus();
    const absl::StatusOr<v1::CheckResponse> response = connection_.Check(request_, cases);
    // A case that is too large for the server does not cost the others.
    if (absl::IsResourceExhausted(response.status())) {
      if (cases.size() == 1) Refuse(cases[0].name, Verdict::kInvalid, response.status());
      for (size_t i = 0; cases.size() > 1 && i < cases.size(); ++i)
        ABSL_RETURN_IF_ERROR(Send(cases.subspan(i, 1)));
      return absl::OkStatus();
    }
    ABSL_RETURN_IF_ERROR(response.status());
    for (int i = 0; i < std::min<int64_t>(std::ssize(cases), response->reports_size()); ++i) {
      for (const v1::Judgement& judgement : response->reports(i).judgements()) {
        std::vector<std::string> remarks = cases[i].notes;
        if (!judgement.detail().empty()) remarks.insert(remarks.begin(), judgement.detail());
        Print(cases[i].name, judgement, absl::StrJoin(remarks, "; "));
      }
    }
    return absl::OkStatus();
  }

  void Refuse(const std::string& name, Verdict verdict, const absl::Status& why) {
    v1::Judgement judgement;
    judgement.set_verdict(static_cast<v1::Verdict>(verdict));
    Print(name, judgement, why.message());
  }

  void Print(const std::string& name, const v1::Judgement& judgement, std::string_view detail) {
    const auto verdict = static_cast<Verdict>(judgement.verdict());
    summary_.AddVerdict(judgement.backend(), verdict);
    progress_.Clear();
    if (json_) {
      Json line = {{"file", file_},
                   {"case", name},
                   {"backend", judgement.backend()},
                   {"verdict", Name(verdict)},
                   {"detail", detail}};
      AddFigures(judgement, line);
      return PrintJson(line);
    }
    std::cout << Printable(absl::StrFormat("%-11s %-9s %s%s%s%s%s", Name(verdict),
                                           judgement.backend(), file_, name.empty() ? "" : ": ",
                                           name, detail.empty() ? "" : ": ", detail))
              << "\n";
    PrintNodes(judgement, request_.every_node());
  }

  const ServerConnection& connection_;
  v1::CheckRequest request_;
  bool json_;
  CaseBatch batch_;
  Progress& progress_;
  CheckSummary& summary_;
  std::string file_;
};

}  // namespace

absl::StatusOr<int> Check(const CommonFlags& common, const CheckFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const LoadOptions options, LoadOptionsOf(flags.data));
  ABSL_ASSIGN_OR_RETURN(const std::vector<NamedTensor> seen,
                        ReadNamedArrays("--output", flags.data.outputs));
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::Open(common));
  v1::CheckRequest request;
  request.set_run_invalid(flags.invalid);
  request.set_every_node(flags.nodes);
  *request.mutable_recorded_precision() = ToProto(flags.precision);
  ABSL_RETURN_IF_ERROR(connection.NameBackends(*request.mutable_backends()));
  if (!seen.empty() && !request.backends().empty()) request.add_backends("recorded");
  std::vector<std::string> paths;
  std::vector<std::string> no_tests;
  for (const std::string& argument : flags.paths) {
    std::ranges::move(ExpandPath(argument, &no_tests), std::back_inserter(paths));
  }
  const std::set<std::string> named(flags.paths.begin(), flags.paths.end());
  CheckSummary summary;
  for (const std::string& path : no_tests) summary.PassOver(path);
  Progress progress(paths.size());
  Checker checker(connection, std::move(request), common, progress, summary);
  for (size_t i = 0; i < paths.size(); ++i) {
    progress.Show(i, paths[i]);
    LoadedFile file = LoadPath(paths[i], options);
    if (file.foreign && !named.contains(paths[i])) {
      summary.PassOver(paths[i]);
      continue;
    }
    summary.AddFile(file);
    const absl::Status status = checker.CheckFile(std::move(file), seen);
    progress.Clear();
    ABSL_RETURN_IF_ERROR(status);
  }
  progress.Clear();
  summary.Print(/*in_full=*/paths.size() > 1 || paths != flags.paths);
  return summary.ExitStatus();
}

}  // namespace opdiff::cli
