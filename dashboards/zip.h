// Writes a ZIP archive, without compression.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opdiff::dashboard {

// Holds up to 65,535 files and 4 GiB, which is more than core/limits.h lets a finding have.
class ZipWriter {
 public:
  void Add(std::string_view path, std::string_view content);
  std::string Finish() &&;

 private:
  std::string entries_;
  std::string directory_;
  uint16_t count_ = 0;
};

}  // namespace opdiff::dashboard
