// How a process ended, in words.
#pragma once

#include <string>

namespace opdiff {

// "killed by SIGSEGV", "exited with status 3"
std::string DescribeEnding(int wait_status);

// The last lines of an open file, each after a line break. If a long stack of Python or Rust is
// among them, the lines around its top.
std::string LastLines(int file);

// Empties an open file. This costs no write if it is empty already.
void Empty(int file);

}  // namespace opdiff
