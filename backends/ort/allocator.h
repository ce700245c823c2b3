// Gives ONNX Runtime filled memory (core/filled_memory.h) for its tensors.
#pragma once

#include <cstddef>
#include <memory>

#include "core/filled_memory.h"
#include "onnxruntime_cxx_api.h"

namespace opdiff::ort {

// Sets the fills of all later buffers, and of the runtime's other calls of malloc.
void SetFills(Fills fills);

// For the environment. Freeing a buffer whose border was written to ends the process with a
// message, since its heap can no longer be trusted.
OrtAllocator* FilledAllocator();

// A buffer of that allocator. It is not null even if it is empty.
using InputBuffer = std::unique_ptr<void, void (*)(void*)>;
InputBuffer AllocateInput(size_t bytes);

}  // namespace opdiff::ort
