#include "backends/serving/backend_service.h"

#include "absl/strings/str_join.h"
#include "backends/messages.h"
#include "backends/outcome.h"
#include "backends/weight_file.h"
#include "onnx/onnx_pb.h"
#include "ops/operator.h"
#include "wire/onnx_import.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

// A backend of another process needs a case for each feed, in one call.
Outcome RunSession(Backend& backend, const Case& c, const RunOptions& options) {
  if (backend.info().in_process) return std::move(backend.Run({&c, 1}, options)[0]);
  std::vector<Case> feeds;
  for (size_t k = 0; k < c.session.earlier_feeds.size(); ++k) feeds.push_back(AtEarlierFeed(c, k));
  feeds.push_back(c);
  std::vector<Outcome> outcomes = backend.Run(feeds, options);
  Outcome last = std::move(outcomes.back());
  outcomes.pop_back();
  last.earlier = std::move(outcomes);
  return last;
}

}  // namespace

v1::DescribeResponse DescribeInProcess(const BackendInfo& info) {
  v1::DescribeResponse message;
  message.set_name(info.name);
  message.set_version(info.version);
  message.set_newest_opset(NewestOnnxOpset());
  message.set_newest_ir_version(onnx::IR_VERSION);
  message.mutable_passes()->Assign(info.passes.begin(), info.passes.end());
  message.set_accepts_untyped_outputs(true);
  message.set_fills_memory(info.fills_memory);
  *message.mutable_sessions() = ToProto(info.sessions);
  for (const DType dtype : kEveryType.List()) message.add_dtypes(static_cast<v1::DType>(dtype));
  // A backend takes these as they are, and lowers them itself if it must.
  for (const Operator& op : Operators()) {
    if (op.domain.empty() && op.lower == nullptr) continue;
    v1::DescribeResponse::Operator& listed = *message.add_operators();
    listed.set_domain(op.domain);
    listed.set_name(op.name);
  }
  return message;
}

absl::StatusOr<Case> BackendService::ReadCase(const v1::ModelCase& message,
                                              const SessionAbilities& abilities) {
  const size_t feeds = message.earlier_feeds_size();
  if (feeds > 0 && !abilities.feeds) return Unsupported("this backend takes no earlier feeds");
  if (feeds > kMaxEarlierFeeds) {
    return TooLarge(feeds, " earlier feeds are past the limit of ", kMaxEarlierFeeds);
  }
  onnx::ModelProto model;
  if (!model.ParseFromString(message.model())) return Invalid("the model is no onnx.ModelProto");
  ABSL_ASSIGN_OR_RETURN(std::vector<NamedTensor> inputs, InputsOf(message));
  ABSL_ASSIGN_OR_RETURN(Session session, SessionOf(message));
  ABSL_ASSIGN_OR_RETURN(Case c, ImportOnnx(model, std::move(inputs), WeightFileReader()));
  ABSL_ASSIGN_OR_RETURN(const std::vector<DeclaredInput> declared, DeclaredInputs(model));
  session.symbols = SymbolsOf(declared);
  for (size_t k = 0; k < feeds; ++k) {
    ABSL_RETURN_IF_ERROR(
        At(absl::StrCat("earlier feed ", k), CheckInputs(declared, session.earlier_feeds[k])));
  }
  c.session = FitSession(std::move(session), c.inputs, abilities);
  if (c.session.earlier_feeds.size() != feeds) {
    return Invalid("an earlier feed differs from the inputs in its names, types or ",
                   abilities.symbolic_dims ? "ranks" : "dims");
  }
  return c;
}

absl::StatusOr<Backend*> BackendService::Select(const std::string& name) const {
  std::vector<std::string> names;
  for (Backend* backend : backends_) {
    if (name.empty() || name == backend->info().name) return backend;
    names.push_back(backend->info().name);
  }
  return absl::NotFoundError(absl::StrCat("no backend '", name, "' is hosted here; expected ",
                                          absl::StrJoin(names, ", ")));
}

grpc::Status BackendService::Describe(grpc::ServerContext*, const v1::DescribeRequest* request,
                                      v1::DescribeResponse* response) {
  const absl::StatusOr<Backend*> backend = Select(request->backend());
  if (!backend.ok()) return ToGrpc(backend.status());
  *response = DescribeInProcess((*backend)->info());
  return grpc::Status::OK;
}

grpc::Status BackendService::Run(grpc::ServerContext*, const v1::RunRequest* request,
                                 v1::RunResponse* response) {
  const absl::StatusOr<Backend*> backend = Select(request->backend());
  if (!backend.ok()) return ToGrpc(backend.status());
  const RunOptions options = OptionsOf(*request);
  for (const v1::ModelCase& message : request->cases()) {
    const absl::StatusOr<Case> c = ReadCase(message, (*backend)->info().sessions);
    *response->add_results() =
        ToProto(c.ok() ? RunSession(**backend, *c, options) : ToOutcome(c.status()));
  }
  return grpc::Status::OK;
}

}  // namespace opdiff
