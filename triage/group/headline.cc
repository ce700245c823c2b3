#include "triage/group/headline.h"

#include <algorithm>
#include <list>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "backends/known_conventions.h"
#include "re2/re2.h"

namespace opdiff {
namespace {

constexpr size_t kLongestMessage = 8000;
constexpr size_t kSignatureFrames = 2;
// What follows a failed condition says more than the condition, unless it is shorter than this.
constexpr size_t kShortestReason = 12;
constexpr size_t kLongestIntroduction = 160;

std::vector<std::string_view> LinesOf(std::string_view message) {
  return absl::StrSplit(message.substr(0, kLongestMessage), '\n', absl::SkipWhitespace());
}

bool BeginsBacktrace(std::string_view line) {
  static const LazyRE2 kStart = {
      R"((?i)^\s*((stack )?(back)?trace:|exception raised from|frame #0|note: run with .RUST_BACKTRACE))"};
  return RE2::PartialMatch(line, *kStart);
}

bool OnlyIntroduces(std::string_view line) {
  return line.size() <= kLongestIntroduction &&
         absl::StripTrailingAsciiWhitespace(line).ends_with(':');
}

std::string_view MeaningfulLine(std::string_view message) {
  std::vector<std::string_view> lines = LinesOf(message);
  if (lines.empty()) return "";
  // Python's last exception stands unindented after its frames.
  const auto python = std::ranges::find_if(lines.rbegin(), lines.rend(), [](std::string_view line) {
    return line.starts_with("Traceback (most recent call last)");
  });
  if (python != lines.rend()) {
    const auto raised =
        std::find_if(python.base(), lines.end(), [](auto line) { return line[0] != ' '; });
    if (raised != lines.end()) lines.erase(lines.begin(), raised);
  }
  lines.erase(std::find_if(lines.begin() + 1, lines.end(), BeginsBacktrace), lines.end());
  // In a chain of causes the last is the root.
  if (std::ranges::count(lines, "Caused by:") > 0) {
    static const LazyRE2 kNumber = {R"(\s*\d+: )"};
    RE2::Consume(&lines.back(), *kNumber);
    return lines.back();
  }
  const auto plain = std::ranges::find_if_not(lines, OnlyIntroduces);
  return plain != lines.end() ? *plain : lines.back();
}

const std::list<RE2>& Wrappers() {
  static const auto& wrappers = *[] {
    auto* all = new std::list<RE2>;
    for (const RuntimeConventions& runtime : kKnownConventions) {
      all->emplace_back(std::string(runtime.message_prefix));
    }
    // Labels such as "Status Message: ", "ValueError: " and "[ShapeInferenceError] ".
    all->emplace_back(R"(.*?(?:Message|Error|Exception|Exception during \w+)(?::|\]| :) +)");
    all->emplace_back(R"(.*\) , Error )");
    // A place in the source, and the function there, by its signature or its name.
    all->emplace_back(R"(.*::\w+[&*]+\) (?:const )?)");
    all->emplace_back(R"([\w./-]+\.(?:cc|h):\d+ [A-Z][a-z]\w* )");
    all->emplace_back(R"([\w./-]+\.(?:cc|cpp|h|hpp|rs|py):\d+:? +)");
    return all;
  }();
  return wrappers;
}

}  // namespace

std::string PanicMessage(std::string_view log) {
  static const LazyRE2 kPanic = {
      R"(panicked at (?:'(.*)', \S+:\d+|\S+:\d+:\n(.*))|what\(\): +(.*))"};
  std::string quoted;
  std::string below;
  std::string what;
  RE2::PartialMatch(log, *kPanic, &quoted, &below, &what);
  return quoted + below + what;
}

std::string Headline(std::string_view message) {
  if (std::string panic = PanicMessage(message); !panic.empty()) return panic;
  std::string_view line = absl::StripAsciiWhitespace(MeaningfulLine(message));
  for (bool shorter = true; shorter;) {
    shorter = false;
    for (const RE2& wrapper : Wrappers()) {
      std::string_view rest = line;
      if (!RE2::Consume(&rest, wrapper) || rest.size() < kShortestReason || rest == line) continue;
      line = rest;
      shorter = true;
    }
  }
  for (const RuntimeConventions& runtime : kKnownConventions) {
    for (const std::string_view separator : runtime.clause_separators) {
      const size_t found = line.find(separator);
      if (found != std::string_view::npos &&
          line.size() - found > separator.size() + kShortestReason) {
        line.remove_prefix(found + separator.size());
      }
    }
  }
  // A kernel's name, which the title gives already.
  static const LazyRE2 kKernel = {R"([A-Z]\w+(?: op)? ?: +)"};
  RE2::Consume(&line, *kKernel);
  return std::string(line);
}

bool IsLayered(std::string_view message) {
  const std::vector<std::string_view> lines = LinesOf(message);
  return lines.size() > 1 && std::ranges::any_of(lines, [](std::string_view line) {
           return BeginsBacktrace(line) || OnlyIntroduces(line);
         });
}

std::string StackSignature(std::string_view log) {
  // As opdiff's workers print a frame, and as the sanitizers do.
  static const LazyRE2 kFrame = {
      R"(\s*#\d+ (?:0x[0-9a-f]+ in )?([^<(]*(?:\(anonymous namespace\)[^<(]*)*))"};
  static const LazyRE2 kAllocator = {
      R"(malloc|\bc?free\b|_int_free|_chunk|^operator (new|delete))"};
  static const LazyRE2 kLibrary = {
      R"(^(_|std::|mem[a-z]+$|abort$|g?signal$|raise$|pthread_)|\+0x)"};
  std::vector<std::string> frames;
  for (std::string_view line : LinesOf(log)) {
    std::string symbol;
    if (frames.size() == kSignatureFrames || !RE2::Consume(&line, *kFrame, &symbol)) continue;
    absl::StripTrailingAsciiWhitespace(&symbol);
    if (frames.empty() && RE2::PartialMatch(symbol, *kAllocator)) return "";
    if (!RE2::PartialMatch(symbol, *kLibrary)) frames.push_back(symbol);
  }
  return absl::StrJoin(frames, " < ");
}

}  // namespace opdiff
