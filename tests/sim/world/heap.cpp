#include "heap.h"

#include <malloc.h>

#include <cstdlib>
#include <new>

namespace pmix_custom::sim {
namespace {

// A simulation has one thread, and is spared the cost of atomics.
thread_local size_t allocation_count = 0;
thread_local size_t byte_count = 0;
thread_local size_t total_bytes = 0;

void* allocate(size_t size) noexcept {
    void* block = std::malloc(size > 0 ? size : 1);
    if (block == nullptr) std::abort();
    ++allocation_count;
    total_bytes += size;
    byte_count += malloc_usable_size(block);
    return block;
}

void release(void* block) noexcept {
    if (block == nullptr) return;
    --allocation_count;
    byte_count -= malloc_usable_size(block);
    std::free(block);
}

}  // namespace

size_t live_allocations() {
    return allocation_count;
}

size_t allocated_bytes() {
    return total_bytes;
}

size_t live_bytes() {
    return byte_count;
}

}  // namespace pmix_custom::sim

// Every form, since a sanitizer supplies those that we leave out.
// clang-format off
void* operator new(size_t size) { return pmix_custom::sim::allocate(size); }
void* operator new[](size_t size) { return pmix_custom::sim::allocate(size); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return pmix_custom::sim::allocate(size); }
void* operator new[](size_t size, const std::nothrow_t&) noexcept { return pmix_custom::sim::allocate(size); }
void operator delete(void* block) noexcept { pmix_custom::sim::release(block); }
void operator delete[](void* block) noexcept { pmix_custom::sim::release(block); }
void operator delete(void* block, size_t) noexcept { pmix_custom::sim::release(block); }
void operator delete[](void* block, size_t) noexcept { pmix_custom::sim::release(block); }
// clang-format on
