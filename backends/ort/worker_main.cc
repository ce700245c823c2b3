// opdiff-ort [LIBRARY]: ONNX Runtime behind the service `Backend`.
#include <unistd.h>

#include <iostream>

#include "backends/messages.h"
#include "backends/ort/contrib.h"
#include "backends/ort/library.h"
#include "backends/ort/runtime.h"
#include "backends/ort/self_contained.h"
#include "backends/outcome.h"
#include "backends/serving/fork_server.h"
#include "backends/serving/worker.h"
#include "backends/weight_file.h"
#include "opdiff/v1/backend.grpc.pb.h"

namespace opdiff {
namespace {

Outcome RunCase(const v1::ModelCase& message, const RunOptions& options) {
  const absl::StatusOr<Feed> inputs = InputsOf(message);
  const absl::StatusOr<Session> session = SessionOf(message);
  absl::Status status = inputs.status();
  status.Update(session.status());
  status.Update(ort::CheckSelfContained(message.model()));
  return status.ok() ? ort::Run(message.model(), *inputs, *session, options) : ToOutcome(status);
}

class OrtService : public v1::Backend::Service {
 public:
  // Finding the runtime's limits also has it register its schemas, which each runner then inherits.
  explicit OrtService(std::string version)
      : version_(std::move(version)),
        newest_opset_(ort::NewestOpset()),
        newest_ir_version_(ort::NewestIrVersion()),
        runners_([](const v1::ModelCase& message, const v1::RunRequest& request) {
          return ToProto(RunCase(message, OptionsOf(request)));
        }) {}

 private:
  grpc::Status Describe(grpc::ServerContext*, const v1::DescribeRequest*,
                        v1::DescribeResponse* response) override {
    response->set_name("ort");
    response->set_version(version_);
    response->set_newest_opset(newest_opset_);
    response->set_newest_ir_version(newest_ir_version_);
    response->set_accepts_untyped_outputs(true);
    response->set_fills_memory(true);
    *response->mutable_sessions() = ToProto(kEverySessionAbility);
    for (const DType dtype : kEveryType.List()) response->add_dtypes(static_cast<v1::DType>(dtype));
    for (const std::string& pass : ort::Passes()) response->add_passes(pass);
    for (const std::string_view name : ort::kStandardDomainOperators) {
      response->add_operators()->set_name(name);
    }
    for (const ort::ContribOperator& contrib : ort::kContribOperators) {
      v1::DescribeResponse::Operator& op = *response->add_operators();
      op.set_domain(kMicrosoftDomain);
      op.set_name(contrib.name);
      for (const DType dtype : contrib.types.List()) op.add_dtypes(static_cast<v1::DType>(dtype));
    }
    return grpc::Status::OK;
  }

  grpc::Status Run(grpc::ServerContext*, const v1::RunRequest* request,
                   v1::RunResponse* response) override {
    runners_.Run(*request, *response);
    return grpc::Status::OK;
  }

  const std::string version_;
  const int newest_opset_;
  const int newest_ir_version_;
  ForkServer runners_;
};

}  // namespace
}  // namespace opdiff

int main(int argc, char** argv) {
  // The wheel's command sets this to the library of the user's `onnxruntime`, or to nothing.
  const char* installed = std::getenv("OPDIFF_ORT_LIBRARY");
  const std::string library = argc > 1 ? argv[1] : installed ? installed : OPDIFF_ORT_LIBRARY;
  const absl::StatusOr<std::string> version =
      library.empty() ? opdiff::Invalid(
                            "this Python has no ONNX Runtime 1.19 or newer; run `pip "
                            "install --upgrade onnxruntime`")
                      : opdiff::ort::LoadLibrary(library);
  if (!version.ok()) {
    std::cerr << version.status().message() << "\n";
    return 2;
  }
  // For a model that it gets as bytes, every release looks for external data in the current folder.
  if (const std::string folder = opdiff::WeightFolder();
      !folder.empty() && chdir(folder.c_str()) != 0) {
    std::cerr << "cannot enter " << folder << "\n";
    return 2;
  }
  opdiff::OrtService service(*version);
  return opdiff::ServeWorker(service);
}
