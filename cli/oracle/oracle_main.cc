// opdiff-oracle: the checker of the Python module `opdiff.testing`, which starts it and speaks the
// frames of pipe.h. It greets with a DescribeResponse, and ends with its standard input.
//
//   Tag  Request                Answer
//   J    JudgeRequest           JudgeResponse
//   R    RunRequest             The CaseResult of its first case, if rewritten as its second
//   G    GenerateRequest        GenerateResponse
//   L    GenerateRequest        The same, with large cases among them
//   S    SubmitResultsRequest   The Assignment that its case shrinks to
//
// An answer has the tag A, and the text of an error E. Before it answers S, it sends Assignments to
// try with the tag Q, and reads a CaseResult for each.
#include <iostream>
#include <new>

#include "backends/client/rewritten.h"
#include "backends/messages.h"
#include "cli/oracle/pipe.h"
#include "cli/oracle/test_cases.h"
#include "core/version.h"
#include "ops/operator.h"
#include "service/rpc/check.h"

namespace opdiff::cli {
namespace {

template <typename Request, typename Function>
absl::StatusOr<std::string> Serve(const Frame& frame, Function function) {
  Request request;
  if (!request.ParseFromString(frame.payload)) return Invalid("a malformed request");
  ABSL_ASSIGN_OR_RETURN(const auto answer, function(request));
  return answer.SerializeAsString();
}

absl::StatusOr<v1::JudgeResponse> JudgeWithoutLimits(const v1::JudgeRequest& request) {
  const ServerLimits limits;
  Tally tally(limits);
  v1::JudgeResponse response;
  ABSL_RETURN_IF_ERROR(Judge(request, tally, response));
  return response;
}

absl::StatusOr<v1::CaseResult> RunSecondAsFirst(const v1::RunRequest& request) {
  if (request.cases_size() != 2) return Invalid("expected a case and its rewritten model");
  return ToProto(RunRewritten(request.cases(0), request.cases(1).model()));
}

v1::CaseResult AskForResult(const v1::Assignment& assignment) {
  WriteFrame('Q', assignment.SerializeAsString());
  const std::optional<Frame> answer = ReadFrame();
  v1::CaseResult result;
  if (!answer || !result.ParseFromString(answer->payload)) std::_Exit(0);
  return result;
}

absl::StatusOr<std::string> Answer(const Frame& frame) try {
  switch (frame.tag) {
    case 'J':
      return Serve<v1::JudgeRequest>(frame, JudgeWithoutLimits);
    case 'R':
      return Serve<v1::RunRequest>(frame, RunSecondAsFirst);
    case 'G':
    case 'L':
      return Serve<v1::GenerateRequest>(
          frame, [&](const auto& request) { return GenerateTestCases(request, frame.tag == 'L'); });
    case 'S':
      return Serve<v1::SubmitResultsRequest>(
          frame, [](const auto& request) { return ShrinkTestCase(request, AskForResult); });
    default:
      return Invalid("an unknown request; the Python package and opdiff differ in version");
  }
} catch (const std::bad_alloc&) {
  return TooLarge("out of memory");
}

}  // namespace
}  // namespace opdiff::cli

int main() {
  std::ios::sync_with_stdio(false);
  opdiff::v1::DescribeResponse greeting;
  greeting.set_version(opdiff::kVersion);
  greeting.set_oldest_opset(opdiff::kOldestOnnxOpset);
  greeting.set_newest_opset(opdiff::FindOperator(opdiff::kOnnxDomain, "Identity")->LastOpset());
  opdiff::cli::WriteFrame('A', greeting.SerializeAsString());
  while (const std::optional<opdiff::cli::Frame> frame = opdiff::cli::ReadFrame()) {
    const absl::StatusOr<std::string> answer = opdiff::cli::Answer(*frame);
    opdiff::cli::WriteFrame(answer.ok() ? 'A' : 'E',
                            answer.ok() ? *answer : answer.status().message());
  }
}
