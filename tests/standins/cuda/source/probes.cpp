// Stand-ins for kernels/probes/. The work that they report is made up.
#include <cstdint>
#include <cstdlib>

extern "C" {
#if defined(PROBE_fill)
int ridgepoint_fill(float* data, int64_t rows, int64_t cols, int64_t stride, uint64_t seed, void*) {
  if (rows * cols > 1 << 25) return 0;  // such buffers are only ever read by probes
  for (int64_t i = 0; i < rows * cols; ++i) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    data[i / cols * stride + i % cols] = static_cast<int32_t>(seed >> 32) * 0x1p-31f;
  }
  return 0;
}
#elif defined(PROBE_hold)
int ridgepoint_hold() { return 0; }
int ridgepoint_nothing() { return 0; }
int ridgepoint_stamp(uint64_t* time) { return *time = 0; }
#elif defined(PROBE_read)
int ridgepoint_read() { return 0; }
int ridgepoint_l1_roof(void*, int, int, void*, void*, double* bytes) { return *bytes = 1e10, 0; }
#elif defined(PROBE_ffma_roof)
int ridgepoint_ffma_roof(int, int, void*, void*, double* flops) { return *flops = 1e7, 0; }
#elif defined(PROBE_tensor_roof)
int ridgepoint_tensor_roof(int, int, void*, void*, double* flops) {
  return *flops = getenv("STANDIN_SLOW_ROOFS") ? 1 : 1e8, 0;
}
#endif
}
