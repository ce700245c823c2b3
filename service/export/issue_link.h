// The address of a GitHub issue form with its fields filled in.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace opdiff {

// GitHub refuses an address of about 8 KB.
inline constexpr size_t kMaxLinkBytes = 7000;

struct FormField {
  std::string_view id;
  // Each part is given whole or not at all, so that no code block is left open.
  std::vector<std::string> parts;
};

// `form` is an address that already has a query. Parts are taken in order while they fit
// kMaxLinkBytes, and a field that lacks some says so.
std::string IssueLink(std::string_view form, const std::vector<FormField>& fields);

}  // namespace opdiff
