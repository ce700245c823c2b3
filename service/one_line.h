// Text from a case or a backend, made fit for one line of a terminal or a file.
#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"

namespace opdiff {

// The text with a space for each control character.
inline std::string OnOneLine(std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return text;
}

}  // namespace opdiff
