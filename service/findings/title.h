// The length of a stored title.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace opdiff {

inline constexpr size_t kMaxTitleCharacters = 100;

// The title if it has at most that many characters. A longer one is cut at a word and gets "…".
// The endings ", only …", " (at NODE)" and " (not shrunk)" stay, though a long NODE is cut too.
std::string FitTitle(std::string_view title);

}  // namespace opdiff
