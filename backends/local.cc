#include "backends/local.h"

#include "backends/fills.h"
#include "backends/outcome.h"
#include "core/version.h"
#include "ops/evaluate.h"

namespace opdiff {
namespace {

class LocalBackend : public Backend {
 public:
  LocalBackend(BackendInfo info, SessionOpener open)
      : info_(std::move(info)), open_(std::move(open)) {
    info_.in_process = true;
  }

  const BackendInfo& info() const override { return info_; }

  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions& options) override {
    std::vector<Outcome> outcomes;
    for (const Case& c : cases) outcomes.push_back(RunCase(c, options));
    return outcomes;
  }

 private:
  // Copying the leaves would slow every case, so memory is filled only on request.
  Outcome RunCase(const Case& c, const RunOptions& options) const {
    if (options.cancelled && options.cancelled()) {
      return ToOutcome(absl::CancelledError("the run was cancelled"));
    }
    if (!info_.fills_memory || !(options.fresh_fill || options.border_fill)) {
      return RunSession(c);
    }
    const ScopedFilledTensors filled(FillsOf(options));
    Case copy = c;
    for (auto* leaves : {&copy.inputs, &copy.constants}) {
      // The elements are shared with `c`, so asking to write them moves them to a new buffer.
      for (NamedTensor& leaf : *leaves) leaf.tensor.MutableElements<std::byte>();
    }
    return UnlessStrayWrite(RunSession(copy), filled);
  }

  Outcome RunSession(const Case& c) const {
    const CaseRunner run = open_(c);
    std::vector<Outcome> earlier;
    if (info_.sessions.feeds && !c.session.earlier_feeds.empty()) {
      Case fed = c;
      for (const Feed& feed : c.session.earlier_feeds) {
        fed.inputs = feed;
        earlier.push_back(ToOutcome(run(fed)));
      }
    }
    Outcome outcome = ToOutcome(run(c));
    outcome.earlier = std::move(earlier);
    return outcome;
  }

  BackendInfo info_;
  SessionOpener open_;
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
  return std::make_unique<LocalBackend>(
      std::move(info), [run = std::move(run)](const Case&) { return std::cref(run); });
}

std::unique_ptr<Backend> MakeSessionBackend(BackendInfo info, SessionOpener open) {
  return std::make_unique<LocalBackend>(std::move(info), std::move(open));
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
