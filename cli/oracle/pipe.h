// The frames that opdiff-oracle exchanges with the Python process that started it, on standard
// input and output: a tag, a length of 8 bytes with the lowest first, and that many bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace opdiff::cli {

struct Frame {
  char tag;
  std::string payload;
};

// Empty once the other side has gone.
std::optional<Frame> ReadFrame();

void WriteFrame(char tag, std::string_view payload);

}  // namespace opdiff::cli
