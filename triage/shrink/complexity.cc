#include "triage/shrink/complexity.h"

#include <algorithm>
#include <cmath>

#include "core/recipe.h"
#include "ops/control/operators.h"
#include "triage/explain/traits.h"
#include "triage/shrink/edits.h"

namespace opdiff {
namespace {

// Less is simpler; earlier entries count for more. Every accepted edit lowers it, so shrinking
// ends.
enum Measure : uint8_t {
  kNodes,
  kUnusualOperators,
  kOpenQuestions,
  kDefiningTraits,
  kOtherTraits,
  kElements,
  kParts,
  kUnusualTypes,
  kParameters,
  kData,
  kMeasures
};

// Rises with the digits that it takes to write a number. It is least for 1.
double Weight(double x) {
  if (std::isnan(x)) return 4000;
  if (std::isinf(x)) return 3000;
  if (x == 0) return 0.5;
  double digits = 0;
  for (double rest = std::scalbn(x, -std::ilogb(x)); rest != std::round(rest); rest *= 2) ++digits;
  return (x < 0 ? 1.5 : 0) + std::fabs(std::log2(std::fabs(x))) + digits;
}

double Weight(const Attribute& value) {
  double weight = 0;
  if (const auto* one = std::get_if<int64_t>(&value)) weight = std::log1p(std::fabs(*one - 0.25));
  if (const auto* real = std::get_if<float>(&value)) weight = Weight(*real);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    for (const int64_t element : *list) weight += 1 + Weight(Attribute(element));
  }
  if (const auto* list = std::get_if<std::vector<float>>(&value)) {
    for (const float element : *list) weight += 1 + Weight(element);
  }
  return weight;
}

}  // namespace

Complexity ComplexityOf(const Oracle& oracle) {
  const Case& c = oracle.subject();
  static const std::vector<DType>& types = *new std::vector(kEveryType.List());
  const auto type_rank = [](DType dtype) {
    return std::ranges::find(types, dtype) - types.begin();
  };
  Complexity m(kMeasures);
  m[kNodes] = static_cast<double>(c.nodes.size());
  m[kOpenQuestions] = static_cast<double>(oracle.questions().size());
  m[kParts] = static_cast<double>(c.outputs.size() + c.constants.size());
  if (c.opsets.contains("")) m[kUnusualTypes] = std::abs(c.opsets.at("") - kUsualOpset) / 100.0;
  m[kDefiningTraits] = static_cast<double>(SessionTraits(c).size());
  for (size_t i = 0; i < c.nodes.size() && !HasControlFlow(c); ++i) {
    const Node& node = c.nodes[i];
    m[kUnusualOperators] += OperatorRank(*FindOperator(node.domain, node.op));
    for (const auto& [key, trait] : TraitsOf(c, i, oracle.values())) {
      ++m[trait.defining ? kDefiningTraits : kOtherTraits];
    }
    m[kParts] += static_cast<double>(node.attributes.size());
    for (const auto& [name, value] : node.attributes) {
      if (name != "to" && name != "output_dtype") m[kParameters] += Weight(value);
    }
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      const Bounded& output = *oracle.values().Find(name);
      m[kUnusualTypes] += static_cast<double>(type_rank(output.dtype()));
      m[kParameters] += std::log1p(output.size());
    }
  }
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const auto& [name, tensor] : *leaves) {
      double count = 1;
      for (const int64_t dim : tensor.dims())
        count *= std::max(static_cast<double>(dim), 1.5) - (dim == 1 ? 0.5 : 0);
      m[kElements] += count;
      m[kParts] += 1 + tensor.rank();
      m[kUnusualTypes] += static_cast<double>(type_rank(tensor.dtype()));
      const Tensor& data = tensor.recipe() != nullptr ? tensor.recipe()->values : tensor;
      for (int64_t i = 0; i < data.size(); ++i) m[kData] += Weight(data.Float(i));
    }
  }
  m[kParts] += c.session.threads;
  for (const auto& [name, symbols] : c.session.symbols) {
    m[kParts] += static_cast<double>(symbols.size() - std::ranges::count(symbols, ""));
  }
  for (const Feed& feed : c.session.earlier_feeds) {
    for (const NamedTensor& input : feed)
      m[kElements] += static_cast<double>(input.tensor.size() + 1);
    m[kData] += feed == c.inputs ? 0 : 1;
  }
  return m;
}

}  // namespace opdiff
