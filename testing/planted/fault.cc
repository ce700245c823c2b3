#include "testing/planted/fault.h"

#include <algorithm>
#include <string_view>

namespace opdiff::planted {
namespace {

std::vector<Fault>& Registered() {
  static auto& faults = *new std::vector<Fault>;
  return faults;
}

}  // namespace

RegisterFaults::RegisterFaults(const std::vector<Fault>& faults) {
  Registered().insert(Registered().end(), faults.begin(), faults.end());
}

const std::vector<Fault>& Faults() { return Registered(); }

bool IsProductionFault(const Fault& fault) {
  constexpr std::string_view kKinds[] = {"size",          "second-run",   "shape-change",
                                         "symbolic-dims", "memory-reuse", "threads"};
  return std::ranges::count(kKinds, fault.kind) > 0;
}

}  // namespace opdiff::planted
