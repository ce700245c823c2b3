#include "testing/planted/backend.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "backends/highway/kernel.h"
#include "backends/outcome.h"
#include "ops/evaluate.h"

namespace opdiff::planted {
namespace {

// The runs so far of each faulty node in a session, by the names of its outputs.
using History = std::map<std::vector<std::string>, std::vector<NodeValues>>;

std::vector<Tensor> InputsOf(const Call& call) {
  std::vector<Tensor> inputs(call.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (call.HasInput(i)) inputs[i] = call.Input(i);
  }
  return inputs;
}

// A node that has run. It holds its operands, which the interpreter frees after their last use.
struct Producer {
  explicit Producer(const Call& original)
      : inputs(InputsOf(original)), call(original.With(Pointers(original))) {}
  Producer(const Producer&) = delete;

  std::vector<const Tensor*> Pointers(const Call& original) const {
    std::vector<const Tensor*> pointers(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (original.HasInput(i)) pointers[i] = &inputs[i];
    }
    return pointers;
  }

  std::vector<Tensor> inputs;
  Call call;
};

// By the name of the first output.
using Producers = std::map<std::string, Producer>;

// An optimiser fuses two nodes only if nothing else needs the value between them.
bool ReadOnce(const Case& c, const std::string& value) {
  int64_t readers = std::ranges::count(c.outputs, value, &Output::name);
  for (const Node& node : c.nodes) readers += std::ranges::count(node.inputs, value);
  return readers == 1;
}

bool IsOrdinary(const Site& site) {
  const std::string& domain = site.call.node().domain;
  return (domain == kOnnxDomain || domain == kMicrosoftDomain) && site.x().size() > 0 &&
         site.y.size() > 0;
}

void Plant(const Fault& fault, const Producers& producers, Site site) {
  if (IsProductionFault(fault) && !IsOrdinary(site)) return;
  if (fault.producer.empty()) return fault.spoil(site);
  for (const std::string& value : site.call.node().inputs) {
    const auto found = producers.find(value);
    if (found != producers.end() && found->second.call.node().op == fault.producer &&
        ReadOnce(site.subject, value)) {
      site.producer = &found->second.call;
      return fault.spoil(site);
    }
    ++site.fused_input;
  }
}

bool SameTypesAndRanks(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, [](const Tensor& one, const Tensor& other) {
    return one.dtype() == other.dtype() && one.rank() == other.rank();
  });
}

class PlantedBackend : public Backend {
 public:
  explicit PlantedBackend(std::vector<Fault> faults) : faults_(std::move(faults)) {}

  const BackendInfo& info() const override { return info_; }

  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions&) override {
    std::vector<Outcome> outcomes;
    History history;
    for (size_t i = 0; i < cases.size(); ++i) {
      const Case& c = cases[i];
      if (i == 0 || !Continues(cases[i - 1], c)) {
        history.clear();
        for (size_t k = 0; k < c.session.earlier_feeds.size(); ++k) {
          RunFeed(AtEarlierFeed(c, k), history).IgnoreError();
        }
      }
      outcomes.push_back(ToOutcome(RunFeed(c, history)));
    }
    return outcomes;
  }

 private:
  absl::StatusOr<std::vector<Tensor>> RunFeed(const Case& c, History& history) const {
    Producers producers;
    return Interpret(c, [&](const Call& call, absl::Span<Tensor> outputs) -> absl::Status {
      ABSL_RETURN_IF_ERROR(RunKernel(call, outputs));
      const Node& node = call.node();
      if (std::ranges::count(faults_, node.op, &Fault::op) > 0) {
        Spoil(c, call, outputs, producers, history[node.outputs]);
      }
      if (std::ranges::count(faults_, node.op, &Fault::producer) > 0 && !node.outputs[0].empty()) {
        producers.try_emplace(node.outputs[0], call);
      }
      return absl::OkStatus();
    });
  }

  void Spoil(const Case& c, const Call& call, absl::Span<Tensor> outputs,
             const Producers& producers, std::vector<NodeValues>& earlier) const {
    NodeValues now = {InputsOf(call), {outputs.begin(), outputs.end()}};
    std::erase_if(earlier, [&](const NodeValues& run) {
      return !SameTypesAndRanks(run.inputs, now.inputs) ||
             !SameTypesAndRanks(run.outputs, now.outputs);
    });
    for (const Fault& fault : faults_) {
      if (fault.op != call.node().op || outputs[0].type() != now.outputs[0].type()) continue;
      Plant(fault, producers, {call, now.outputs, outputs, outputs[0], c, earlier});
    }
    earlier.push_back(std::move(now));
  }

  const BackendInfo info_ = {.name = "planted",
                             .family = "planted",
                             .version = "1",
                             .in_process = true,
                             .sessions = kEverySessionAbility};
  const std::vector<Fault> faults_;
};

}  // namespace

std::unique_ptr<Backend> MakeBackend(std::vector<Fault> faults) {
  return std::make_unique<PlantedBackend>(std::move(faults));
}

}  // namespace opdiff::planted
