#include "backends/kit.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "backends/fills.h"
#include "backends/messages.h"
#include "backends/outcome.h"
#include "backends/serving/backend_service.h"
#include "backends/serving/coverage.h"
#include "backends/serving/worker.h"
#include "ops/operator.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

SessionAbilities AbilitiesOf(const Declaration& declaration) {
  return {declaration.symbolic_dims, declaration.feeds, declaration.threads,
          declaration.reuse_memory};
}

v1::DescribeResponse DescriptionOf(const Declaration& declaration) {
  using Listed = v1::DescribeResponse::Operator;
  v1::DescribeResponse message = DescribeInProcess({.name = declaration.name,
                                                    .version = declaration.version,
                                                    .sessions = AbilitiesOf(declaration),
                                                    .fills_memory = declaration.fills_memory});
  if (!declaration.operators.empty()) {
    message.clear_operators();
    message.set_only_listed_operators(true);
    for (const std::string& op : declaration.operators) message.add_operators()->set_name(op);
  }
  for (const auto& [name, positions] : declaration.constant_inputs) {
    auto& listed = *message.mutable_operators();
    const auto found = std::ranges::find(
        listed, name, [](const Listed& op) { return QualifiedName(op.domain(), op.name()); });
    if (found == listed.end() && message.only_listed_operators()) continue;
    Listed& op = found != listed.end() ? *found : *listed.Add();
    if (op.name().empty()) op.set_name(name);
    op.mutable_constant_inputs()->Assign(positions.begin(), positions.end());
  }
  message.clear_dtypes();
  if (declaration.dtypes != kOrdinaryTypes) {
    for (const DType dtype : declaration.dtypes.List()) {
      message.add_dtypes(static_cast<v1::DType>(dtype));
    }
  }
  *message.mutable_precision() = ToProto(declaration.precision);
  return message;
}

class KitService : public v1::Backend::Service {
 public:
  KitService(const Declaration& declaration, ModelLoader load)
      : description_(DescriptionOf(declaration)),
        abilities_(AbilitiesOf(declaration)),
        load_(std::move(load)) {}

 private:
  grpc::Status Describe(grpc::ServerContext*, const v1::DescribeRequest*,
                        v1::DescribeResponse* response) override {
    *response = description_;
    return grpc::Status::OK;
  }

  grpc::Status Run(grpc::ServerContext*, const v1::RunRequest* request,
                   v1::RunResponse* response) override {
    const Fills fills = FillsOf(OptionsOf(*request));
    for (const v1::ModelCase& message : request->cases()) {
      if (request->want_features() && coverage_.Instrumented()) {
        const absl::MutexLock alone(mutex_);
        *response->add_results() = RunCase(message, fills, /*measure=*/true);
      } else {
        const absl::ReaderMutexLock beside_others(mutex_);
        *response->add_results() = RunCase(message, fills, /*measure=*/false);
      }
    }
    return grpc::Status::OK;
  }

  v1::CaseResult RunCase(const v1::ModelCase& message, Fills fills, bool measure) {
    std::optional<ScopedFilledTensors> filled;
    if (description_.fills_memory()) {
      filled.emplace(fills);
      FillMalloc(fills.fresh);
    }
    absl::StatusOr<Case> model = BackendService::ReadCase(message, abilities_);
    if (!model.ok()) return ToProto(ToOutcome(model.status()));
    std::vector<Feed> feeds = std::exchange(model->session.earlier_feeds, {});
    feeds.push_back(std::move(model->inputs));
    model->inputs = feeds.front();

    // The counters run on from feed to feed, as they would if each were the last of its own case.
    if (measure) coverage_.Reset();
    const absl::StatusOr<FeedRunner> run = load_(*model);
    google::protobuf::RepeatedPtrField<v1::CaseResult> results;
    for (const Feed& feed : feeds) {
      Outcome outcome = ToOutcome(run.ok() ? (*run)(feed) : run.status());
      if (filled) outcome = UnlessStrayWrite(std::move(outcome), *filled);
      if (measure) outcome.features = coverage_.Features();
      *results.Add() = ToProto(outcome);
    }
    v1::CaseResult last = std::move(*results.rbegin());
    results.RemoveLast();
    *last.mutable_earlier_results() = std::move(results);
    return last;
  }

  const v1::DescribeResponse description_;
  const SessionAbilities abilities_;
  const ModelLoader load_;
  // Held exclusively while a case is measured, since all threads share the counters.
  absl::Mutex mutex_;
  Coverage coverage_;
};

}  // namespace

int ServeBackend(const Declaration& declaration, CaseRunner run) {
  Declaration one_feed = declaration;
  one_feed.symbolic_dims = one_feed.feeds = false;
  return ServeLoader(one_feed, [run = std::move(run)](const Case& c) -> FeedRunner {
    return [&run, &c](const Feed&) { return run(c); };
  });
}

int ServeLoader(const Declaration& declaration, ModelLoader load) {
  KitService service(declaration, std::move(load));
  return ServeWorker(service);
}

}  // namespace opdiff
