#include "service/devices/assignments.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "checker/oracle.h"
#include "fuzzers/generate/generator.h"
#include "ops/draw/case_builder.h"
#include "service/findings/case_data.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

constexpr int64_t kUsualCount = 100;
constexpr int64_t kMaxCount = 1'000'000;
constexpr int kUsualNodes = 5;
constexpr int kMaxNodes = 64;

// A response is sent once it has reached either.
constexpr int kResponseCases = 64;
constexpr size_t kResponseBytes = 1 << 20;

// Cases of an operator that are tried on a description before the operator is left out.
constexpr int kProbes = 200;
// Successive cases that the device does not support, after which it is taken to support none.
constexpr int kMaxMisses = 20'000;

bool Supports(const Description& device, const Operator& op) {
  if (!device.Lists(op)) return false;
  Rng rng(1);
  for (int probe = 0; probe < kProbes; ++probe) {
    const absl::StatusOr<Case> c = GenerateSingle(op, rng);
    if (c.ok() && Assign(device, *c).ok()) return true;
  }
  return false;
}

absl::Status CheckRange(std::string_view name, int64_t value, int64_t most) {
  if (value >= 0 && value <= most) return absl::OkStatus();
  return Invalid(name, " is ", value, "; expected at most ", most, ", or 0 for the default");
}

absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }

absl::Status NothingSupported() {
  return Invalid("the device supports no case of the selected operators; ",
                 "check its operators, types and opsets");
}

}  // namespace

Case ForDevice(Case c) {
  c.session = {};
  return WithoutRecipes(std::move(c));
}

absl::StatusOr<v1::Assignment> Assign(const Description& device, const Case& subject) {
  const Case c = ForDevice(subject);
  v1::Assignment assignment;
  ABSL_ASSIGN_OR_RETURN(*assignment.mutable_model(), device.Export(c));
  *assignment.mutable_case_() = ToProto(c);
  if (assignment.ByteSizeLong() > kMaxAssignmentBytes) {
    return TooLarge("an assignment has at most ", kMaxAssignmentBytes, " bytes");
  }
  return assignment;
}

absl::Status GenerateAssignments(const v1::GenerateRequest& request,
                                 const std::function<bool()>& cancelled,
                                 absl::FunctionRef<bool(const v1::GenerateResponse&)> write) {
  ABSL_RETURN_IF_ERROR(CheckRange("count", request.count(), kMaxCount));
  ABSL_RETURN_IF_ERROR(CheckRange("max_nodes", request.max_nodes(), kMaxNodes));
  const std::string& name = request.backend().name();
  ABSL_ASSIGN_OR_RETURN(const Description device,
                        Description::Read(name.empty() ? "device" : name, request.backend()));
  ABSL_ASSIGN_OR_RETURN(std::vector<const Operator*> ops,
                        SelectOperators({request.ops().begin(), request.ops().end()}));
  // A device's failures are shrunk from plans, which a case with control flow lacks.
  std::erase_if(ops, [&](const Operator* op) {
    return cancelled() || op->structural || !Supports(device, *op);
  });
  if (ops.empty()) return cancelled() ? Cancelled() : NothingSupported();

  const Generator generator(std::move(ops),
                            request.max_nodes() == 0 ? kUsualNodes : request.max_nodes());
  const int64_t count = request.count() == 0 ? kUsualCount : request.count();
  Rng rng(request.seed());
  v1::GenerateResponse response;
  size_t bytes = 0;
  int misses = 0;
  for (int64_t made = 0; made < count;) {
    if (cancelled()) return Cancelled();
    Case c = generator.Fresh(rng).subject();
    c.name = absl::StrCat("seed ", request.seed(), ", case ", made);
    absl::StatusOr<v1::Assignment> assignment = Assign(device, c);
    if (!assignment.ok() || !Oracle(std::move(c)).status().ok()) {
      if (++misses == kMaxMisses) return NothingSupported();
      continue;
    }
    misses = 0;
    bytes += assignment->ByteSizeLong();
    *response.add_assignments() = *std::move(assignment);
    if (++made == count || response.assignments_size() == kResponseCases ||
        bytes >= kResponseBytes) {
      if (!write(response)) return Cancelled();
      response.Clear();
      bytes = 0;
    }
  }
  return absl::OkStatus();
}

}  // namespace opdiff
