#include "backends/client/connection.h"

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "backends/client/rewritten.h"
#include "backends/messages.h"
#include "backends/serving/worker.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "wire/address.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

constexpr absl::Duration kCancellationPoll = absl::Milliseconds(50);

// A server that is exhausted by a smaller request is busy, and the case is not too large for it.
constexpr size_t kLargeRequestBytes = 1 << 20;

std::shared_ptr<grpc::Channel> Dial(const std::string& address, const std::optional<Tls>& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // A server that comes back is in use again within a second.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Otherwise a call could move, unseen, to a server that has not described itself.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // To a proxy, loopback is another machine.
  if (IsLocal(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address,
                                   tls ? grpc::SslCredentials({.pem_root_certs = tls->roots})
                                       : grpc::InsecureChannelCredentials(),
                                   arguments);
}

// `start` takes a context and a queue, and returns the reader of an asynchronous call.
template <typename Response, typename Start>
absl::StatusOr<Response> Call(const std::string& token, absl::Duration timeout,
                              const std::function<bool()>& cancelled, Start start) {
  ABSL_RETURN_IF_ERROR(CheckWanted(cancelled));
  const absl::Time begun = absl::Now();
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(begun + timeout));
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  Response response;
  grpc::Status status;
  const auto reader = start(&context, &queue);
  reader->Finish(&response, &status, &status);
  absl::Status wanted;
  void* tag = nullptr;
  bool ok = false;
  while (queue.AsyncNext(&tag, &ok, absl::ToChronoTime(absl::Now() + kCancellationPoll)) ==
         grpc::CompletionQueue::TIMEOUT) {
    wanted.Update(CheckWanted(cancelled));
    if (!wanted.ok()) context.TryCancel();
  }
  if (status.ok()) return response;
  ABSL_RETURN_IF_ERROR(wanted);

  auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string message = absl::StrCat(code, ": ", status.error_message());
  // The server has a copy of the deadline, and may be the first to act on it.
  if (code == absl::StatusCode::kDeadlineExceeded || code == absl::StatusCode::kCancelled) {
    if (absl::Now() - begun >= timeout * 0.9) {
      return absl::DeadlineExceededError(absl::StrCat("no answer within ", timeout));
    }
    code = absl::StatusCode::kUnknown;
  }
  return absl::Status(code, message);
}

}  // namespace

Connection::Connection(const std::string& address, std::string backend,
                       const std::optional<Tls>& tls)
    : channel_(Dial(address, tls)),
      stub_(v1::Backend::NewStub(channel_)),
      backend_(std::move(backend)),
      token_(tls ? tls->token : "") {}

bool Connection::connected() const { return channel_->GetState(false) == GRPC_CHANNEL_READY; }

absl::StatusOr<v1::DescribeResponse> Connection::Describe(
    absl::Duration timeout, const std::function<bool()>& cancelled) const {
  v1::DescribeRequest request;
  request.set_backend(ToUtf8(backend_));
  return Call<v1::DescribeResponse>(token_, timeout, cancelled, [&](auto* context, auto* queue) {
    return stub_->AsyncDescribe(context, request, queue);
  });
}

absl::StatusOr<v1::RunResponse> Connection::Send(Models models, const RunOptions& options,
                                                 absl::Duration timeout) const {
  v1::RunRequest request;
  // The request borrows the models, which may be large, and only reads them.
  for (const v1::ModelCase& model : models) {
    request.mutable_cases()->UnsafeArenaAddAllocated(const_cast<v1::ModelCase*>(&model));
  }
  const absl::Cleanup give_back = [&] {
    request.mutable_cases()->UnsafeArenaExtractSubrange(0, request.cases_size(), nullptr);
  };
  request.set_backend(ToUtf8(backend_));
  request.set_optimization(static_cast<v1::Optimization>(options.optimization));
  request.set_want_features(options.want_features);
  if (options.fresh_fill) request.set_fresh_fill(*options.fresh_fill);
  if (options.border_fill) request.set_border_fill(*options.border_fill);
  for (const std::string& pass : options.disabled_passes) request.add_disabled_passes(ToUtf8(pass));
  absl::StatusOr<v1::RunResponse> response = Call<v1::RunResponse>(
      token_, timeout, options.cancelled,
      [&](auto* context, auto* queue) { return stub_->AsyncRun(context, request, queue); });
  if (absl::IsResourceExhausted(response.status()) && request.ByteSizeLong() < kLargeRequestBytes) {
    return absl::UnknownError(response.status().message());
  }
  return response;
}

absl::StatusOr<std::vector<Outcome>> Connection::Run(Models models, const RunOptions& options,
                                                     absl::Duration timeout) const {
  ABSL_ASSIGN_OR_RETURN(const v1::RunResponse response, Send(models, options, timeout));
  if (response.results_size() != models.size()) {
    const std::string what =
        absl::StrCat(response.results_size(), " results; expected ", models.size());
    if (models.size() > 1) return absl::InternalError(what);
    return std::vector{MalformedAnswer(what)};
  }
  std::vector<Outcome> outcomes;
  for (const v1::CaseResult& result : response.results()) {
    const v1::ModelCase& sent = models[outcomes.size()];
    Outcome& outcome = outcomes.emplace_back(ReadOutcome(result));
    if (outcome.kind != Outcome::Kind::kOutputs || result.rewritten_model().empty()) continue;
    std::vector<uint64_t> features = std::move(outcome.features);
    outcome = RunRewritten(sent, result.rewritten_model());
    outcome.features = std::move(features);
  }
  return outcomes;
}

Outcome NotAnswered(const absl::Status& status) {
  // A case that is too large for a message stays so, however often it is tried.
  const bool too_large = absl::IsResourceExhausted(status);
  return {.kind = too_large ? Outcome::Kind::kUnsupported : Outcome::Kind::kUnavailable,
          .detail = std::string(status.message())};
}

absl::Status CheckWanted(const std::function<bool()>& cancelled) {
  return cancelled && cancelled() ? absl::CancelledError("the run was cancelled")
                                  : absl::OkStatus();
}

}  // namespace opdiff
