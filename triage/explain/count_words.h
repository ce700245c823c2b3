// Counts as people read them.
#pragma once

#include <cstdint>
#include <string>

namespace opdiff {

// "4,097", for a count that is not negative.
inline std::string WithCommas(int64_t count) {
  std::string text = std::to_string(count);
  for (auto place = std::ssize(text) - 3; place > 0; place -= 3) text.insert(place, ",");
  return text;
}

}  // namespace opdiff
