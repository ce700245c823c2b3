#include "backends/serving/crash_stack.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <tuple>

#include "absl/debugging/symbolize.h"

// Nothing that the handler calls uses malloc, whose heap may be corrupt.
namespace opdiff {
namespace {

constexpr int kPrintedFrames = 10;
constexpr size_t kLineBytes = 150;
// The handler itself, and the code that returns from a signal.
constexpr int kHandlerFrames = 2;
// After this long, a handler that waits for a lock is given up.
constexpr unsigned kHandlerSeconds = 2;

std::atomic<pid_t> crashed_thread = 0;
std::atomic<int> first_signal = 0;

// A line of limited length. What does not fit is dropped.
class Line {
 public:
  void Add(std::string_view text) { size_ += text.copy(text_ + size_, kLineBytes - 1 - size_); }

  void Add(uintptr_t number, int base) {
    char digits[24];
    Add({digits, std::to_chars(digits, std::end(digits), number, base).ptr});
  }

  // Abseil leaves "<>" and "()" in place of a symbol's arguments.
  void AddSymbol(std::string_view symbol) {
    while (!symbol.empty()) {
      const bool arguments = (symbol.starts_with("<>") || symbol.starts_with("()")) &&
                             !std::string_view(text_, size_).ends_with("::operator");
      if (!arguments) Add(symbol.substr(0, 1));
      symbol.remove_prefix(arguments ? 2 : 1);
    }
  }

  void Print() {
    text_[size_] = '\n';
    std::ignore = write(STDERR_FILENO, text_, size_ + 1);
  }

 private:
  char text_[kLineBytes];
  size_t size_ = 0;
};

struct Place {
  std::string_view library = "unknown";
  uintptr_t offset = 0;
};

Place PlaceOf(const void* address) {
  Dl_info info;
  if (dladdr(address, &info) == 0 || info.dli_fname == nullptr) return {};
  const std::string_view path = info.dli_fname;
  return {path.substr(path.rfind('/') + 1),
          reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(info.dli_fbase)};
}

// Every call of abort or raise ends in the same frames of these libraries.
bool OnlyAborts(const void* address) {
  const std::string_view library = PlaceOf(address).library;
  return library.starts_with("libc.so") || library.starts_with("libstdc++") ||
         library.starts_with("libgcc_s");
}

void PrintFrame(int number, const void* address) {
  Line line;
  line.Add("    #");
  line.Add(number, 10);
  line.Add(" ");
  if (char symbol[1024]; absl::Symbolize(address, symbol, sizeof(symbol))) {
    line.AddSymbol(symbol);
  } else {
    const Place place = PlaceOf(address);
    line.Add(place.library);
    line.Add("+0x");
    line.Add(place.offset, 16);
  }
  line.Print();
}

void DieOfFirstSignal(int /*signal*/) {
  signal(first_signal, SIG_DFL);
  raise(first_signal);
}

void OnCrash(int number, siginfo_t* info, void* /*context*/) {
  if (pid_t crashed = 0; !crashed_thread.compare_exchange_strong(crashed, gettid())) {
    // Another thread is printing, and will end the process.
    if (crashed != gettid()) sleep(kHandlerSeconds);
    return DieOfFirstSignal(number);
  }
  first_signal = number;
  signal(SIGALRM, DieOfFirstSignal);
  alarm(kHandlerSeconds);
  void* frames[32];
  const int count = backtrace(frames, std::size(frames));
  int first = kHandlerFrames;
  while (info->si_code == SI_TKILL && first < count && OnlyAborts(frames[first])) ++first;
  // What the runtime printed last may lack its newline.
  Line().Print();
  for (int i = first; i < std::min(count, first + kPrintedFrames); ++i) {
    // A caller's frame holds the address after its call, which may be in the next function.
    PrintFrame(i - first, static_cast<const char*>(frames[i]) - (i > kHandlerFrames ? 1 : 0));
  }
  DieOfFirstSignal(number);
}

}  // namespace

void PrintStackOnCrash() {
  // The first call loads the unwinder, which allocates.
  void* frame = nullptr;
  backtrace(&frame, 1);
  // With a stack of its own, the handler also runs when this thread has overflowed its stack.
  static char room[1 << 17];
  if (stack_t old; sigaltstack(nullptr, &old) == 0 && (old.ss_flags & SS_DISABLE) != 0) {
    const stack_t stack{.ss_sp = room, .ss_size = sizeof(room)};
    sigaltstack(&stack, nullptr);
  }
  struct sigaction action = {};
  action.sa_sigaction = OnCrash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP}) {
    struct sigaction old = {};
    if (sigaction(number, nullptr, &old) == 0 && old.sa_handler == SIG_DFL) {
      sigaction(number, &action, nullptr);
    }
  }
}

}  // namespace opdiff
