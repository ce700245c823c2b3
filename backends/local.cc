#include "backends/local.h"

#include "backends/fills.h"
#include "backends/outcome.h"
#include "core/version.h"
#include "ops/evaluate.h"

namespace opdiff {
namespace {

class LocalBackend : public Backend {
 public:
  LocalBackend(BackendInfo info, CaseRunner run) : info_(std::move(info)), run_(std::move(run)) {
    info_.in_process = true;
  }

  const BackendInfo& info() const override { return info_; }

  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions& options) override {
    std::vector<Outcome> outcomes;
    for (const Case& c : cases) {
      const bool cancelled = options.cancelled && options.cancelled();
      outcomes.push_back(cancelled ? ToOutcome(absl::CancelledError("the run was cancelled"))
                                   : RunCase(c, options));
    }
    return outcomes;
  }

 private:
  // Copying the leaves would slow every case, so memory is filled only on request.
  Outcome RunCase(const Case& c, const RunOptions& options) const {
    if (!info_.fills_memory || !(options.fresh_fill || options.border_fill)) {
      return ToOutcome(run_(c));
    }
    const ScopedFilledTensors filled(FillsOf(options));
    Case copy = c;
    for (auto* leaves : {&copy.inputs, &copy.constants}) {
      // The elements are shared with `c`, so asking to write them moves them to a new buffer.
      for (NamedTensor& leaf : *leaves) leaf.tensor.MutableElements<std::byte>();
    }
    return UnlessStrayWrite(ToOutcome(run_(copy)), filled);
  }

  BackendInfo info_;
  CaseRunner run_;
};

absl::StatusOr<std::vector<Tensor>> RecordedOutputs(const Case& c) {
  std::vector<Tensor> outputs;
  for (const Output& output : c.outputs) {
    if (!output.recorded) return Unsupported("output '", output.name, "' is not recorded");
    outputs.push_back(*output.recorded);
  }
  return outputs;
}

}  // namespace

std::unique_ptr<Backend> MakeLocalBackend(BackendInfo info, CaseRunner run) {
  return std::make_unique<LocalBackend>(std::move(info), std::move(run));
}

std::unique_ptr<Backend> MakeReferenceBackend() {
  return MakeLocalBackend({kReferenceBackend, kReferenceBackend, kVersion},
                          [](const Case& c) { return Interpret(c, RunReference); });
}

std::unique_ptr<Backend> MakeRecordedBackend(const Precision& precision) {
  return MakeLocalBackend(
      {.name = kRecordedBackend, .family = kRecordedBackend, .precision = precision},
      RecordedOutputs);
}

}  // namespace opdiff
