#include "corpus/session_rules.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace opdiff {
namespace {

absl::Status CheckFeed(const Feed& feed, const Feed& inputs) {
  if (feed.size() != inputs.size())
    return Invalid(feed.size(), " inputs; expected ", inputs.size());
  for (size_t i = 0; i < feed.size(); ++i) {
    const Tensor& found = feed[i].tensor;
    const auto& [name, expected] = inputs[i];
    if (feed[i].name != name) {
      return Invalid("input ", i, " is '", feed[i].name, "'; expected '", name, "'");
    }
    if (found.dtype() != expected.dtype() || found.rank() != expected.rank()) {
      return Invalid("input '", name, "' is ", ToString(found.type()),
                     "; expected the type and rank of ", ToString(expected.type()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSession(const Case& c) {
  for (const auto& [name, symbols] : c.session.symbols) {
    const auto input = std::ranges::find(c.inputs, name, &NamedTensor::name);
    if (input == c.inputs.end()) {
      return Invalid("session: there are symbols for '", name, "', which is not an input");
    }
    if (std::ssize(symbols) != input->tensor.rank()) {
      return Invalid("session: ", symbols.size(), " symbols for input '", name, "'; expected ",
                     input->tensor.rank(), ", with \"\" for a fixed axis");
    }
  }
  for (size_t k = 0; k < c.session.earlier_feeds.size(); ++k) {
    ABSL_RETURN_IF_ERROR(At(absl::StrCat("session: earlier feed ", k),
                            CheckFeed(c.session.earlier_feeds[k], c.inputs)));
  }
  return absl::OkStatus();
}

}  // namespace opdiff
