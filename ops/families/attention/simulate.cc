// Attention in one arithmetic, at the speed of its matrix products. Each step is rounded to the
// type, as in a graph that spells it out. Results that the bounds leave open are NaN.
#include <algorithm>
#include <cmath>

#include "ops/evaluation_quota.h"
#include "ops/families/attention/heads.h"
#include "ops/simulate/elementwise.h"
#include "ops/simulate/product.h"

namespace opdiff::attention {
namespace {

constexpr int64_t kPanel = MatrixProduct::kPanel;

// The scores that are held at one time, unless one row is longer.
constexpr int64_t kBlockScores = 1 << 18;

// For GatherHeads.
struct Numbers {
  using Number = double;

  double Round(double x) const { return arithmetic.exact ? x : arithmetic.Round(format, x); }

  double Element(int input, int64_t i) const {
    double x = 0;
    ReadElements(call.Input(input), i, 1, {&x, 1});
    return x;
  }
  double Projected(int64_t i) const { return projection[i]; }
  double Add(double a, double b) const { return Round(a + b); }
  double Zero() const { return 0; }
  void Turn(int64_t position, double* head) const {
    Rotate(plan.rotation, call, arithmetic, format, position, head);
  }

  void Project() {
    const Tensor& weights = call.Input(1);
    const int64_t depth = weights.dim(0);
    const int64_t width = weights.dim(1);
    projection.resize(plan.batch * plan.queries * width);
    const auto read_row = [&](int64_t row, absl::Span<double> to) {
      ReadElements(call.Input(0), row * depth, 1, to);
    };
    const auto read_panel = [&](int64_t first, int64_t count, double* panel) {
      for (int64_t j = 0; j < depth; ++j) {
        ReadElements(weights, j * width + first, 1, absl::MakeSpan(panel + j * kPanel, count));
      }
    };
    const auto write = [&](int64_t row, int64_t first, absl::Span<double> sums) {
      for (const double sum : sums) projection[row * width + first++] = Round(sum);
    };
    Multiply(arithmetic,
             {format.dtype, plan.batch * plan.queries, depth, width, read_row, read_panel, write});
  }

  const Call& call;
  const Plan& plan;
  const Arithmetic& arithmetic;
  const FloatFormat& format;
  std::vector<double> projection;
};

// The less precise of two float types.
DType Coarser(DType a, DType b) { return FormatOf(a).epsilon >= FormatOf(b).epsilon ? a : b; }

class SimulatedAttention {
 public:
  SimulatedAttention(const Call& call, const Plan& plan, const Sequences& sequences,
                     const Arithmetic& arithmetic, absl::Span<Tensor> outputs)
      : call_(call),
        p_(plan),
        sequences_(sequences),
        arithmetic_(arithmetic),
        outputs_(outputs),
        dtype_(outputs[0].dtype()),
        softmax_type_(Coarser(dtype_, plan.softmax_type.value_or(dtype_))),
        math_{call, plan, arithmetic, FormatOf(dtype_)} {
    if (p_.projects) math_.Project();
    heads_ = GatherHeads(call, plan, sequences, math_);
  }

  void Run() {
    for (size_t i = 1; i < outputs_.size(); ++i) {
      if (!Wanted(call_, static_cast<int>(i))) outputs_[i].SetZeros();
    }
    Write(p_.present_key.index, heads_.keys, p_.present_key.offset);
    Write(p_.present_value.index, heads_.values, p_.present_value.offset);
    PlaceScale();
    const int64_t step = std::max<int64_t>(kBlockScores / std::max<int64_t>(p_.keys, 1), 1);
    for (int64_t head = 0; head < p_.batch * p_.heads; ++head) {
      for (int64_t top = 0; top < p_.queries && !EvaluationQuota::Interrupted(); top += step) {
        Attend(head / p_.heads, head % p_.heads, top, std::min(step, p_.queries - top));
      }
    }
  }

 private:
  void Write(int output, absl::Span<const double> results, int64_t first) const {
    if (Wanted(call_, output)) WriteResults(arithmetic_, results, outputs_[output], first);
  }

  // By its seed, a member scales the products, the queries, or both factors by the root.
  void PlaceScale() {
    scale_ = p_.scale;
    if (arithmetic_.seed == 0) return;
    const FloatFormat& single = FormatOf(DType::kFloat32);
    const bool both = arithmetic_.seed % 3 == 1;
    scale_ = math_.Round(arithmetic_.Round(single, both ? std::sqrt(scale_) : scale_));
    if (arithmetic_.seed % 3 == 0) return;
    for (double& x : heads_.queries) x = math_.Round(x * scale_);
    if (both) {
      for (double& x : heads_.keys) x = math_.Round(x * scale_);
    }
    scale_ = 1;
  }

  void Mask(int64_t b, int64_t h, int64_t query, absl::Span<const Sight> sight,
            absl::Span<double> row) const {
    if (AddsBias(call_, p_)) {
      const BiasRow at = BiasRowOf(call_, p_, b, h, query);
      std::vector<double> bias(p_.bias_keys);
      ReadElements(call_.Input(p_.score_bias), at.first, at.step, absl::MakeSpan(bias));
      for (int64_t j = 0; j < p_.bias_keys; ++j) row[j] = math_.Round(row[j] + bias[j]);
    }
    for (int64_t j = 0; j < p_.keys; ++j) {
      if (sight[j] == Sight::kFiltered) row[j] = math_.Round(row[j] + p_.filter);
      if (sight[j] == Sight::kHidden) row[j] -= INFINITY;
    }
  }

  // Turns the dot products of one query into its probabilities.
  void Weigh(int64_t b, int64_t h, int64_t query, absl::Span<double> row) const {
    const bool padding = query >= sequences_.batch[b].queries;
    const std::vector<Sight> sight = SightOf(call_, p_, sequences_, b, h, query);
    const auto report = [&](Stage stage) {
      if (stage != p_.stage || !Wanted(call_, p_.scores_output)) return;
      std::vector<double> shown(row.begin(), row.end());
      if (stage == Stage::kOnlyBiased) Mask(b, h, query, sight, absl::MakeSpan(shown));
      const bool masked = stage == Stage::kBiased || stage == Stage::kOnlyBiased;
      for (int64_t j = 0; j < p_.keys; ++j) {
        const bool hidden = masked && sight[j] == Sight::kHidden;
        const bool gone = masked && sight[j] != Sight::kSeen && shown[j] == -INFINITY;
        // Some members hide a key with the lowest number.
        if (gone && arithmetic_.seed % 2 == 1) shown[j] = -math_.format.max;
        if (padding || (hidden && p_.hidden_scores_open)) shown[j] = NAN;
      }
      Write(p_.scores_output, shown, ((b * p_.heads + h) * p_.queries + query) * p_.keys);
    };
    for (double& x : row) x = math_.Round(x * scale_);
    report(Stage::kScaled);
    report(Stage::kOnlyBiased);
    for (int64_t j = 0; j < p_.keys && p_.softcap > 0; ++j) {
      double y = std::tanh(math_.Round(row[j] / p_.softcap));
      if (!arithmetic_.exact) y = Approximate(arithmetic_, dtype_, {.ulps = 6, .floor = 1}, y);
      row[j] = math_.Round(math_.Round(y) * p_.softcap);
    }
    report(Stage::kCapped);
    Mask(b, h, query, sight, row);
    report(Stage::kBiased);
    Normalise(h, row);
    if (padding) std::ranges::fill(row, NAN);
    report(Stage::kProbabilities);
  }

  void Normalise(int64_t h, absl::Span<double> row) const {
    const FloatFormat& format = FormatOf(softmax_type_);
    const auto round = [&](double x) {
      return arithmetic_.exact ? x : arithmetic_.Round(format, x);
    };
    std::vector<double> powers(row.begin(), row.end());
    if (p_.has_sink) powers.push_back(p_.sinks >= 0 ? call_.Input(p_.sinks).Float(h) : 0);
    double top = -INFINITY;
    for (double& x : powers) top = std::max(top, x = softmax_type_ == dtype_ ? x : round(x));
    const DType widest = dtype_ == DType::kFloat64 ? dtype_ : DType::kFloat32;
    if (top <= -std::min(format.max, FormatOf(widest).max) / 2) top = NAN;
    for (double& x : powers) {
      x = x - top < -800 ? 0 : std::exp(round(x - top));
      if (x != 0 && !arithmetic_.exact) {
        x = round(Approximate(arithmetic_, softmax_type_, {.ulps = 4}, x));
      }
    }
    const double total = round(arithmetic_.Sum(softmax_type_, powers));
    for (size_t j = 0; j < row.size(); ++j) row[j] = round(powers[j] / total);
  }

  void Attend(int64_t b, int64_t h, int64_t top, int64_t rows) {
    const double* queries = &heads_.queries[((b * p_.heads + h) * p_.queries + top) * p_.head_size];
    const double* keys = heads_.keys.data() + FirstKey(p_, b, h) * p_.head_size;
    const double* values = heads_.values.data() + FirstKey(p_, b, h) * p_.value_size;
    scores_.resize(rows * p_.keys);
    const auto scores = [&](int64_t row) {
      return absl::MakeSpan(scores_.data() + row * p_.keys, p_.keys);
    };

    const auto read_query = [&](int64_t row, absl::Span<double> to) {
      std::copy_n(queries + row * p_.head_size, p_.head_size, to.begin());
    };
    const auto read_keys = [&](int64_t first, int64_t count, double* panel) {
      for (int64_t j = 0; j < count; ++j) {
        const double* key = keys + (first + j) * p_.head_size;
        for (int64_t c = 0; c < p_.head_size; ++c) panel[c * kPanel + j] = key[c];
      }
    };
    const auto write_scores = [&](int64_t row, int64_t first, absl::Span<double> sums) {
      std::ranges::copy(sums, scores(row).begin() + first);
    };
    Multiply(arithmetic_,
             {dtype_, rows, p_.head_size, p_.keys, read_query, read_keys, write_scores});

    for (int64_t row = 0; row < rows; ++row) Weigh(b, h, top + row, scores(row));

    const auto read_weights = [&](int64_t row, absl::Span<double> to) {
      std::ranges::copy(scores(row), to.begin());
    };
    const auto read_values = [&](int64_t first, int64_t count, double* panel) {
      for (int64_t j = 0; j < p_.keys; ++j) {
        std::copy_n(values + j * p_.value_size + first, count, panel + j * kPanel);
      }
    };
    // Values of another type may be multiplied in either, and an online softmax sums them in its
    // own.
    const DType product_type =
        arithmetic_.exact ? dtype_ : Coarser(softmax_type_, call_.Input(p_.value.index).dtype());
    const auto write_output = [&](int64_t row, int64_t first, absl::Span<double> sums) {
      for (double& sum : sums) {
        if (product_type != dtype_) sum = arithmetic_.Round(FormatOf(product_type), sum);
        if (p_.keys == 0) sum = NAN;
      }
      Write(0, sums, p_.output.At(b, h, top + row) + first);
    };
    Multiply(arithmetic_,
             {product_type, rows, p_.keys, p_.value_size, read_weights, read_values, write_output});
  }

  const Call& call_;
  const Plan& p_;
  const Sequences& sequences_;
  const Arithmetic& arithmetic_;
  const absl::Span<Tensor> outputs_;
  const DType dtype_;
  const DType softmax_type_;
  Numbers math_;
  Heads<double> heads_;
  // What is left to apply to the products.
  double scale_ = 1;
  std::vector<double> scores_;
};

}  // namespace

void SimulateAttention(const Call& call, const Plan& plan, const Sequences& sequences,
                       const Arithmetic& arithmetic, absl::Span<Tensor> outputs) {
  SimulatedAttention(call, plan, sequences, arithmetic, outputs).Run();
}

}  // namespace opdiff::attention
