// The line of an error message that says what went wrong.
#pragma once

#include <string>
#include <string_view>

namespace opdiff {

// Without backtraces, source locations, and the words with which layers of a runtime wrap an error.
// For a panic it is the panic's message.
std::string Headline(std::string_view message);

// Whether the message has a backtrace or a chain of causes, so that its end says little.
bool IsLayered(std::string_view message);

// The message of a Rust panic, or of an uncaught C++ exception, in a crashed process's last lines.
// Empty if there is none.
std::string PanicMessage(std::string_view log);

// The top frames of the runtime's own code in those lines, such as "ns::Pad < ns::Pad::Compute".
// Empty if there is no stack, or if it is in the allocator, where any corruption ends.
std::string StackSignature(std::string_view log);

}  // namespace opdiff
