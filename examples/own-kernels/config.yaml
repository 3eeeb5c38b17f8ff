# In this folder: ridgepoint run all
# Four of these kernels are bad on purpose, so the run ends by listing them, with exit status 1.
kernels: [k0]
sizes: [1024, 2048]
shapes:
  - {name: decode-b32, m: 32, n: 18944, k: 3584}
boundary_size: 1025
metrics_size: 2048
copies: false
kernel_timeout_s: 20

own_kernels:
  - name: column
    file: column.cu
    include: [include]
    flags: [-DROWS=8, -DTHREADS=128]

  - name: triton
    file: triton_sgemm.py
    arrays: torch
    accuracy: tf32

  # 16 variants. Those with 32 rows don't compile, and those with 2048 threads don't launch.
  - name: grid
    file: column.cu
    include: [include]
    sweep:
      ROWS: [4, 8, 16, 32]
      THREADS: [64, 128, 256, 2048]

  - {name: wrong, file: bad/wrong.cu, include: [include]}
  - {name: crashing, file: bad/crashing.cu, include: [include]}
  - {name: hanging, file: bad/hanging.cu, include: [include]}
  - {name: other-stream, file: bad/other_stream.cu, include: [include]}
