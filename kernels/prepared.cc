#include "kernels/prepared.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace opdiff::kernels {
namespace {

thread_local Constants* current = nullptr;

}  // namespace

Tensor Constants::Derived(const std::string& key, absl::FunctionRef<Tensor()> make) {
  if (const auto found = derived_.find(key); found != derived_.end()) return found->second;
  Tensor made = make();
  if (made.bytes().size() > room_) return made;
  room_ -= made.bytes().size();
  Add(made);
  derived_.emplace(key, made);
  return made;
}

ScopedConstants::ScopedConstants(Constants* constants)
    : previous_(std::exchange(current, constants)) {}
ScopedConstants::~ScopedConstants() { current = previous_; }

bool IsConstant(const Tensor& tensor) { return current != nullptr && current->Holds(tensor); }

Tensor Prepared(std::string what, absl::Span<const Tensor> sources,
                absl::FunctionRef<Tensor()> make) {
  if (current == nullptr) return make();
  for (const Tensor& source : sources) {
    if (source.size() > 0 && !current->Holds(source)) return make();
    const char* address = source.size() > 0 ? source.bytes().data() : nullptr;
    absl::StrAppend(&what, " ", absl::Hex(address), Name(source.dtype()));
    for (const int64_t length : source.dims()) absl::StrAppend(&what, ",", length);
  }
  return current->Derived(what, make);
}

}  // namespace opdiff::kernels
