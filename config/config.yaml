# The defaults. A config.yaml in the work folder, --configfile and --config are laid over them, in that order.

# Where measurements come from: auto, measure, or the path of a run's .tgz.
source: auto

# ---- SGEMM ----

# The target to compile for, such as sm_89 or sm_90a. Unset, it is the GPU that is present.
arch: null

# k0, cuBLAS, is the baseline and always runs.
kernels: [k0, k1, k2, k3, k3c, k4, k5, k6, k7, k8, k9, auto]

# On Hopper, also verify and time the paths that Ampere and Ada take, as rows such as k7-portable.
portable: true

# Your own .cu files and Python functions; `ridgepoint new NAME` writes an entry.
own_kernels: []

# Square problems, M = N = K.
sizes: [1024, 2048, 4096, 8192]

# N and K of the inference shapes are those of Qwen2.5-7B's FFN.
shapes:
  - {name: square, m: 4096, n: 4096, k: 4096}
  - {name: ragged, m: 4097, n: 4095, k: 4093}
  - {name: prefill, m: 2048, n: 18944, k: 3584}
  - {name: decode-b128, m: 128, n: 18944, k: 3584}
  - {name: decode-b32, m: 32, n: 18944, k: 3584}
  - {name: decode-b8, m: 8, n: 18944, k: 3584}
  - {name: decode-b1, m: 1, n: 18944, k: 3584}

# A Hugging Face config.json adds its model's shapes, for each token count.
model:
  config: null
  tokens: [1, 32, 2048]

rounds: 3
# Launches timed in a round; a kernel that would overrun the budget takes fewer.
samples: 15
sample_budget_ms: 200
# A kernel that takes longer than this over one check or one round counts as hung.
kernel_timeout_s: 60

# Measure although another process is using the card.
allow_other_processes: false
# Run compute-sanitizer's racecheck and memcheck.
sanitize: true
# Time copies from 1 KiB to 1 GiB, for their latency roofline.
copies: true

# auto: warn and go on if profiling is refused. require: stop at once. skip: don't try.
ncu: auto
metrics_size: 4096
roofline_size: 2048

# The sweep that `snakemake random_shapes` times against k0.
random_shapes:
  count: 40
  seed: 0
  kernels: [auto]

# ---- Collectives ----

collectives: {}

# ---- Fixpipe ----

fixpipe:
  # Measurement files: a path, a pattern such as perf_data_*/perf_result_scenario*.csv, or
  # {file: run.csv, scenario: 11, head_overhead: 30}. With none, `snakemake fixpipe` uses a made-up example.
  files: []
  # Also estimate head and peak from each file.
  fit: false
  # parallel: elements per cycle. size: bytes per element written. dual: destinations. head: cycles of latency.
  scenarios:
    1: {path: "L0C→L1, float→half", parallel: 64, size: 2, dual: 1, head: 20, mhz: 1800, chip: dav-2201}
    2: {path: "L0C→L1, float→int8", parallel: 64, size: 1, dual: 1, head: 20, mhz: 1800, chip: dav-2201}
    11: {path: "L0C→L1, float→half", parallel: 64, size: 2, dual: 1, head: 26, mhz: 1650, chip: dav-3510}
    12: {path: "L0C→L1, float→int8", parallel: 64, size: 1, dual: 1, head: 26, mhz: 1650, chip: dav-3510}
    13: {path: "L0C→UB, float, one destination", parallel: 32, size: 4, dual: 1, head: 26, mhz: 1650, chip: dav-3510}
    14:
      {path: "L0C→UB, float, two destinations (M split)", parallel: 32, size: 4, dual: 2, head: 26, mhz: 1650, chip: dav-3510}
