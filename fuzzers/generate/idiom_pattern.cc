// Reads the steps of an idiom, and draws instances of them.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/first_named.h"
#include "fuzzers/generate/grower.h"
#include "fuzzers/generate/idiom_words.h"
#include "fuzzers/generate/idioms.h"
#include "fuzzers/generate/perturb.h"

namespace opdiff {
namespace {

using Line = Pattern::Line;

constexpr int kAttemptsPerStep = 6;
// The first with 4-bit integers.
constexpr int kFourBitOpset = 21;

// Empty if the step has none of `ops`.
std::optional<Line> ReadLine(std::string_view text, absl::Span<const Operator* const> ops) {
  const std::vector<std::string_view> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  Line line;
  auto word = words.begin();
  if (words.size() > 2 && words[1] == "=") {
    line.name = words[0];
    word += 2;
  }
  std::string_view names = *word++;
  line.optional = absl::ConsumeSuffix(&names, "?");
  for (const std::string_view name : absl::StrSplit(names, '|')) {
    absl::c_copy_if(ops, std::back_inserter(line.ops), [&](const Operator* op) {
      return name == "Any" || name == QualifiedName(op->domain, op->name);
    });
  }
  for (; word != words.end(); ++word) {
    const std::pair<std::string_view, std::string_view> sides = absl::StrSplit(*word, '=');
    if (*word == "plain") {
      line.plain = true;
    } else if (sides.second.empty()) {
      line.operands.push_back(absl::StrSplit(*word, '|'));
    } else {
      line.parameters.emplace_back(sides.first, absl::StrSplit(sides.second, '|'));
    }
  }
  if (line.operands.empty()) line.operands.push_back({"_"});
  return line.ops.empty() && names != "Again" ? std::nullopt : std::optional(std::move(line));
}

// One instance of an idiom, as it is drawn.
class Instance {
 public:
  Instance(Grower& grower, const TensorType& x, bool swaps, Rng& rng)
      : grower_(grower), swaps_(swaps), rng_(rng) {
    setting_.byte = rng.Chance(0.6) ? DType::kUint8 : DType::kInt8;
    values_["x"] = {.link = "x", .dtype = x.dtype, .dims = x.dims, .constant = false};
    if (!grower.builder().nodes().empty()) values_["x"] = Linked(grower.Last().name);
    values_["_"] = values_["x"];
    for (const NamedTensor& value : grower.builder().scope().values) fed_.insert(value.name);
  }

  bool Add(const Line& line) {
    for (int attempt = 0; attempt < kAttemptsPerStep; ++attempt) {
      const std::optional<Step> step = line.ops.empty() ? Again(line) : StepOf(line);
      if (step && Add(*step)) {
        if (!line.name.empty()) {
          values_[line.name] = values_["_"];
          const std::vector<std::string>& outputs = grower_.builder().nodes().back().outputs;
          for (size_t i = 1; i < outputs.size(); ++i) {
            if (outputs[i].empty()) continue;
            values_[later_names_.emplace_back(absl::StrCat(line.name, ".", i))] =
                Linked(outputs[i]);
          }
          nodes_[line.name] = grower_.builder().nodes().size() - 1;
        }
        return true;
      }
    }
    return false;
  }

  // A step that is left out stands for the value before it.
  void Skip(const Line& line) {
    if (!line.name.empty()) values_[line.name] = values_["_"];
  }

  // Optimisers rewrite little unless weights, axes and the like are part of the model.
  void MakeConstants(Case& c) const {
    std::erase_if(c.inputs, [&](const NamedTensor& input) {
      if (fed_.contains(input.name) || rng_.Chance(0.05)) return false;
      c.constants.push_back(input);
      return true;
    });
  }

 private:
  InputHint Linked(const std::string& name) const {
    const Tensor& tensor = grower_.builder().values().Find(name)->nominal();
    return {.link = name, .dtype = tensor.dtype(), .dims = tensor.dims(), .values = tensor};
  }

  // The step that gives a named node again.
  Step Recall(std::string_view name) const {
    const CaseBuilder& builder = grower_.builder();
    const size_t index = nodes_.at(name);
    const Node& node = builder.nodes()[index];
    Step step{FindOperator(node.domain, node.op),
              HintsFor(builder.Finish(), index, builder.values())};
    step.hints.outputs.assign(node.outputs.size(), "");
    return step;
  }

  Step Again(const Line& line) const {
    Plan plan{.onnx_opset = grower_.builder().onnx_opset(), .steps = {Recall(line.operands[0][0])}};
    if (rng_.Chance(0.3)) return plan.steps[0];
    // Equal constants under other names, of which one may then change.
    std::vector<std::optional<InputHint>>& inputs = plan.steps[0].hints.inputs;
    for (size_t i = 1; i < inputs.size(); ++i) {
      if (inputs[i]) absl::StrAppend(&inputs[i]->link, "_twin");
    }
    if (rng_.Chance(0.75)) Perturb(plan, rng_);
    return plan.steps[0];
  }

  std::optional<Step> StepOf(const Line& line) {
    Step step{rng_.Pick(line.ops), {.complete = line.plain}};
    Hints& hints = step.hints;
    std::vector<std::string_view> words;
    for (const Pattern::Choices& choices : line.operands) words.push_back(rng_.Pick(choices));
    const auto known = absl::c_find_if(words, [&](auto word) { return values_.contains(word); });
    const InputHint& subject = values_.at(known == words.end() ? "_" : *known);
    setting_.subject = {*subject.dtype, *subject.dims};
    setting_.x = {*values_.at("x").dtype, *values_.at("x").dims};
    for (const std::string_view word : words) {
      hints.inputs.push_back(values_.contains(word) ? values_.at(word)
                                                    : OperandWord(word, setting_, rng_));
      if (!hints.inputs.back() && word != "*") return std::nullopt;
    }
    const bool commutes = step.op->name == "Add" || step.op->name == "Mul";
    if (swaps_ && commutes && words.size() == 2 && hints.inputs[1] && rng_.Chance(0.2)) {
      std::swap(hints.inputs[0], hints.inputs[1]);
    }
    for (const auto& [name, choices] : line.parameters) {
      const std::string_view word = rng_.Pick(choices);
      if (word == "-") continue;
      if (name == "like") {
        Imitate(Recall(word).hints, hints);
      } else if (word == "*") {
        hints.open.emplace(name);
      } else {
        hints.attributes.insert_or_assign(std::string(name), ParameterWord(word, setting_, rng_));
      }
    }
    return step;
  }

  static void Imitate(const Hints& model, Hints& hints) {
    hints.complete = true;
    hints.attributes = model.attributes;
    hints.inputs.resize(std::max<size_t>(model.inputs.size(), 1));
    for (size_t i = 1; i < model.inputs.size(); ++i) {
      hints.inputs[i] = model.inputs[i];
      // The two operators may name their inputs differently.
      if (hints.inputs[i]) hints.inputs[i]->formal.clear();
    }
  }

  // Adds the step if it takes the idiom's values where it should, and gives some elements.
  bool Add(const Step& step) {
    const std::vector<std::optional<InputHint>>& inputs = step.hints.inputs;
    const auto joined = [&](const Node& node, const Bounded& y) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        const bool needed = inputs[i] && absl::c_any_of(values_, [&](const auto& value) {
                              return value.second.link == inputs[i]->link;
                            });
        if (needed && (i >= node.inputs.size() || node.inputs[i] != inputs[i]->link)) return false;
      }
      return y.size() > 0;
    };
    if (!grower_.AddIf(*step.op, step.hints, joined)) return false;
    const Node& node = grower_.builder().nodes().back();
    for (size_t i = 0; i < std::min(inputs.size(), node.inputs.size()); ++i) {
      if (inputs[i] && inputs[i]->constant == false) fed_.insert(node.inputs[i]);
    }
    // The operator may have repaired the type or the shape that was hinted for `x`.
    if (absl::c_linear_search(node.inputs, "x")) values_["x"] = Linked("x");
    if (const auto given = node.attributes.find("perm"); given != node.attributes.end()) {
      setting_.permutation = std::get<Dims>(given->second);
    }
    values_["_"] = Linked(FirstNamed(node.outputs));
    return true;
  }

  Grower& grower_;
  // Whether the operands of Add and Mul may change places.
  const bool swaps_;
  Rng& rng_;
  Setting setting_;
  std::map<std::string_view, InputHint> values_;
  // The keys of `values_` for outputs after the first, such as "q.1".
  std::deque<std::string> later_names_;
  // The positions of the named steps.
  std::map<std::string_view, size_t> nodes_;
  // Leaves that stay inputs.
  std::set<std::string> fed_;
};

// Optimisers list the versions that they match, and those of exported models most surely.
int SampleOpset(const std::vector<Line>& lines, Rng& rng) {
  int first = kOldestOnnxOpset;
  for (const Line& line : lines) {
    if (line.optional || line.ops.empty()) continue;
    if (line.operands[0][0].ends_with("int4")) first = std::max(first, kFourBitOpset);
    first = std::max(first, std::ranges::min(line.ops, {}, &Operator::FirstOpset)->FirstOpset());
  }
  return static_cast<int>(rng.Chance(0.75) ? rng.Between(std::max(first, 13), std::max(first, 21))
                                           : rng.Between(first, NewestOnnxOpset()));
}

}  // namespace

std::optional<Pattern> Pattern::For(const Idiom& idiom, absl::Span<const Operator* const> ops) {
  Pattern pattern(idiom);
  for (const std::string& text : idiom.text) {
    for (const std::string_view step : absl::StrSplit(text, ';')) {
      if (std::optional<Line> line = ReadLine(step, ops)) {
        pattern.lines_.push_back(*std::move(line));
      } else if (!absl::StrContains(step, '?')) {
        return std::nullopt;
      }
    }
  }
  return pattern;
}

std::optional<Oracle> Pattern::Draw(absl::Span<const Operator* const> ops, Rng& rng) const {
  Grower grower(ops, idiom_->opset != 0 ? idiom_->opset : SampleOpset(lines_, rng), rng);
  const TensorType x = SampleStart(*idiom_, rng);
  // Some rewrites apply only inside a graph, away from its inputs and outputs.
  if (rng.Chance(0.2)) grower.AddProducer(x);
  Instance instance(grower, x, /*swaps=*/idiom_->opset == 0, rng);
  for (const Line& line : lines_) {
    if (line.optional && (rng.Chance(0.5) || !instance.Add(line))) {
      instance.Skip(line);
    } else if (!line.optional && !instance.Add(line)) {
      return std::nullopt;
    }
  }
  if (grower.builder().nodes().empty()) return std::nullopt;
  if (rng.Chance(0.3)) grower.AddConsumer();
  std::vector<std::string> also;
  if (rng.Chance(0.12)) also.push_back(rng.Pick(grower.builder().nodes()).outputs[0]);
  Case c = grower.builder().Finish(also);
  instance.MakeConstants(c);
  return Oracle(std::move(c), grower.builder().TakeValues());
}

}  // namespace opdiff
