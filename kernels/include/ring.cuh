// A position in a ring of slots in shared memory. Producers and consumers each walk it, and meet at a slot's two
// barriers: one says that it is filled, the other that it is emptied.
#pragma once

#include "async_copy.cuh"

// Slots lie STRIDE bytes apart from the shared address `first`, with their barriers BARRIERS bytes in.
template <int SLOTS, int STRIDE, int BARRIERS = 0>
struct SlotRing {
  uint32_t first, stage;
  uint32_t parity = 0;

  __device__ explicit SlotRing(uint32_t address) : first(address), stage(address) {}

  __device__ int slot() const { return (stage - first) / STRIDE; }
  __device__ async_copy::Barrier filled() const { return {stage + BARRIERS}; }
  __device__ async_copy::Barrier emptied() const { return {stage + BARRIERS + async_copy::Barrier::BYTES}; }

  // One thread calls this, before the block synchronises.
  __device__ void init(int producers, int consumers) const {
    for (int slot = 0; slot < SLOTS; ++slot) {
      const SlotRing each(first + slot * STRIDE);
      each.filled().init(producers);
      each.emptied().init(consumers);
    }
  }

  __device__ void await_filled() const { filled().wait(parity); }
  __device__ void await_emptied() const { emptied().wait(parity ^ 1); }

  __device__ void advance() {
    stage += STRIDE;
    if (stage == first + SLOTS * STRIDE) {
      stage = first;
      parity ^= 1;
    }
  }
};
