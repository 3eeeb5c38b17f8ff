"""Made-up logs in nccl-tests' form, and a host for the tuner plugin. Nothing here is a measurement."""

import ctypes

HEADER = (
    "#                                                              out-of-place                       in-place\n"
    "#       size         count      type   redop    root     time   algbw   busbw #wrong"
    "     time   algbw   busbw #wrong\n"
    "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)\n"
)
FOOTER = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1.5\n#\n"
FUNCTIONS = ["broadcast", "reduce", "all_gather", "reduce_scatter", "all_reduce"]


def preamble(collective="all_reduce", nodes=2, ranks=4):
    lines = [f"# Collective test starting: {collective}_perf", "# nThread 1 nGpus 1 minBytes 8 maxBytes 128", "#"]
    for rank in range(ranks):
        host = f"node{rank * nodes // ranks:02}"
        lines.append(f"#  Rank {rank:2} Group  0 Pid   {100 + rank} on {host} device  0 [0000:1b:00] Made-up GPU")
    return "\n".join(lines) + "\n"


def row(size, time, collective="all_reduce", ranks=4, wrong=0):
    factor = {"all_reduce": 2 * (ranks - 1) / ranks, "broadcast": 1, "reduce": 1}.get(collective, (ranks - 1) / ranks)
    redop, root = "sum" if "reduce" in collective else "none", 0 if collective in ("broadcast", "reduce") else -1
    count = size // 4 // (ranks if collective in ("all_gather", "reduce_scatter") else 1)
    halves = (f"  {t:7.2f}  {size / t / 1e3:6.2f}  {size / t / 1e3 * factor:6.2f}  {wrong:5}" for t in (time, 2 * time))
    return f"{size:12}  {count:12}     float  {redop:>6}  {root:6}{''.join(halves)}\n"


def log(times, collective="all_reduce", nodes=2, ranks=4):
    rows = "".join(row(size, time, collective, ranks) for size, time in times.items())
    return preamble(collective, nodes, ranks) + HEADER + rows + FOOTER


class Tuner:
    """Calls a plugin as NCCL does, through one version of the interface."""

    def __init__(self, path, version, ranks, nodes, logger=None):
        self.version, self.context = version, ctypes.c_void_p()
        self.table = (ctypes.c_void_p * 4).in_dll(ctypes.CDLL(str(path)), f"ncclTunerPlugin_v{version}")
        sizes = (ctypes.c_size_t(ranks), ctypes.c_size_t(nodes), logger)
        context = ctypes.byref(self.context)
        arguments = (context, ctypes.c_uint64(7), *sizes, None, None) if version == 5 else (*sizes, context)
        self.status = ctypes.CFUNCTYPE(ctypes.c_int)(self.table[1])(*arguments)

    def choose(self, collective, size, impossible=(), pipelined=1, registered=0):
        """The numbers of the algorithm and protocol, or None if the plugin leaves the choice alone."""
        start = (self.context, FUNCTIONS.index(collective), ctypes.c_size_t(size))
        self.channels = ctypes.c_int(0)
        channels = ctypes.byref(self.channels)
        if self.version == 2:
            algo, proto = ctypes.c_int(-1), ctypes.c_int(-1)
            self._call(2, *start, 0, 0, pipelined, ctypes.byref(algo), ctypes.byref(proto), channels)
            return None if algo.value == -1 else (algo.value, proto.value)
        before = [-1.0 if divmod(cell, 3) in impossible else 10.0 for cell in range(21)]
        costs = (ctypes.c_float * 21)(*before)
        self._call(2, *start, pipelined, costs, 7, 3, *([registered] if self.version > 3 else []), channels)
        changed = [cell for cell in range(21) if costs[cell] != before[cell]]
        assert [costs[cell] for cell in changed] in ([], [0.0])
        return divmod(changed[0], 3) if changed else None

    def close(self):
        self._call(3, self.context)

    def _call(self, slot, *arguments):
        assert ctypes.CFUNCTYPE(ctypes.c_int)(self.table[slot])(*arguments) == 0


def tuning_source(by_info=False, backup=False):
    """Our own imitation of tuning.cc, in one of its four signatures. `pick` returns algorithm * 3 + protocol."""
    parameters = "struct ncclComm* comm, int coll, int algorithm, int protocol, size_t nBytes,\n    int numPipeOps"
    arguments = "&comm, coll, cell / 3, cell % 3, bytes, 1"
    if by_info:
        parameters = "struct ncclInfo* info, int algorithm, int protocol, int numPipeOps"
        arguments = "&info, cell / 3, cell % 3, 1"
    return f"""#include <stddef.h>
enum {{ ncclFuncBroadcast, ncclFuncReduce, ncclFuncAllGather, ncclFuncReduceScatter, ncclFuncAllReduce }};
enum {{ NCCL_ALGO_TREE, NCCL_ALGO_RING }};
enum {{ NCCL_PROTO_LL, NCCL_PROTO_LL128, NCCL_PROTO_SIMPLE }};
struct ncclComm {{ int nRanks, nNodes; }};
struct ncclInfo {{ ncclComm* comm; int coll; size_t nBytes; }};

int ncclTopoGetAlgoTime({parameters}, float* time{", bool* backup" * backup}) {{
  {"*backup = algorithm == NCCL_ALGO_RING && protocol == NCCL_PROTO_LL;" * backup}
  float lat = 10 - algorithm - protocol;  // ring-simple is the quickest {{
  int latCount = numPipeOps;
  *time = lat * latCount + 1;
  return 0;
}}

extern "C" int pick(int coll, size_t bytes, int nodes, int ranks) {{
  ncclComm comm = {{ranks, nodes}};
  [[maybe_unused]] ncclInfo info = {{&comm, coll, bytes}};
  [[maybe_unused]] bool backup;
  float times[6];
  int best = 0;
  for (int cell = 0; cell < 6; ++cell) {{
    ncclTopoGetAlgoTime({arguments}, &times[cell]{", &backup" * backup});
    if (times[cell] < times[best]) best = cell;
  }}
  return best;
}}
"""
