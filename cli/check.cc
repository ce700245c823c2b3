#include <iostream>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "checker/verdict.h"
#include "cli/connection.h"
#include "cli/output.h"
#include "corpus/load.h"
#include "opdiff/v1/checker.grpc.pb.h"

namespace opdiff::cli {
namespace {

// A request holds cases up to about this size.
constexpr size_t kBatchBytes = 1 << 20;

class Results {
 public:
  explicit Results(bool json) : json_(json) {}

  void Add(const std::string& file, const std::string& name, const std::string& backend,
           Verdict verdict, std::string_view detail) {
    ++counts_[verdict];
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

  int Finish() const {
    std::vector<std::string> summary;
    bool failed = false;
    for (const auto& [verdict, count] : counts_) {
      summary.push_back(absl::StrCat(count, " ", Name(verdict)));
      failed |= IsFailure(verdict);
    }
    const bool judged =
        failed || counts_.contains(Verdict::kPass) || counts_.contains(Verdict::kDisputed);
    if (!judged) summary.emplace_back("nothing could be judged");
    std::cout.flush();
    std::cerr << absl::StrJoin(summary, ", ") << "\n";
    if (failed) return kExitFailure;
    const bool bad = counts_.contains(Verdict::kUnreadable) || counts_.contains(Verdict::kInvalid);
    return bad || !judged ? kExitUsage : 0;
  }

 private:
  bool json_;
  std::map<Verdict, int> counts_;
};

absl::Status Send(const Connection& connection, const std::string& file, v1::CheckRequest& request,
                  Results& results) {
  if (request.cases().empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto response, connection.Call(&v1::Checker::Stub::Check, request));
  for (int i = 0; i < std::min(request.cases_size(), response.reports_size()); ++i) {
    const v1::Case& c = request.cases(i);
    for (const v1::Judgement& judgement : response.reports(i).judgements()) {
      std::vector<std::string> remarks(c.notes().begin(), c.notes().end());
      if (!judgement.detail().empty()) remarks.insert(remarks.begin(), judgement.detail());
      results.Add(file, c.name(), judgement.backend(), static_cast<Verdict>(judgement.verdict()),
                  absl::StrJoin(remarks, "; "));
    }
  }
  request.clear_cases();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> Check(const CommonFlags& common, const CheckFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connection::Open(common));
  v1::CheckRequest request;
  request.set_run_invalid(flags.invalid);
  ABSL_RETURN_IF_ERROR(connection.NameBackends(*request.mutable_backends()));
  Results results(common.json);
  for (const std::string& argument : flags.paths) {
    for (const std::string& path : ExpandPath(argument)) {
      const LoadedFile file = LoadPath(path, {.seed = flags.seed});
      if (!file.status.ok()) results.Add(path, "", "", Verdict::kUnreadable, file.status.message());
      size_t bytes = 0;
      for (const LoadedCase& loaded : file.cases) {
        if (const absl::Status& status = loaded.value.status(); !status.ok()) {
          results.Add(path, loaded.name, "",
                      absl::IsUnimplemented(status) ? Verdict::kUnsupported : Verdict::kInvalid,
                      status.message());
          continue;
        }
        v1::Case& added = *request.add_cases() = ToProto(*loaded.value);
        added.set_name(ToUtf8(loaded.name));
        if ((bytes += added.ByteSizeLong()) < kBatchBytes) continue;
        ABSL_RETURN_IF_ERROR(Send(connection, path, request, results));
        bytes = 0;
      }
      ABSL_RETURN_IF_ERROR(Send(connection, path, request, results));
    }
  }
  return results.Finish();
}

}  // namespace opdiff::cli
