#include "backends/remote.h"

#include "backends/external.h"

namespace opdiff {
namespace {

// Leaves a server that supervises its own runtime the time to isolate a hang and report it.
constexpr int kTimeoutsPerCall = 3;

class RemoteBackend : public ExternalBackend {
 public:
  RemoteBackend(const std::string& name, const v1::DescribeResponse& description,
                Connection connection, absl::Duration timeout)
      : ExternalBackend(name, description),
        connection_(std::move(connection)),
        timeout_(timeout * kTimeoutsPerCall) {}

 private:
  std::vector<Outcome> RunBatch(Models models, const RunOptions& options) override {
    absl::StatusOr<std::vector<Outcome>> together = connection_.Run(models, options, timeout_);
    if (together.ok()) return *std::move(together);

    std::vector<Outcome> outcomes;
    if (Answers()) {
      for (const v1::ModelCase& model : models) {
        absl::StatusOr<std::vector<Outcome>> alone =
            connection_.Run({&model, 1}, options, timeout_);
        if (alone.ok()) {
          outcomes.push_back(std::move(alone->front()));
          continue;
        }
        if (!Answers()) break;
        const bool late = absl::IsDeadlineExceeded(alone.status());
        outcomes.push_back(late ? TimedOut(timeout_) : NotAnswered(alone.status()));
      }
    }
    outcomes.resize(models.size(), {.kind = Outcome::Kind::kUnavailable,
                                    .detail = std::string(together.status().message())});
    return outcomes;
  }

  // Whether the server gives any result for a trivial case. If not, no case is to blame.
  bool Answers() const {
    const absl::StatusOr<v1::ModelCase> control =
        Export({.opsets = {{kOnnxDomain, 7}},
                .inputs = {{"x", Tensor(DType::kFloat32, {1})}},
                .nodes = {{kOnnxDomain, "Identity", {"x"}, {"y"}}},
                .outputs = {{"y", Tensor(DType::kFloat32, {1})}}});
    return control.ok() && connection_.Run({&*control, 1}, {}, timeout_).ok();
  }

  Connection connection_;
  absl::Duration timeout_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeRemoteBackend(const std::string& name,
                                                           const std::string& address,
                                                           const std::string& hosted,
                                                           const BackendOptions& options) {
  Connection connection(address, hosted);
  const absl::StatusOr<v1::DescribeResponse> description = connection.Describe(options.timeout);
  if (!description.ok()) {
    return absl::UnavailableError(
        absl::StrCat("backend ", name, " at ", address, ": ", description.status().message()));
  }
  return std::make_unique<RemoteBackend>(name, *description, std::move(connection),
                                         options.timeout);
}

}  // namespace opdiff
