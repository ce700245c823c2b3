#include "backends/highway/backend.h"

#include "absl/strings/str_join.h"
#include "backends/highway/kernel.h"
#include "backends/local.h"
#include "backends/names.h"
#include "core/cores.h"
#include "core/version.h"
#include "kernels/parallel.h"
#include "kernels/target.h"
#include "ops/evaluate.h"

namespace opdiff {
namespace {

constexpr char kTiled[] = "highway:tiled";
constexpr int kMostThreads = 8;

std::string NameOf(const kernels::Target& target) {
  return absl::StrCat(kHighwayBackend, ":", target.name);
}

kernels::Threads& SharedThreads(bool tiled) {
  static auto& three = *new kernels::Threads(3);
  static auto& usual = *new kernels::Threads(std::min(UsableCores(), kMostThreads));
  return tiled ? three : usual;
}

}  // namespace

std::vector<std::string> HighwayTargetNames() {
  std::vector<std::string> names;
  for (const kernels::Target& target : kernels::Targets()) names.push_back(NameOf(target));
  names.emplace_back(kTiled);
  return names;
}

absl::StatusOr<std::unique_ptr<Backend>> MakeHighwayBackend(std::string_view name,
                                                            kernels::Threads* threads) {
  const bool tiled = name == kTiled;
  const kernels::Schedule schedule{threads != nullptr ? threads : &SharedThreads(tiled), tiled};
  for (const kernels::Target& target : kernels::Targets()) {
    if (name != kHighwayBackend && !tiled && name != NameOf(target)) continue;
    return MakeLocalBackend({.name = std::string(name),
                             .family = kHighwayBackend,
                             .version = kVersion,
                             .fills_memory = true},
                            [&target, schedule](const Case& c) {
                              const kernels::ScopedTarget scope(target);
                              const kernels::ScopedSchedule divided(schedule);
                              return Interpret(c, RunKernel, /*zeros=*/false);
                            });
  }
  return Invalid("this CPU does not run ", name, "; it runs ",
                 absl::StrJoin(HighwayTargetNames(), ", "));
}

}  // namespace opdiff
