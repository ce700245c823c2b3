#include "checker/memory_fault.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "core/filled_memory.h"
#include "core/narrow.h"

namespace opdiff {
namespace {

// Each fill gets this many runs, in turn with the usual one. A backend that fails at random follows
// them all less than once in 30,000 times.
constexpr int kRounds = 8;

// Zero is what a faulty kernel most often counts on. The others are of the sign that the usual fill
// lacks, so that they pass through a maximum or a minimum.
constexpr Fills kOtherFills[] = {
    {.border = 0}, {.fresh = 0}, {.border = 0x7B}, {.border = 0xFB}, {.fresh = 0xDB}};

struct Element {
  size_t output;
  int64_t index;
};

std::string_view BytesOf(const Tensor& tensor, int64_t i) {
  return tensor.bytes().substr(i * SizeOf(tensor.dtype()), SizeOf(tensor.dtype()));
}

bool SameAt(const Outcome& a, const Outcome& b, Element at) {
  return BytesOf(a.outputs[at.output], at.index) == BytesOf(b.outputs[at.output], at.index);
}

// Whether two runs ended in the same way, with outputs of the same types and dims.
bool SameForm(const Outcome& a, const Outcome& b) {
  return a.kind == b.kind &&
         std::ranges::equal(a.outputs, b.outputs, {}, &Tensor::type, &Tensor::type);
}

bool Answered(const Outcome& outcome) {
  return outcome.kind != Outcome::Kind::kUnavailable && outcome.kind != Outcome::Kind::kTimeout;
}

// Without bounds, any element may be wrong. In an output of the wrong shape, the shape is the
// fault.
bool MayBeWrong(const Oracle& oracle, const Outcome& outcome, Element at) {
  if (!oracle.status().ok()) return true;
  if (at.output >= oracle.expected().size()) return false;
  const Bounded& expected = oracle.expected()[at.output];
  const Tensor& actual = outcome.outputs[at.output];
  return actual.type() == expected.nominal().type() && !expected.Accepts(at.index, actual);
}

// The elements that differ between two outcomes of the same form, and are wrong in one.
std::vector<Element> WrongDifferences(const Oracle& oracle, const Outcome& a, const Outcome& b) {
  constexpr size_t kEnough = 1024;
  std::vector<Element> found;
  for (size_t k = 0; k < a.outputs.size(); ++k) {
    for (Element at{k, 0}; at.index < a.outputs[k].size() && found.size() < kEnough; ++at.index) {
      if (!SameAt(a, b, at) && (MayBeWrong(oracle, a, at) || MayBeWrong(oracle, b, at))) {
        found.push_back(at);
      }
    }
  }
  return found;
}

bool HoldsFill(const Outcome& outcome, Element at, uint8_t fill) {
  const Tensor& output = outcome.outputs[at.output];
  if (output.dtype() == DType::kBool) return (output.Int(at.index) != 0) == (fill != 0);
  // Eight elements of any type take whole bytes.
  const TensorType type{output.dtype(), {8}};
  const absl::StatusOr<Tensor> filled =
      FromPacked(type, std::string(PackedSize(type), static_cast<char>(fill)));
  return filled.ok() && BytesOf(*filled, at.index % 8) == BytesOf(output, at.index);
}

// `usual` is the outcome with the usual fills.
MemoryFault FaultShownBy(Fills fills, const Oracle& oracle, const Outcome& usual,
                         absl::FunctionRef<Outcome(Fills)> run) {
  const Outcome other = run(fills);
  if (!Answered(other)) return MemoryFault::kNone;
  const bool same_form = SameForm(usual, other);
  std::vector<Element> following;
  if (same_form) following = WrongDifferences(oracle, usual, other);
  for (int i = 2; i < 2 * kRounds && (!same_form || !following.empty()); ++i) {
    const Outcome& first = i % 2 == 0 ? usual : other;
    const Outcome again = run(i % 2 == 0 ? Fills() : fills);
    if (!SameForm(first, again)) return MemoryFault::kNone;
    std::erase_if(following, [&](Element at) { return !SameAt(first, again, at); });
  }
  if (same_form && following.empty()) return MemoryFault::kNone;
  if (fills.border != Fills().border) return MemoryFault::kOutOfBoundsRead;
  const bool unwritten = std::ranges::any_of(following, [&](Element at) {
    return HoldsFill(usual, at, Fills().fresh) && HoldsFill(other, at, fills.fresh);
  });
  return unwritten ? MemoryFault::kUnwrittenOutput : MemoryFault::kUninitialisedRead;
}

}  // namespace

std::string_view Name(MemoryFault fault) {
  constexpr std::string_view kNames[] = {"", "an unwritten output",
                                         "a read of uninitialised memory", "an out-of-bounds read",
                                         "an out-of-bounds write"};
  return kNames[static_cast<int>(fault)];
}

MemoryFault FindMemoryFault(const Oracle& oracle, RunOptions options,
                            absl::FunctionRef<Outcome(const RunOptions&)> run) {
  bool wrote = false;
  const auto run_with = [&](Fills fills) {
    options.fresh_fill = fills.fresh;
    options.border_fill = fills.border;
    Outcome outcome = run(options);
    wrote |=
        outcome.kind == Outcome::Kind::kCrash && absl::StrContains(outcome.detail, kStrayWrite);
    return outcome;
  };
  const Outcome usual = run_with({});
  if (!Answered(usual)) return MemoryFault::kNone;
  // Each crash costs a restart, so a crash gets only the zeros.
  const size_t count = usual.kind == Outcome::Kind::kOutputs ? std::size(kOtherFills) : 2;
  MemoryFault fault = MemoryFault::kNone;
  for (size_t i = 0; i < count && fault == MemoryFault::kNone && !wrote; ++i) {
    fault = FaultShownBy(kOtherFills[i], oracle, usual, run_with);
  }
  return wrote ? MemoryFault::kOutOfBoundsWrite : fault;
}

}  // namespace opdiff
