#include "backends/highway/backend.h"

#include "absl/strings/str_join.h"
#include "backends/highway/kernel.h"
#include "backends/local.h"
#include "core/version.h"
#include "kernels/target.h"
#include "ops/evaluate.h"

namespace opdiff {
namespace {

std::string NameOf(const kernels::Target& target) {
  return absl::StrCat(kHighwayBackend, ":", target.name);
}

}  // namespace

std::vector<std::string> HighwayTargetNames() {
  std::vector<std::string> names;
  for (const kernels::Target& target : kernels::Targets()) names.push_back(NameOf(target));
  return names;
}

absl::StatusOr<std::unique_ptr<Backend>> MakeHighwayBackend(std::string_view name) {
  for (const kernels::Target& target : kernels::Targets()) {
    if (name != kHighwayBackend && name != NameOf(target)) continue;
    return MakeLocalBackend({std::string(name), kHighwayBackend, kVersion},
                            [&target](const Case& c) {
                              const kernels::ScopedTarget scope(target);
                              return Interpret(c, RunKernel);
                            });
  }
  return Invalid("this CPU does not run ", name, "; it runs ",
                 absl::StrJoin(HighwayTargetNames(), ", "));
}

}  // namespace opdiff
