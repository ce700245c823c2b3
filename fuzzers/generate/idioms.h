// The patterns that graph optimisers rewrite, as chains of partial hints.
//
// An idiom starts from a value `x`. Its steps are separated by semicolons, and each is
//
//     [NAME =] OPERATOR[?] OPERAND… PARAMETER=VALUE… [plain]
//
// `a|b` in any place is a choice, and `?` leaves the step out half the time. Whatever a step does
// not say is drawn freely; with `plain`, optional inputs and attributes are left out instead.
//
// An operand is `_` for the last result (the default), `x`, an earlier NAME, NAME.1 for its second
// output, `*` for no hint, or a new tensor of idiom_words.h. A VALUE is `*` to draw it even in a
// plain step, `-` for no hint, or a word of idiom_words.h. `like=NAME` takes that step's attributes
// and all but its first operand. The operator `Any` is any operator, and `Again NAME` repeats a
// step, exactly or nearly.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "checker/oracle.h"
#include "core/case.h"
#include "core/rng.h"
#include "ops/operator.h"

namespace opdiff {

// The shape of `x`.
enum class Start : uint8_t {
  kAny,
  kMatrix,
  kMatrices,      // Rank 2 to 4.
  kSequence,      // Batch, position and features.
  kImage,         // Batch, channels, and most often two more axes.
  kChannelsLast,  // Batch, height, width, channels.
  kTokens,        // Batch, tokens, and 8 channels.
  kTriple,        // One axis has length 3.
};

struct Idiom {
  std::string name;
  DTypeSet types;
  Start start = Start::kAny;
  // Each holds one or more steps.
  std::vector<std::string> text;
  // If it is not 0, the only opset. The operands of Add and Mul then keep their order too.
  int opset = 0;
};

const std::vector<Idiom>& Idioms();

// An idiom, narrowed to a choice of operators.
class Pattern {
 public:
  // Empty if a required step has no operator that is among `ops`.
  static std::optional<Pattern> For(const Idiom& idiom, absl::Span<const Operator* const> ops);

  // Draws one instance, sometimes with a node of `ops` before or after it. Empty if that fails.
  std::optional<Oracle> Draw(absl::Span<const Operator* const> ops, Rng& rng) const;

  // The words of a step, with their choices. They point into the idiom's text.
  using Choices = std::vector<std::string_view>;
  struct Line {
    std::string_view name;
    // Empty for `Again`.
    std::vector<const Operator*> ops;
    std::vector<Choices> operands;
    std::vector<std::pair<std::string_view, Choices>> parameters;
    bool optional = false;
    bool plain = false;
  };
  const std::vector<Line>& lines() const { return lines_; }

 private:
  explicit Pattern(const Idiom& idiom) : idiom_(&idiom) {}

  const Idiom* idiom_;
  std::vector<Line> lines_;
};

}  // namespace opdiff
