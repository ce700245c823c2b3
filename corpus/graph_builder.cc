#include "corpus/graph_builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace opdiff {

std::string GraphBuilder::Claim(const std::string& wanted) {
  std::string name = wanted;
  while (name.empty() || !taken_.insert(name).second) name = absl::StrCat(wanted, "_", ++clashes_);
  return name;
}

void GraphBuilder::SetPrefix(std::string prefix) {
  prefix_ = std::move(prefix);
  first_node_ = target_.nodes.size();
  count_ = 0;
  unbound_.clear();
}

std::string GraphBuilder::FreshName() { return Claim(absl::StrCat(prefix_, "/", count_++)); }

std::string GraphBuilder::Constant(Tensor tensor) {
  return target_.constants.emplace_back(FreshName(), std::move(tensor)).name;
}

std::string GraphBuilder::Ints(const std::vector<int64_t>& values) {
  return Constant(Tensor::FromInts(DType::kInt64, {std::ssize(values)}, values));
}

std::string GraphBuilder::Scalar(DType dtype, double value) {
  return Constant(Tensor::FromFloats(dtype, {}, {value}));
}

std::string GraphBuilder::Emit(std::string op, std::vector<std::string> inputs,
                               Attributes attributes) {
  return EmitNode(kOnnxDomain, std::move(op), std::move(inputs), std::move(attributes))[0];
}

std::vector<std::string> GraphBuilder::EmitNode(std::string domain, std::string op,
                                                std::vector<std::string> inputs,
                                                Attributes attributes, int outputs) {
  target_.opsets.try_emplace(domain, domain.empty() ? kOpset : 1);
  std::vector<std::string> names(outputs);
  for (std::string& name : names) name = FreshName();
  unbound_.insert(names.begin(), names.end());
  target_.nodes.push_back(
      {std::move(domain), std::move(op), std::move(inputs), names, std::move(attributes)});
  return names;
}

std::string GraphBuilder::Cast(const std::string& x, DType to) {
  return Emit("Cast", {x}, {{"to", static_cast<int64_t>(to)}});
}

std::string GraphBuilder::Reshape(const std::string& x, const Dims& dims) {
  Attributes attributes;
  if (std::ranges::count(dims, 0) > 0) attributes["allowzero"] = int64_t{1};
  return Emit("Reshape", {x, Ints(dims)}, std::move(attributes));
}

std::string GraphBuilder::Transpose(const std::string& x, std::vector<int64_t> perm) {
  return Emit("Transpose", {x}, {{"perm", std::move(perm)}});
}

std::string GraphBuilder::ChannelsFirst(const std::string& x, int rank) {
  std::vector<int64_t> perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return Transpose(x, std::move(perm));
}

std::string GraphBuilder::ChannelsLast(const std::string& x, int rank) {
  std::vector<int64_t> perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return Transpose(x, std::move(perm));
}

void GraphBuilder::Bind(const std::string& value, const std::string& name) {
  const std::string old = unbound_.contains(value) ? value : Emit("Identity", {value});
  unbound_.erase(old);
  for (size_t i = first_node_; i < target_.nodes.size(); ++i) {
    std::ranges::replace(target_.nodes[i].inputs, old, name);
    std::ranges::replace(target_.nodes[i].outputs, old, name);
  }
}

}  // namespace opdiff
