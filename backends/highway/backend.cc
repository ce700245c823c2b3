#include "backends/highway/backend.h"

#include "absl/strings/str_join.h"
#include "backends/highway/session.h"
#include "backends/local.h"
#include "backends/names.h"
#include "core/cores.h"
#include "core/version.h"
#include "kernels/target.h"
#include "kernels/threads.h"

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

absl::StatusOr<std::unique_ptr<Backend>> MakeHighwayBackend(std::string_view name) {
  const bool tiled = name == kTiled;
  const kernels::Schedule schedule{&SharedThreads(tiled), tiled};
  for (const kernels::Target& target : kernels::Targets()) {
    if (name != kHighwayBackend && !tiled && name != NameOf(target)) continue;
    const auto load = [settings = HighwaySettings{&target, schedule}](const Case& model) {
      const Session& setup = model.session;
      const bool prepare =
          settings.schedule.tiny || !setup.earlier_feeds.empty() || setup.reuse_memory;
      return [session = prepare ? HighwaySession(settings, model) : HighwaySession(settings)](
                 const Case& feed) mutable { return session.Run(feed); };
    };
    return MakeSessionBackend(
        {.name = std::string(name),
         .family = kHighwayBackend,
         .version = kVersion,
         .sessions = {.symbolic_dims = true, .feeds = true, .reuse_memory = true},
         .fills_memory = true},
        load);
  }
  return Invalid("this CPU does not run ", name, "; it runs ",
                 absl::StrJoin(HighwayTargetNames(), ", "));
}

}  // namespace opdiff
