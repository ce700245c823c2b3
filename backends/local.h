// Backends that run in this process.
#pragma once

#include <functional>
#include <memory>

#include "backends/backend.h"
#include "core/status.h"

namespace opdiff {

// Gives the outputs of a case. An unimplemented status is `unsupported`, as is a case past the
// limits or an undefined one; any other failure is `rejected`.
using CaseRunner = std::function<absl::StatusOr<std::vector<Tensor>>(const Case&)>;

std::unique_ptr<Backend> MakeLocalBackend(BackendInfo info, CaseRunner run);

// Loads a model, and gives what runs it on each feed of its session.
using SessionOpener = std::function<CaseRunner(const Case& model)>;

// It runs earlier feeds if `info` says that it takes them.
std::unique_ptr<Backend> MakeSessionBackend(BackendInfo info, SessionOpener open);

// A backend that returns the outputs of the float64 reference.
std::unique_ptr<Backend> MakeReferenceBackend();

// A backend that returns the outputs stored with a case. A case that lacks any is unsupported.
std::unique_ptr<Backend> MakeRecordedBackend(const Precision& precision = {});

inline constexpr char kReferenceBackend[] = "reference";
inline constexpr char kRecordedBackend[] = "recorded";

}  // namespace opdiff
