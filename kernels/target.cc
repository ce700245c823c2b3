#include "kernels/target.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "hwy/targets.h"

namespace opdiff::kernels {
namespace {

thread_local const Target* current = nullptr;

}  // namespace

const std::vector<Target>& Targets() {
  static const auto& targets = *new std::vector<Target>([] {
    std::vector<Target> found;
    for (const int64_t bit : hwy::SupportedAndGeneratedTargets()) {
      hwy::ChosenTarget chosen;
      chosen.Update(bit);
      found.push_back({absl::AsciiStrToLower(hwy::TargetName(bit)), chosen.GetIndex()});
    }
    return found;
  }());
  return targets;
}

const Target& CurrentTarget() { return current != nullptr ? *current : Targets().front(); }

ScopedTarget::ScopedTarget(const Target& target) : previous_(std::exchange(current, &target)) {}

ScopedTarget::~ScopedTarget() { current = previous_; }

}  // namespace opdiff::kernels
