#include "service/findings/case_listing.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace opdiff {
namespace {

constexpr size_t kListedFeeds = 3;

}  // namespace

std::string CaseListing(const Case& c) {
  const Session& session = c.session;
  if (session == Session()) return ToString(c);
  std::string text = absl::StrCat("session with ", ToString(session), "\n");
  for (const auto& [name, tensor] : c.inputs) {
    const auto open = session.symbols.find(name);
    if (open == session.symbols.end()) continue;
    std::vector<std::string> dims = open->second;
    for (int axis = 0; axis < std::min<int>(tensor.rank(), dims.size()); ++axis) {
      if (dims[axis].empty()) dims[axis] = absl::StrCat(tensor.dim(axis));
    }
    absl::StrAppend(&text, "  ", name, " is declared as [", absl::StrJoin(dims, ","), "]\n");
  }
  const size_t feeds = session.earlier_feeds.size();
  for (size_t k = 0; k < std::min(feeds, kListedFeeds); ++k) {
    if (session.earlier_feeds[k] == c.inputs) {
      absl::StrAppend(&text, "  feed ", k + 1, ": the same inputs\n");
      continue;
    }
    for (const auto& [name, tensor] : session.earlier_feeds[k]) {
      absl::StrAppend(&text, "  feed ", k + 1, ": ", name, " = ", ToString(tensor), "\n");
    }
  }
  if (feeds > kListedFeeds) absl::StrAppend(&text, "  and ", feeds - kListedFeeds, " more\n");
  Case alone = c;
  alone.session = {};
  return text + ToString(alone);
}

}  // namespace opdiff
