#include "kernels/target.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "kernels/dot_targets.h"
// Must follow dot_targets.h.
#include "hwy/targets.h"

namespace opdiff::kernels {
namespace {

thread_local const Target* current = nullptr;

size_t IndexOf(int64_t bit) {
  hwy::ChosenTarget chosen;
  chosen.Update(bit);
  return chosen.GetIndex();
}

}  // namespace

const std::vector<Target>& Targets() {
  static const auto& targets = *new std::vector<Target>([] {
    std::vector<Target> found;
    for (const int64_t bit : hwy::SupportedAndGeneratedTargets()) {
      // A better target has a lower bit.
      found.push_back({absl::AsciiStrToLower(hwy::TargetName(bit)),
                       IndexOf(std::max<int64_t>(bit, HWY_AVX3)), IndexOf(bit)});
    }
    return found;
  }());
  return targets;
}

const Target& CurrentTarget() { return current != nullptr ? *current : Targets().front(); }

ScopedTarget::ScopedTarget(const Target& target) : previous_(std::exchange(current, &target)) {}

ScopedTarget::~ScopedTarget() { current = previous_; }

}  // namespace opdiff::kernels
