// Scratch memory, taken and given back in stream order from a pool of our own: no call waits for the GPU, a stream
// reuses one block, and under capture the memory belongs to the graph.
#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "driver.h"
#include "process_lock.h"

namespace preload {

class Pool {
 public:
  using Clock = std::chrono::steady_clock;

  struct Stream {
    std::mutex turn;  // threads that share a stream take turns, and so share its block
    uint64_t largest = 0;
    Clock::time_point used;
  };

  CUmemoryPool handle = nullptr;

  // Notes that the stream needs this much. The pool keeps the sum of each stream's largest need; the driver releases
  // anything beyond that when the program next synchronises.
  std::shared_ptr<Stream> admit(CUdevice device, CUstream stream, uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (!handle) create(device);
    const uint64_t before = kept_;
    const auto now = Clock::now();
    // That one handle means another stream in each thread.
    auto& known = streams_[stream == CU_STREAM_PER_THREAD ? uintptr_t(pthread_self()) : uintptr_t(stream)];
    if (!known) known = std::make_shared<Stream>();
    const uint64_t largest = std::max(known->largest, ceil_div(bytes, GRAIN) * GRAIN);
    kept_ += largest - known->largest;
    known->largest = largest, known->used = now;
    if (now - swept_ > IDLE) forget_idle_streams(now);
    if (handle && kept_ != before) driver().cuMemPoolSetAttribute(handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_);
    return known;
  }

 private:
  static constexpr uint64_t GRAIN = 32 << 20;  // a pool grows in such steps
  static constexpr std::chrono::seconds IDLE{5};

  void create(CUdevice device) {
    CUmemPoolProps properties{CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    if (driver().cuMemPoolCreate(&handle, &properties)) return;
    int never = 0;  // or one stream could be made to wait for another's block
    driver().cuMemPoolSetAttribute(handle, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &never);
  }

  void forget_idle_streams(Clock::time_point now) {
    for (auto at = streams_.begin(); at != streams_.end();) {
      const bool idle = now - at->second->used > IDLE;
      if (idle) kept_ -= at->second->largest;
      at = idle ? streams_.erase(at) : std::next(at);
    }
    swept_ = now;
  }

  std::mutex mutex_;
  std::map<uintptr_t, std::shared_ptr<Stream>> streams_;
  uint64_t kept_ = 0;
  Clock::time_point swept_;
};

inline Pool& pool_of(CUdevice device) {
  auto& pools = lasting<std::map<CUdevice, Pool>>();
  const std::lock_guard lock(process_lock);
  return pools[device];
}

// Memory for the work that is queued on the stream during this object's life.
class Block {
 public:
  Block(const Pool& pool, CUstream stream, size_t bytes) : stream_(stream) {
    if (bytes && pool.handle && driver().cuMemAllocFromPoolAsync(&address_, bytes, pool.handle, stream)) address_ = 0;
  }
  Block(const Block&) = delete;
  ~Block() {
    if (address_) driver().cuMemFreeAsync(address_, stream_);
  }

  // Null if it could not be had.
  float* data() const { return reinterpret_cast<float*>(address_); }

 private:
  CUstream stream_;
  CUdeviceptr address_ = 0;
};

}  // namespace preload
