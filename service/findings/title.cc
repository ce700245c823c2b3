#include "service/findings/title.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

namespace opdiff {
namespace {

constexpr std::string_view kNotShrunk = " (not shrunk)";
constexpr std::string_view kAt = " (at ";
constexpr size_t kMaxNodeCharacters = 40;
// The room that the beginning of a title keeps, whatever its endings.
constexpr size_t kMinHeadCharacters = 40;

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

size_t Characters(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

// The bytes that the first `count` characters take.
size_t BytesOf(std::string_view text, size_t count) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (StartsCharacter(text[i]) && count-- == 0) return i;
  }
  return text.size();
}

std::string CutAtWord(std::string_view text, size_t most) {
  if (Characters(text) <= most) return std::string(text);
  size_t end = BytesOf(text, most - 1);
  // A word that takes more than half of the room is cut in its middle.
  const size_t space = text.rfind(' ', end);
  if (space != std::string_view::npos && space >= BytesOf(text, most / 2)) end = space;
  text = text.substr(0, end);
  return absl::StrCat(text.substr(0, text.find_last_not_of(" ,:;") + 1), "…");
}

}  // namespace

std::string FitTitle(std::string_view title) {
  if (Characters(title) <= kMaxTitleCharacters) return std::string(title);
  std::string ending(absl::ConsumeSuffix(&title, kNotShrunk) ? kNotShrunk : "");
  if (const size_t at = title.rfind(kAt); at != std::string_view::npos && title.ends_with(')')) {
    std::string_view node = title.substr(at + kAt.size());
    node.remove_suffix(1);
    // The end of a path such as /encoder/layer.3/attention/MatMul tells most.
    const size_t length = Characters(node);
    const bool cut = length > kMaxNodeCharacters;
    if (cut) node.remove_prefix(BytesOf(node, length - kMaxNodeCharacters + 1));
    ending = absl::StrCat(kAt, cut ? "…" : "", node, ")", ending);
    title = title.substr(0, at);
  }
  static const LazyRE2 kCondition = {"(, only [^,:()]+)$"};
  if (std::string_view condition;
      RE2::PartialMatch(title, *kCondition, &condition) &&
      kMinHeadCharacters + Characters(condition) + Characters(ending) <= kMaxTitleCharacters) {
    ending.insert(0, condition);
    title.remove_suffix(condition.size());
  }
  return CutAtWord(title, kMaxTitleCharacters - Characters(ending)) + ending;
}

}  // namespace opdiff
