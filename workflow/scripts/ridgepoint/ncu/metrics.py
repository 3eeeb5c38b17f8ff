"""The counters that the workflow collects. Each exists on GA100, GA102, AD102, GH100 and GB202."""

SM_THROUGHPUT = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
DRAM_THROUGHPUT = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"
SECTOR_USE = "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"
BANK_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
REGISTERS = "launch__registers_per_thread"

DURATION = "gpu__time_duration.sum"
FMA_PIPE = "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed"
TENSOR_PIPE = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"
ISSUE_SLOTS = "sm__issue_active.avg.pct_of_peak_sustained_elapsed"
L1_THROUGHPUT = "l1tex__throughput.avg.pct_of_peak_sustained_elapsed"
L2_THROUGHPUT = "lts__throughput.avg.pct_of_peak_sustained_elapsed"
WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts.sum"
SHARED_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"
LOAD_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
LOAD_REQUESTS = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"
BLOCKS = "launch__grid_size"
SM_COUNT = "device__attribute_multiprocessor_count"

SIX_METRICS = (SM_THROUGHPUT, DRAM_THROUGHPUT, SECTOR_USE, BANK_CONFLICTS, OCCUPANCY, REGISTERS)

# Most are terms of sm__throughput, so they add few replay passes to the six.
DIAGNOSIS_METRICS = (
    DURATION,
    FMA_PIPE,
    TENSOR_PIPE,
    ISSUE_SLOTS,
    L1_THROUGHPUT,
    L2_THROUGHPUT,
    WAVEFRONTS,
    SHARED_WAVEFRONTS,
    LOAD_SECTORS,
    LOAD_REQUESTS,
    BLOCKS,
    SM_COUNT,
)

# Launches are summed by their duration, so it must not depend on which sections a version's roofline set holds.
ROOFLINE_EXTRA_METRICS = (DURATION,)
