#include "backends/external.h"

#include "backends/names.h"
#include "backends/outcome.h"
#include "backends/worker.h"
#include "grpcpp/create_channel.h"
#include "wire/messages.h"
#include "wire/outcomes.h"

namespace opdiff {
namespace {

// Leaves room under the 4 MB that a gRPC server reads by default.
constexpr size_t kBatchBytes = 3 << 20;

static_assert(static_cast<int>(Optimization::kAll) == v1::OPTIMIZATION_ALL);

std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // A server that comes back is in use again within a second.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::Status Call(absl::Duration timeout,
                  absl::FunctionRef<grpc::Status(grpc::ClientContext*)> call) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  const grpc::Status status = call(&context);
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

Outcome Malformed(std::string_view what) {
  return {.kind = Outcome::Kind::kRejected, .detail = absl::StrCat("malformed answer: ", what)};
}

Outcome ReadResult(const v1::CaseResult& result) {
  absl::StatusOr<Outcome> outcome = FromProto(result);
  if (outcome.ok()) return *std::move(outcome);
  return absl::IsResourceExhausted(outcome.status()) ? NotAnswered(outcome.status())
                                                     : Malformed(outcome.status().message());
}

ExportOptions ExportOptionsFor(const v1::DescribeResponse& description) {
  ExportOptions options{.typed_outputs = !description.accepts_untyped_outputs()};
  if (description.newest_opset() > 0) options.newest_opset = description.newest_opset();
  if (description.newest_ir_version() > 0) {
    options.newest_ir_version = description.newest_ir_version();
  }
  for (const v1::DescribeResponse::Operator& op : description.operators()) {
    DTypeSet& types = options.native[{op.domain(), op.name()}];
    if (op.dtypes().empty()) types = kAllTypes;
    for (const int number : op.dtypes()) {
      if (const std::optional<DType> dtype = DTypeFromOnnx(number))
        types = types | DTypeSet{*dtype};
    }
  }
  return options;
}

absl::StatusOr<v1::ModelCase> ToModelCase(const Case& c, const ExportOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const onnx::ModelProto model, ExportOnnx(c, options));
  v1::ModelCase message;
  if (!model.SerializeToString(message.mutable_model())) return TooLarge("the model is past 2 GB");
  for (const auto& [name, tensor] : c.inputs) *message.add_inputs() = ToProto(tensor, name);
  return message;
}

}  // namespace

Connection::Connection(const std::string& address, std::string backend)
    : stub_(v1::Backend::NewStub(Dial(address))), backend_(std::move(backend)) {}

absl::StatusOr<v1::DescribeResponse> Connection::Describe(absl::Duration timeout) const {
  v1::DescribeRequest request;
  request.set_backend(ToUtf8(backend_));
  v1::DescribeResponse response;
  ABSL_RETURN_IF_ERROR(Call(timeout, [&](grpc::ClientContext* context) {
    return stub_->Describe(context, request, &response);
  }));
  return response;
}

absl::StatusOr<std::vector<Outcome>> Connection::Run(Models models, const RunOptions& options,
                                                     absl::Duration timeout) const {
  v1::RunRequest request;
  request.mutable_cases()->Assign(models.begin(), models.end());
  request.set_backend(ToUtf8(backend_));
  request.set_optimization(static_cast<v1::Optimization>(options.optimization));
  for (const std::string& pass : options.disabled_passes) request.add_disabled_passes(ToUtf8(pass));
  v1::RunResponse response;
  ABSL_RETURN_IF_ERROR(Call(timeout, [&](grpc::ClientContext* context) {
    return stub_->Run(context, request, &response);
  }));
  if (response.results_size() != models.size()) {
    const std::string what =
        absl::StrCat(response.results_size(), " results; expected ", models.size());
    if (models.size() > 1) return absl::InternalError(what);
    return std::vector{Malformed(what)};
  }
  std::vector<Outcome> outcomes;
  for (const v1::CaseResult& result : response.results()) outcomes.push_back(ReadResult(result));
  return outcomes;
}

Outcome NotAnswered(const absl::Status& status) {
  // A case that is too large for a message stays so, however often it is tried.
  const bool too_large = absl::IsResourceExhausted(status);
  return {.kind = too_large ? Outcome::Kind::kUnsupported : Outcome::Kind::kUnavailable,
          .detail = std::string(status.message())};
}

Outcome TimedOut(absl::Duration timeout) {
  return {.kind = Outcome::Kind::kTimeout,
          .detail = absl::StrCat("no answer within ", absl::FormatDuration(timeout))};
}

ExternalBackend::ExternalBackend(const std::string& name, const v1::DescribeResponse& description)
    : info_{.name = name,
            .family = std::string(FamilyOf(name)),
            .version = description.version(),
            .passes = {description.passes().begin(), description.passes().end()}},
      export_options_(ExportOptionsFor(description)) {}

absl::StatusOr<v1::ModelCase> ExternalBackend::Export(const Case& c) const {
  return ToModelCase(c, export_options_);
}

Outcome ExternalBackend::RunAs(const Case& c, const ExportOptions& written,
                               const RunOptions& options) {
  const absl::StatusOr<v1::ModelCase> model = ToModelCase(c, written);
  if (!model.ok()) return ToOutcome(model.status());
  return RunBatch({&*model, 1}, options)[0];
}

std::vector<Outcome> ExternalBackend::Run(absl::Span<const Case> cases, const RunOptions& options) {
  std::vector<Outcome> outcomes(cases.size());
  std::vector<v1::ModelCase> batch;
  std::vector<size_t> places;
  size_t bytes = 0;
  const auto send = [&] {
    if (batch.empty()) return;
    std::vector<Outcome> results = RunBatch(batch, options);
    for (size_t i = 0; i < places.size(); ++i) outcomes[places[i]] = std::move(results[i]);
    batch.clear();
    places.clear();
    bytes = 0;
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    absl::StatusOr<v1::ModelCase> model = Export(cases[i]);
    if (!model.ok()) {
      outcomes[i] = {.kind = Outcome::Kind::kUnsupported,
                     .detail = std::string(model.status().message())};
      continue;
    }
    const size_t size = model->ByteSizeLong();
    if (bytes + size > kBatchBytes) send();
    bytes += size;
    batch.push_back(*std::move(model));
    places.push_back(i);
  }
  send();
  return outcomes;
}

}  // namespace opdiff
