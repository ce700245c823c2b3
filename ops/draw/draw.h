// The choices from which an operator's `generate` builds a node.
//
// Each draw names an input or attribute and the set that earlier draws leave valid. It takes the
// hint of that name if the hint is in the set, so regenerating a node from its own hints must give
// the same node: a generator makes no choice that it cannot read back from them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/case.h"
#include "core/rng.h"
#include "ops/draw/domains.h"
#include "ops/draw/hints.h"
#include "ops/schema.h"

namespace opdiff {

struct Operand {
  ShapeSet shape;
  ValueSet values;
  // Narrows the schema's types. A type variable is honoured without this.
  DTypeSet types = kOrdinaryTypes;
  // How often a new operand is a constant of the model and not an input.
  double constant = 0.3;
};

// A new input or constant of the graph.
struct Leaf {
  NamedTensor value;
  bool constant = false;
};

// The graph that a node joins.
struct Scope {
  // The values that a node may take as inputs, oldest first.
  std::vector<NamedTensor> values;
  // Names that new values avoid unless a hint asks for them.
  std::set<std::string, std::less<>> reserved;
  DataStyle style = DataStyle::kExact;
  // The number of elements that a sampled shape aims to stay under.
  int64_t room = 256;
  // Whether new large tensors come from recipes.
  bool recipes = false;
};

class Draw {
 public:
  Draw(const Schema& schema, int opset, const Hints& hints, const Scope& scope, Rng& rng)
      : schema_(schema), opset_(opset), hints_(hints), scope_(scope), rng_(rng) {}

  const Schema& schema() const { return schema_; }
  int opset() const { return opset_; }

  // A data input: a value of the graph that fits, or a new one.
  Tensor Input(size_t index, const Operand& operand = {});

  // Whether to give the attribute or input of this name. False if this opset lacks it.
  bool Has(std::string_view name, double probability = 0.5);

  // The number of variadic inputs, and of outputs. Without a draw there is one output.
  int InputCount(const IntSet& counts);
  int OutputCount(const IntSet& counts);

  // Whether to name an optional output, of those that OutputCount counted. One that is left out is
  // "" in the node. The last is always named.
  bool HasOutput(int index, double probability = 0.5);
  // Leaves it out without a draw.
  void OmitOutput(int index) { omitted_outputs_.insert(index); }

  // Parameters, given as an attribute or as an input, whichever this opset has by that name. An
  // attribute whose default is in the set may be left out. If the opset has neither, nothing is
  // given and the result is the plainest member: nearest to 0, or the first choice.
  int64_t Int(std::string_view name, const IntSet& set);
  bool Flag(std::string_view name) { return Int(name, IntSet::Between(0, 1)) != 0; }
  double Float(std::string_view name, const ValueSet& set);
  std::string String(std::string_view name, const std::vector<std::string>& choices);
  DType Type(std::string_view name, DTypeSet types);
  std::vector<int64_t> Ints(std::string_view name, const IntSet& count, const IntSets& sets);
  std::vector<int64_t> Ints(std::string_view name, const IntSet& count, const IntSet& set);
  std::vector<double> Floats(std::string_view name, const IntSet& count,
                             const std::function<ValueSet(size_t)>& sets);
  Tensor TensorAttribute(std::string_view name, const Operand& operand);

  // Distinct axes of a tensor of this rank. Negative ones are legal from opset 11.
  std::vector<int64_t> Axes(std::string_view name, const IntSet& count, int rank);

  // Gives an attribute or input that follows from other draws.
  void Set(std::string_view name, Attribute value);
  void SetInput(size_t index, Tensor value, double constant = 0.7);

  // Draws a number that is not itself an attribute or input, such as channels per group. The
  // generator derives `hint` from the node's other hints.
  int64_t Choose(const IntSet& set, std::optional<int64_t> hint, int64_t plainest = 0);
  const Hints& hints() const { return hints_; }
  const InputHint* Hint(size_t index) const;
  // The hinted numbers of an attribute or input.
  std::optional<std::vector<int64_t>> HintedInts(std::string_view name) const;
  std::optional<std::vector<double>> HintedFloats(std::string_view name) const;

  // Abandons the node, when hints lead to a dead end. Later draws still return.
  void Fail() { failed_ = true; }
  bool failed() const { return failed_; }

  // The node, without domain and operator name, and the leaves that it adds to the graph.
  Node TakeNode();
  const std::vector<Leaf>& leaves() const { return leaves_; }

 private:
  const InputHint* Hint(std::string_view formal) const;
  const Tensor* HintedTensor(const InputHint* hint) const;
  const Tensor* FindValue(std::string_view name) const;
  bool Free(std::string_view name) const;
  bool Exists(std::string_view name) const;
  const Attribute* DefaultToKeep(std::string_view name);
  DTypeSet TypesOf(size_t index) const;
  DType ChooseType(DTypeSet types, std::optional<DType> hint);
  Dims ChooseShape(const ShapeSet& shapes, const std::optional<Dims>& hint);
  double ChooseValue(const ValueSet& set, std::optional<double> hint, DType dtype);
  Tensor ChooseTensor(const Operand& operand, DTypeSet types, const InputHint& hint);
  const NamedTensor* ChooseLink(size_t index, const Operand& operand, DTypeSet types);
  DType ParameterType(std::string_view name, DType usual);
  void Link(size_t index, const std::string& name, DType dtype);
  void Bind(size_t index, Tensor value, const InputHint* hint, double constant);
  void GiveInput(std::string_view name, Tensor value);
  std::string NewName(const std::string& wanted, std::string_view prefix) const;

  const Schema& schema_;
  const int opset_;
  const Hints& hints_;
  const Scope& scope_;
  Rng& rng_;
  Node node_;
  std::vector<std::optional<DType>> input_types_;
  std::vector<Leaf> leaves_;
  int output_count_ = 1;
  std::set<int> omitted_outputs_;
  bool failed_ = false;
};

}  // namespace opdiff
