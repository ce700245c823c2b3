#include "backends/client/external.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "absl/time/clock.h"
#include "backends/client/constant_inputs.h"
#include "backends/client/timeout_scale.h"
#include "backends/weight_file.h"
#include "ops/operator.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

// Leaves room under the 4 MB that a gRPC server reads by default.
constexpr size_t kBatchBytes = 3 << 20;

// A lost backend is left alone for this multiple of the time that it took to find that out.
constexpr int kRest = 2;
constexpr absl::Duration kLongestRest = absl::Minutes(1);

// Smaller weights travel in the message.
constexpr int64_t kLeastFileBytes = 8 << 20;

Outcome NotSent(const absl::Status& reason) {
  return {.kind = Outcome::Kind::kUnsupported, .detail = std::string(reason.message())};
}

v1::ModelCase ControlFor(const Description& description) {
  const int opset = std::min(std::max(kOldestOnnxOpset, description.message().oldest_opset()),
                             description.export_options().newest_opset);
  const Case control{.opsets = {{kOnnxDomain, opset}},
                     .inputs = {{"x", Tensor(DType::kFloat32, {1})}},
                     .nodes = {{kOnnxDomain, "Identity", {"x"}, {"y"}}},
                     .outputs = {{"y", Tensor(DType::kFloat32, {1})}}};
  return *ToModelCase(control, description.export_options());
}

}  // namespace

Outcome TimedOut(absl::Duration timeout) {
  return {.kind = Outcome::Kind::kTimeout,
          .detail = absl::StrCat("no answer within ", absl::FormatDuration(timeout))};
}

absl::Status TooSlow(absl::Duration timeout) {
  return absl::UnavailableError(absl::StrCat("it does not answer even a trivial case within ",
                                             timeout, "; raise --timeout if it is only slow"));
}

ExternalBackend::ExternalBackend(Description description, absl::Duration timeout,
                                 std::filesystem::path weights)
    : description_(std::move(description)),
      weights_(std::move(weights)),
      control_(ControlFor(description_)),
      timeouts_(timeout) {}

absl::Status ExternalBackend::CheckUnchanged(const v1::DescribeResponse& message) {
  const absl::StatusOr<Precision> precision = FromProto(message.precision());
  const bool same_version = message.version() == info().version;
  const bool same = same_version && precision.ok() && *precision == info().precision;
  superseded_ = !same;
  if (same) return absl::OkStatus();
  if (same_version) return absl::UnavailableError("it came back with another precision profile");
  return absl::UnavailableError(absl::StrCat("it came back as version ", message.version(),
                                             ", and this run is of version ", info().version));
}

std::vector<Outcome> ExternalBackend::Deliver(Models models, const RunOptions& options) {
  const absl::Time start = absl::Now();
  absl::Status status = CheckWanted(options.cancelled);
  if (const absl::MutexLock lock(mutex_); start < next_try_) status.Update(lost_);
  std::vector<Outcome> outcomes;
  if (status.ok()) {
    status = RunBatch(models, options, outcomes);
    if (!status.ok() && !absl::IsCancelled(status)) {
      const absl::MutexLock lock(mutex_);
      lost_ = status;
      next_try_ = absl::Now() + std::min((absl::Now() - start) * kRest, kLongestRest);
    }
  }
  outcomes.resize(models.size(),
                  {.kind = Outcome::Kind::kUnavailable, .detail = std::string(status.message())});
  return outcomes;
}

Outcome ExternalBackend::RunAlone(const Case& c, ExportOptions written, RunOptions options,
                                  double scale) {
  const absl::StatusOr<Case> sent = WithConstantInputs(c, description_.message(), written);
  if (!sent.ok()) return NotSent(sent.status());
  std::optional<WeightFile> file;
  if (!weights_.empty() && WeightBytes(c) >= kLeastFileBytes) {
    written.store_externally = std::bind_front(&WeightFile::Store, &file.emplace(weights_));
  }
  const absl::StatusOr<v1::ModelCase> model = ToModelCase(*sent, written);
  const absl::Status ready = model.ok() && file ? file->Close() : model.status();
  if (!ready.ok()) return NotSent(ready);
  options.patience *= scale;
  return std::move(Deliver({&*model, 1}, options)[0]);
}

Outcome ExternalBackend::RunAs(const Case& c, const ExportOptions& written,
                               const RunOptions& options) {
  return RunAlone(c, written, options, TimeoutScale(c));
}

std::vector<Outcome> ExternalBackend::Run(absl::Span<const Case> cases, const RunOptions& options) {
  return RunJoined(cases, options, info().sessions.feeds);
}

std::vector<Outcome> ExternalBackend::RunJoined(absl::Span<const Case> cases,
                                                const RunOptions& options, bool join) {
  std::vector<Outcome> outcomes(cases.size());
  std::vector<v1::ModelCase> batch;
  std::vector<size_t> places;
  size_t bytes = 0;
  const auto send = [&] {
    if (batch.empty()) return;
    std::vector<Outcome> results = Deliver(batch, options);
    for (size_t i = 0; i < places.size(); ++i) outcomes[places[i]] = std::move(results[i]);
    batch.clear();
    places.clear();
    bytes = 0;
  };
  // The position of each session's first case, and the number of its cases.
  std::vector<std::pair<size_t, size_t>> sessions;
  for (size_t i = 0; i < cases.size(); ++i) {
    const size_t first = i;
    while (join && i + 1 < cases.size() && Continues(cases[i], cases[i + 1])) ++i;
    if (i > first) sessions.emplace_back(first, i + 1 - first);
    if (const double scale = TimeoutScale(cases[i]); scale > 1) {
      const absl::Status admitted = description_.Admit(cases[i]);
      outcomes[i] =
          admitted.ok() ? RunAlone(cases[i], export_options(), options, scale) : NotSent(admitted);
      continue;
    }
    absl::StatusOr<v1::ModelCase> model = description_.Export(cases[i]);
    if (!model.ok()) {
      outcomes[i] = NotSent(model.status());
      continue;
    }
    const size_t size = model->ByteSizeLong();
    if (bytes + size > kBatchBytes || !timeouts_.Fits(batch.size() + 1)) send();
    bytes += size;
    batch.push_back(*std::move(model));
    places.push_back(i);
  }
  send();
  for (const auto& [first, count] : sessions) {
    Unjoin(cases.subspan(first, count), options, absl::MakeSpan(outcomes).subspan(first, count));
  }
  return outcomes;
}

void ExternalBackend::Unjoin(absl::Span<const Case> cases, const RunOptions& options,
                             absl::Span<Outcome> outcomes) {
  std::vector<Outcome> earlier = std::exchange(outcomes.back().earlier, {});
  const bool answered = earlier.size() == cases.back().session.earlier_feeds.size();
  for (size_t i = 0; i + 1 < cases.size(); ++i) {
    if (answered) {
      outcomes[i] = std::move(earlier[cases[i].session.earlier_feeds.size()]);
    } else if (outcomes.back().kind == Outcome::Kind::kUnavailable) {
      outcomes[i] = outcomes.back();
    } else if (i > 0 && EndsProcess(outcomes[i - 1])) {
      // Its session would end at the same feed.
      outcomes[i] = outcomes[i - 1];
    } else {
      outcomes[i] = std::move(RunJoined(cases.subspan(i, 1), options, /*join=*/false)[0]);
    }
  }
}

}  // namespace opdiff
