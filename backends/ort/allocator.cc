#include "backends/ort/allocator.h"

#include <unistd.h>

#include <iostream>

namespace opdiff::ort {
namespace {

// With this version the runtime calls only Alloc, Free and Info.
constexpr int kAllocatorVersion = 12;

FilledMemory& Memory() {
  static auto& memory = *new FilledMemory;
  return memory;
}

void Free(void* data) {
  if (Memory().Free(data)) return;
  // Not an abort, whose stack would show where the buffer was freed and not where it was written.
  std::cerr << Memory().StrayWrite() << "\n";
  _exit(1);
}

}  // namespace

void SetFills(Fills fills) {
  Memory().SetFills(fills);
  FillMalloc(fills.fresh);
}

OrtAllocator* FilledAllocator() {
  static OrtAllocator allocator = {
      .version = kAllocatorVersion,
      // The runtime's own allocator also gives null for no bytes.
      .Alloc = [](OrtAllocator*,
                  size_t bytes) { return bytes == 0 ? nullptr : Memory().Allocate(bytes); },
      .Free = [](OrtAllocator*, void* data) { Free(data); },
      .Info = [](const OrtAllocator*) -> const OrtMemoryInfo* {
        return Ort::AllocatorWithDefaultOptions().GetInfo();
      }};
  return &allocator;
}

InputBuffer AllocateInput(size_t bytes) { return {Memory().Allocate(bytes), Free}; }

}  // namespace opdiff::ort
