// `opdiff submit`: says whether a reported divergence is rounding, a known finding or a new one.
#include <algorithm>
#include <iostream>

#include "checker/verdict.h"
#include "cli/arrays.h"
#include "cli/case_batches.h"
#include "cli/case_flags.h"
#include "cli/output/output.h"
#include "cli/output/progress.h"
#include "cli/output/verdicts.h"
#include "corpus/load.h"
#include "corpus/tensor_files.h"
#include "service/rpc/file_cases.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

using Answer = v1::SubmitResponse::Answer;

void Print(const std::string& file, const std::string& name, const Answer& answer, bool json) {
  const v1::Judgement& judgement = answer.judgement();
  const std::string_view verdict = Name(static_cast<Verdict>(judgement.verdict()));
  const v1::Finding& finding = answer.finding();
  if (json) {
    const bool filed = answer.has_finding();
    Json line = {{"file", file},
                 {"backend", judgement.backend()},
                 {"finding", filed ? Json(finding.id()) : Json()},
                 {"new", answer.is_new()},
                 {"case", name},
                 {"verdict", verdict},
                 {"title", finding.title()},
                 {"status", finding.status()},
                 {"detail", judgement.detail()}};
    AddFigures(judgement, line);
    line["first_node"] = answer.first_node();
    return PrintJson(line);
  }
  std::string line = absl::StrCat(file, ": ", name, ": ", judgement.backend(),
                                  judgement.backend().empty() ? "" : ": ");
  if (answer.has_finding()) {
    absl::StrAppend(&line, answer.is_new() ? "new" : "known", " finding ", finding.id(), ", ",
                    finding.title());
    if (!answer.first_node().empty())
      absl::StrAppend(&line, "; first wrong at ", answer.first_node());
  } else if (judgement.verdict() == v1::VERDICT_PASS) {
    absl::StrAppend(&line, "within legal rounding: ", judgement.detail());
  } else {
    absl::StrAppend(&line, verdict, ": ", judgement.detail());
  }
  std::cout << Printable(line) << std::endl;
  if (answer.has_finding()) std::cout << "  " << Printable(judgement.detail()) << std::endl;
  PrintNodes(judgement, /*in_full=*/false);
}

}  // namespace

absl::StatusOr<int> Submit(const CommonFlags& common, const SubmitFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenOrCreate(common));
  v1::SubmitRequest request;
  ABSL_RETURN_IF_ERROR(connection.NameBackends(*request.mutable_backends()));
  *request.mutable_recorded_precision() = ToProto(flags.precision);
  ABSL_ASSIGN_OR_RETURN(const LoadOptions options, LoadOptionsOf(flags.data));
  ABSL_ASSIGN_OR_RETURN(const std::vector<NamedTensor> seen,
                        ReadNamedArrays("--output", flags.data.outputs));
  // What someone saw is the point of the report, whichever backends are to repeat it.
  if (!seen.empty() && !request.backends().empty()) request.add_backends("recorded");
  bool bad_input = false;
  bool any = false;
  Progress progress(1);
  const auto refuse = [&](const std::string& place, const absl::Status& status) {
    std::cerr << Printable(absl::StrCat(place, ": ", status.message())) << "\n";
    bad_input |= !absl::IsUnimplemented(status);
  };
  CaseBatch batch(common, /*most_cases=*/1);
  const auto send = [&](const std::string& path) -> absl::Status {
    const std::vector<Case> cases = batch.Take();
    if (cases.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const auto response, connection.Submit(request, cases));
    progress.Clear();
    for (int i = 0; i < std::min<int64_t>(std::ssize(cases), response.reports_size()); ++i) {
      for (const Answer& answer : response.reports(i).answers()) {
        Print(path, cases[i].name, answer, common.json);
        const v1::Verdict verdict = answer.judgement().verdict();
        bad_input |= verdict == v1::VERDICT_INVALID;
        any |= verdict == v1::VERDICT_PASS || answer.has_finding() ||
               IsFailure(static_cast<Verdict>(verdict));
      }
    }
    return absl::OkStatus();
  };
  for (const std::string& argument : flags.paths) {
    for (const std::string& path : ExpandPath(argument)) {
      LoadedFile file = LoadPath(path, options);
      if (file.foreign && path != argument) continue;
      if (!file.status.ok()) refuse(path, Invalid(file.status.message()));
      request.set_sessions(PrepareSessions(file));
      for (LoadedCase& loaded : file.cases) {
        const absl::Status status =
            loaded.value.ok() ? Record(seen, *loaded.value) : loaded.value.status();
        if (!status.ok()) {
          refuse(absl::StrCat(path, ": ", loaded.name), status);
          continue;
        }
        loaded.value->name = loaded.name;
        if (!batch.HasRoomFor(*loaded.value)) ABSL_RETURN_IF_ERROR(send(path));
        batch.Add(*std::move(loaded.value));
      }
      ABSL_RETURN_IF_ERROR(send(path));
    }
  }
  if (!any && !bad_input) std::cerr << "nothing could be judged\n";
  return bad_input || !any ? kExitUsage : 0;
}

}  // namespace opdiff::cli
