#include "corpus/tosa/operation.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace opdiff::tosa {

const std::string& Use(Block& block, const std::string& name) {
  if (block.unread.erase(name) > 0) {
    block.draft.value.constants.push_back({name, block.known.at(name)});
  }
  return name;
}

std::string Operation::Place(size_t index) const {
  return absl::StrCat("input ", index, " ('", inputs_[index], "')");
}

bool Operation::IsNewer() const {
  return std::pair(block_.version.major, block_.version.minor) > std::pair<int64_t, int64_t>(1, 0);
}

absl::Status Operation::WrongType(std::string_view place, DType found, DTypeSet types) const {
  if (types.contains(found)) return absl::OkStatus();
  const std::string message =
      absl::StrCat(place, " is ", Name(found), "; expected ", ToString(types));
  return IsNewer() ? Unsupported(message, ", as in TOSA 1.0") : Invalid(message);
}

absl::Status Operation::CheckType(size_t index, DTypeSet types) const {
  return WrongType(Place(index), dtype(index), types);
}

absl::Status Operation::CheckResult(DTypeSet types) const {
  return WrongType(absl::StrCat("the output ('", output_, "')"), result().dtype, types);
}

absl::Status Operation::CheckRank(size_t index, int expected) const {
  if (rank(index) == expected) return absl::OkStatus();
  return Invalid(Place(index), " has dims ", ToString(dims(index)), "; expected rank ", expected);
}

absl::Status Operation::Suggest(size_t index, int64_t lo, int64_t hi, bool distinct) const {
  if (index >= inputs_.size()) return absl::OkStatus();
  const std::string& name = inputs_[index];
  if (!block_.inputs.contains(name) || block_.known.contains(name)) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(block_.reading.Charge(ElementCount(dims(index))));
  Tensor data(type(index));
  const int64_t width = distinct && data.rank() > 0 ? data.dims().back() : 1;
  // Each element of a row is drawn from a stretch of its own, and the row is then shuffled.
  const int64_t stretch = std::max<int64_t>((hi - lo + 1) / width, 1);
  Dims row(width);
  for (int64_t start = 0; start < data.size(); start += width) {
    for (int64_t i = 0; i < width; ++i) {
      row[i] = std::min(lo + i * stretch + block_.rng.Below(stretch), hi);
      std::swap(row[i], row[block_.rng.Below(i + 1)]);
    }
    for (int64_t i = 0; i < width; ++i) data.SetInt(start + i, row[i]);
  }
  block_.known.emplace(name, std::move(data));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Operation::Known(size_t index) const {
  const auto known = block_.known.find(inputs_[index]);
  if (known == block_.known.end()) {
    return Unsupported(Place(index),
                       " is a parameter, which must be a constant or an input with data");
  }
  ABSL_RETURN_IF_ERROR(block_.reading.Charge(known->second.size()));
  return known->second;
}

absl::StatusOr<Dims> Operation::Ints(Parameter parameter, int64_t count, int64_t least) const {
  const std::string_view name = parameter.attribute;
  ABSL_ASSIGN_OR_RETURN(Dims values, attributes_[name].Ints());
  if (parameter.input < inputs_.size()) {
    ABSL_RETURN_IF_ERROR(CheckType(parameter.input, kIntegers));
    ABSL_ASSIGN_OR_RETURN(const Tensor given, Known(parameter.input));
    if (!values.empty() && values != given.Ints()) {
      return Invalid("'", name, "' is an attribute and an input, and the two differ");
    }
    values = given.Ints();
  }
  if (std::ssize(values) != count) {
    return Invalid("'", name, "' has ", values.size(), " values; expected ", count);
  }
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX) {
      return Invalid("'", name, "' has ", value, "; expected ", least, " to ", INT32_MAX);
    }
  }
  return values;
}

absl::StatusOr<int64_t> Operation::Axis() const {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, attributes_["axis"].Int(0));
  if (axis >= 0 && axis < rank()) return axis;
  return Invalid("'axis' is ", axis, "; expected an axis of ", ToString(dims()), ", from 0");
}

absl::StatusOr<int64_t> Operation::Int(Parameter parameter, DType dtype) const {
  const std::string_view name = parameter.attribute;
  ABSL_ASSIGN_OR_RETURN(const int64_t value, attributes_[name].Int(0));
  if (parameter.input >= inputs_.size()) return value;
  ABSL_RETURN_IF_ERROR(CheckType(parameter.input, {dtype}));
  if (ElementCount(dims(parameter.input)) != 1) {
    return Invalid("'", name, "' has dims ", ToString(dims(parameter.input)), "; expected [1]");
  }
  ABSL_RETURN_IF_ERROR(Suggest(parameter.input, 0, 0));
  ABSL_ASSIGN_OR_RETURN(const Tensor given, Known(parameter.input));
  if (IsFloat(dtype) && given.Float(0) != 0) {
    return Invalid("'", name, "' is ", ElementToString(given, 0), "; expected 0 for ", Name(dtype));
  }
  const int64_t number = IsFloat(dtype) ? 0 : given.Ints()[0];
  if (value == 0 || value == number) return number;
  return Invalid("'", name, "' is an attribute and an input, and the two differ");
}

absl::StatusOr<int64_t> Operation::ZeroPoint(Parameter parameter, size_t of) const {
  ABSL_ASSIGN_OR_RETURN(const int64_t value, Int(parameter, dtype(of)));
  const std::string_view kind = block_.tensors.at(inputs_[of]).kind;
  const bool is_int8 = kind == "INT8";
  if (value == 0 || (is_int8 && value >= INT8_MIN && value <= INT8_MAX)) return value;
  return Invalid("'", parameter.attribute, "' is ", value, "; expected ",
                 is_int8 ? "-128 to 127" : "0", " for ", kind);
}

absl::StatusOr<bool> Operation::IgnoresNan(bool fallback) const {
  ABSL_ASSIGN_OR_RETURN(const std::string mode, attributes_["nan_mode"].String("UNKNOWN"));
  if (mode == "UNKNOWN") return fallback;
  if (mode == "PROPAGATE" || mode == "IGNORE") return mode == "IGNORE";
  return Unsupported("nan_mode ", mode.substr(0, 80), " is not supported");
}

std::string Operation::EmitOwn(std::string op, std::vector<std::string> inputs,
                               Attributes attributes) const {
  return graph().EmitNode(kTosaDomain, std::move(op), std::move(inputs), std::move(attributes))[0];
}

std::string Operation::Convert(const std::string& x, DType from, DType to) const {
  return from == to ? x : graph().Cast(x, to);
}

}  // namespace opdiff::tosa
