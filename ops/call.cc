#include "ops/call.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ops/evaluation_quota.h"

namespace opdiff {

const Tensor& Call::Control(size_t index) const {
  if (!absl::c_linear_search(controls_, index)) controls_.push_back(index);
  return Input(index);
}

const Attribute* Call::FindAttribute(std::string_view name) const {
  if (const auto given = node_.attributes.find(name); given != node_.attributes.end()) {
    return &given->second;
  }
  const AttributeSchema* attribute = schema_.FindAttribute(name);
  return attribute != nullptr && attribute->fallback ? &*attribute->fallback : nullptr;
}

const Tensor* Call::Find(std::string_view name) const {
  if (const auto* attribute = std::get_if<Tensor>(FindAttribute(name))) return attribute;
  const int index = schema_.InputIndex(name);
  return index >= 0 && HasInput(index) ? &Control(index) : nullptr;
}

bool Call::Has(std::string_view name) const {
  const int index = schema_.InputIndex(name);
  return node_.attributes.contains(name) || (index >= 0 && HasInput(index));
}

int64_t Call::Int(std::string_view name, int64_t fallback) const {
  if (const auto* value = std::get_if<int64_t>(FindAttribute(name))) return *value;
  const Tensor* input = Find(name);
  return input != nullptr && input->size() > 0 ? static_cast<int64_t>(input->Int(0)) : fallback;
}

double Call::Float(std::string_view name, double fallback) const {
  if (const auto* value = std::get_if<float>(FindAttribute(name))) return *value;
  const Tensor* input = Find(name);
  return input != nullptr && input->size() > 0 ? input->Float(0) : fallback;
}

std::string Call::String(std::string_view name, std::string_view fallback) const {
  const auto* value = std::get_if<std::string>(FindAttribute(name));
  return value != nullptr ? *value : std::string(fallback);
}

std::vector<int64_t> Call::Ints(std::string_view name, std::vector<int64_t> fallback) const {
  if (const auto* values = std::get_if<std::vector<int64_t>>(FindAttribute(name))) return *values;
  if (const Tensor* input = Find(name)) return input->Ints();
  return fallback;
}

std::vector<double> Call::Floats(std::string_view name, std::vector<double> fallback) const {
  if (const auto* values = std::get_if<std::vector<float>>(FindAttribute(name))) {
    return {values->begin(), values->end()};
  }
  if (const Tensor* input = Find(name)) return input->Floats();
  return fallback;
}

absl::Status Call::CheckWork(double work) const {
  EvaluationQuota::NoteWork(work);
  if (EvaluationQuota::Interrupted()) return absl::CancelledError("the evaluation was cancelled");
  if (work <= budget_.work) return absl::OkStatus();
  return TooLarge(work, " operations are past the limit of ", budget_.work, " in a node");
}

bool Call::OtherReading(std::string_view question) const {
  if (readings_ == nullptr) return false;
  if (!absl::c_linear_search(readings_->raised, question)) readings_->raised.emplace_back(question);
  return absl::c_linear_search(readings_->other, question);
}

}  // namespace opdiff
