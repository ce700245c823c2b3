#include "cli/oracle/pipe.h"

#include <cstdint>
#include <iostream>

namespace opdiff::cli {

std::optional<Frame> ReadFrame() {
  Frame frame;
  uint64_t length = 0;
  if (!std::cin.get(frame.tag).read(reinterpret_cast<char*>(&length), sizeof length)) {
    return std::nullopt;
  }
  frame.payload.resize(length);
  if (!std::cin.read(frame.payload.data(), std::ssize(frame.payload))) return std::nullopt;
  return frame;
}

void WriteFrame(char tag, std::string_view payload) {
  const uint64_t length = payload.size();
  std::cout.put(tag).write(reinterpret_cast<const char*>(&length), sizeof length);
  std::cout << payload << std::flush;
}

}  // namespace opdiff::cli
