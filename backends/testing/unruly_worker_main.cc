// `opdiff-unruly-worker FAULT…` is the reference behind a server that misbehaves in those ways. A
// life that ends leaves the file `died` in the working folder, which tells the next one.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "backends/local.h"
#include "backends/serving/backend_service.h"
#include "backends/serving/worker.h"

namespace opdiff {
namespace {

constexpr char kDied[] = "died";
constexpr int kHealthyCalls = 2;

class UnrulyService : public v1::Backend::Service {
 public:
  explicit UnrulyService(std::set<std::string> faults) : faults_(std::move(faults)) {
    if (reborn_ && Has("stay-dead")) _exit(1);
  }

 private:
  bool Has(const char* fault) const { return faults_.contains(fault); }

  grpc::Status Describe(grpc::ServerContext*, const v1::DescribeRequest*,
                        v1::DescribeResponse* response) override {
    response->set_name("unruly");
    if (!Has("no-version")) response->set_version(reborn_ && Has("upgrade") ? "2" : "1");
    if (Has("nonsense")) response->mutable_precision()->set_extra_ulps(-1);
    response->mutable_sessions()->set_feeds(Has("ignores-feeds"));
    if (Has("narrow")) {
      response->set_only_listed_operators(true);
      response->add_operators()->set_name("Neg");
      response->add_operators()->set_name("Add");
      response->add_dtypes(v1::D_TYPE_FLOAT32);
    }
    return grpc::Status::OK;
  }

  grpc::Status Run(grpc::ServerContext* context, const v1::RunRequest* request,
                   v1::RunResponse* response) override {
    const int call = ++calls_;
    if (Has("die") && !reborn_ && call > kHealthyCalls) {
      std::ofstream(kDied).close();
      _exit(1);
    }
    while (Has("mute") && !context->IsCancelled()) absl::SleepFor(absl::Milliseconds(10));
    if (Has("slow")) absl::SleepFor(absl::Milliseconds(1500));
    if (Has("error")) return {grpc::StatusCode::DEADLINE_EXCEEDED, "the proxy gave up"};
    if (Has("needs-cases") && request->cases().empty()) return {grpc::StatusCode::UNKNOWN, "[0]"};
    v1::RunRequest one_feed = *request;
    for (v1::ModelCase& message : *one_feed.mutable_cases()) message.clear_earlier_feeds();
    grpc::Status status = honest_.Run(context, &one_feed, response);
    auto& results = *response->mutable_results();
    for (int i = results.size() - 1; i >= 0; --i) {
      if (Has("fragile") && results[i].kind() == v1::CaseResult::KIND_REJECTED) {
        return {grpc::StatusCode::UNKNOWN, "uncaught exception"};
      }
      Garble(results[i], call);
      if (!absl::StrContains(request->cases(i).model(), "Neg")) continue;
      GarbleNeg(results[i]);
      if (Has("neg-no-result")) results.DeleteSubrange(i, 1);
    }
    if (Has("reversed")) std::ranges::reverse(results);
    return status;
  }

  void Garble(v1::CaseResult& result, int call) const {
    if (Has("sorted-outputs")) std::ranges::reverse(*result.mutable_outputs());
    if (Has("accepts-anything")) result.set_kind(v1::CaseResult::KIND_OUTPUTS);
    for (v1::Tensor& output : *result.mutable_outputs()) {
      if (Has("no-scalars") && output.dims().empty()) output.add_dims(1);
      if (Has("no-empty") && output.data().empty()) output.clear_dims();
      if (Has("no-bool") && output.dtype() == v1::D_TYPE_BOOL) output.set_dtype(v1::D_TYPE_UINT8);
      if (Has("drifting") && !output.data().empty()) {
        (*output.mutable_data())[0] = static_cast<char>(call - 1);
      }
    }
  }

  void GarbleNeg(v1::CaseResult& result) const {
    if (result.outputs().empty()) return;
    v1::Tensor& output = *result.mutable_outputs(0);
    if (Has("neg-size")) output.mutable_data()->push_back('\0');
    if (Has("neg-type") && output.dtype() == v1::D_TYPE_FLOAT32) output.set_dtype(v1::D_TYPE_INT32);
    if (Has("neg-values")) std::ranges::fill(*output.mutable_data(), '\x42');
    if (Has("neg-no-output")) result.clear_outputs();
  }

  const std::set<std::string> faults_;
  const bool reborn_ = std::filesystem::exists(kDied);
  const std::unique_ptr<Backend> reference_ = MakeReferenceBackend();
  BackendService honest_{{reference_.get()}};
  std::atomic<int> calls_ = 0;
};

}  // namespace
}  // namespace opdiff

int main(int argc, char** argv) {
  opdiff::UnrulyService service({argv + 1, argv + argc});
  return opdiff::ServeWorker(service);
}
