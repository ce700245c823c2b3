// What remote and supervised backends share: the client's side of the service `Backend`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "backends/backend.h"
#include "core/status.h"
#include "opdiff/v1/backend.grpc.pb.h"
#include "wire/onnx_export.h"

namespace opdiff {

using Models = absl::Span<const v1::ModelCase>;

// Calls that fail give gRPC's status.
class Connection {
 public:
  // `backend` selects one of several on the server.
  explicit Connection(const std::string& address, std::string backend = "");

  absl::StatusOr<v1::DescribeResponse> Describe(absl::Duration timeout) const;

  // One outcome for each model. A malformed result is `rejected`.
  absl::StatusOr<std::vector<Outcome>> Run(Models models, const RunOptions& options,
                                           absl::Duration timeout) const;

 private:
  std::unique_ptr<v1::Backend::Stub> stub_;
  std::string backend_;
};

// The outcome of a case whose own call failed, when that is no fault of the runtime.
Outcome NotAnswered(const absl::Status& status);

Outcome TimedOut(absl::Duration timeout);

// Turns cases into models that the server can read, and those into batches.
class ExternalBackend : public Backend {
 public:
  ExternalBackend(const std::string& name, const v1::DescribeResponse& description);

  const BackendInfo& info() const final { return info_; }
  std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions& options) final;

  // How cases are written for this backend.
  const ExportOptions& export_options() const { return export_options_; }

  // Runs a case that is written in another way.
  Outcome RunAs(const Case& c, const ExportOptions& written, const RunOptions& options);

 protected:
  absl::StatusOr<v1::ModelCase> Export(const Case& c) const;

 private:
  // One outcome for each of at least one model.
  virtual std::vector<Outcome> RunBatch(Models models, const RunOptions& options) = 0;

  BackendInfo info_;
  ExportOptions export_options_;
};

}  // namespace opdiff
