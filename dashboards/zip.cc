#include "dashboards/zip.h"

#include <zlib.h>

#include "absl/strings/str_cat.h"

namespace opdiff::dashboard {
namespace {

std::string U16(uint64_t value) {
  return {static_cast<char>(value), static_cast<char>(value >> 8)};
}
std::string U32(uint64_t value) { return U16(value) + U16(value >> 16); }

constexpr int kVersion = 20;
constexpr int kUtf8Names = 1 << 11;
constexpr int kStored = 0;
// 1 January 1980, the first day that the format can write.
constexpr int kDate = 1 << 5 | 1;

}  // namespace

void ZipWriter::Add(std::string_view path, std::string_view content) {
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size());
  // What the entry's own header and its line in the directory have in common.
  const std::string fields =
      absl::StrCat(U16(kVersion), U16(kUtf8Names), U16(kStored), /*time*/ U16(0), U16(kDate),
                   U32(crc), U32(content.size()), U32(content.size()), U16(path.size()),
                   /*extra field*/ U16(0));
  absl::StrAppend(&directory_, "PK\1\2", U16(kVersion), fields, /*comment*/ U16(0), /*disk*/ U16(0),
                  /*attributes*/ U16(0), U32(0), U32(entries_.size()), path);
  absl::StrAppend(&entries_, "PK\3\4", fields, path, content);
  ++count_;
}

std::string ZipWriter::Finish() && {
  absl::StrAppend(&entries_, directory_, "PK\5\6", /*disks*/ U32(0), U16(count_), U16(count_),
                  U32(directory_.size()), U32(entries_.size()), /*comment*/ U16(0));
  return std::move(entries_);
}

}  // namespace opdiff::dashboard
