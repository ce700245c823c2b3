#include "backends/messages.h"

#include <algorithm>

#include "wire/messages.h"

namespace opdiff {

// The message's kinds are those of Outcome, counted from 1.
static_assert(static_cast<int>(Outcome::Kind::kUnavailable) + 1 == v1::CaseResult::Kind_MAX);
static_assert(static_cast<int>(Optimization::kAll) == v1::OPTIMIZATION_ALL);

v1::CaseResult ToProto(const Outcome& outcome) {
  v1::CaseResult message;
  message.set_kind(static_cast<v1::CaseResult::Kind>(static_cast<int>(outcome.kind) + 1));
  for (const Tensor& output : outcome.outputs) *message.add_outputs() = ToProto(output);
  message.set_message(ToUtf8(outcome.detail));
  message.mutable_features()->Assign(outcome.features.begin(), outcome.features.end());
  for (const Outcome& earlier : outcome.earlier) *message.add_earlier_results() = ToProto(earlier);
  return message;
}

absl::StatusOr<Outcome> FromProto(const v1::CaseResult& message) {
  const int kind = message.kind();
  if (!v1::CaseResult::Kind_IsValid(kind)) {
    return Invalid("result kind ", kind, "; expected 0 to ", v1::CaseResult::Kind_MAX);
  }
  Outcome outcome{.kind = static_cast<Outcome::Kind>(std::max(kind - 1, 0)),
                  .detail = message.message(),
                  .features = {message.features().begin(), message.features().end()}};
  if (outcome.kind != Outcome::Kind::kOutputs) return outcome;
  for (const v1::Tensor& output : message.outputs()) {
    absl::StatusOr<Tensor> tensor = FromProto(output);
    if (!tensor.ok()) return At(absl::StrCat("output ", outcome.outputs.size()), tensor.status());
    outcome.outputs.push_back(*std::move(tensor));
  }
  return outcome;
}

Outcome ReadOutcome(const v1::CaseResult& message) {
  absl::StatusOr<Outcome> outcome = FromProto(message);
  const absl::Status status = outcome.status();
  if (absl::IsResourceExhausted(status)) {
    outcome = Outcome{.kind = Outcome::Kind::kUnsupported, .detail = std::string(status.message())};
  } else if (!status.ok()) {
    outcome = MalformedAnswer(status.message());
  }
  for (const v1::CaseResult& earlier : message.earlier_results()) {
    outcome->earlier.push_back(ReadOutcome(earlier));
  }
  return *std::move(outcome);
}

Outcome MalformedAnswer(std::string_view what) {
  return {.kind = Outcome::Kind::kRejected, .detail = absl::StrCat("malformed answer: ", what)};
}

RunOptions OptionsOf(const v1::RunRequest& request) {
  RunOptions options{
      .disabled_passes = {request.disabled_passes().begin(), request.disabled_passes().end()},
      .want_features = request.want_features()};
  if (v1::Optimization_IsValid(request.optimization())) {
    options.optimization = static_cast<Optimization>(request.optimization());
  }
  if (request.has_fresh_fill()) options.fresh_fill = static_cast<uint8_t>(request.fresh_fill());
  if (request.has_border_fill()) options.border_fill = static_cast<uint8_t>(request.border_fill());
  return options;
}

absl::StatusOr<std::vector<NamedTensor>> InputsOf(const v1::ModelCase& message) {
  std::vector<NamedTensor> inputs;
  for (const v1::Tensor& input : message.inputs()) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, At(input.name(), FromProto(input)));
    inputs.push_back({input.name(), std::move(tensor)});
  }
  return inputs;
}

absl::StatusOr<Session> SessionOf(const v1::ModelCase& message) {
  if (message.threads() < 0 || message.threads() > kMaxThreads) {
    return Invalid(message.threads(), " threads; expected 1 to ", kMaxThreads);
  }
  Session session{.threads = std::max(message.threads(), 1),
                  .reuse_memory = message.reuse_memory()};
  for (const v1::Feed& feed : message.earlier_feeds()) {
    ABSL_ASSIGN_OR_RETURN(session.earlier_feeds.emplace_back(), FromProto(feed));
  }
  return session;
}

v1::DescribeResponse::Sessions ToProto(const SessionAbilities& abilities) {
  v1::DescribeResponse::Sessions message;
  message.set_symbolic_dims(abilities.symbolic_dims);
  message.set_feeds(abilities.feeds);
  message.set_threads(abilities.threads);
  message.set_reuse_memory(abilities.reuse_memory);
  return message;
}

}  // namespace opdiff
