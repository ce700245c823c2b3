// Shell completion. The shell's script asks the program, so it never falls behind the flags.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "cli/flags/command_line.h"

namespace opdiff::cli {

// `opdiff __complete WORD…` prints the Completions of the words, one on each line.
inline constexpr std::string_view kCompleteCommand = "__complete";

// What the last of `words`, which follow "opdiff" and may end with an empty one, could become.
// None where it is a path or free text; the shell then offers files.
std::vector<std::string> Completions(const CLI::App& app, absl::Span<const std::string> words);

void DefineCompletionCommand(CommandLine& line);

}  // namespace opdiff::cli
