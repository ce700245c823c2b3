// Prints where a process was when a signal killed it.
#pragma once

namespace opdiff {

// From now on, this process and its forks print their top frames to stderr before they die of a
// fault or an abort: "    #0 SYMBOL", or "    #0 LIBRARY+0xOFFSET" without a symbol. The frames fit
// the log's tail (process_ending.h). A signal that has a handler, such as a sanitizer's, keeps it.
void PrintStackOnCrash();

}  // namespace opdiff
