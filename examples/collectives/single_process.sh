#!/bin/bash
# Runs once for each rank, with the program and its arguments. Put your site's binding here: the example spreads the
# ranks of a node over its NUMA nodes, in order.
set -eu
rank=${OMPI_COMM_WORLD_LOCAL_RANK:-$SLURM_LOCALID}
ranks=${OMPI_COMM_WORLD_LOCAL_SIZE:-$SLURM_NTASKS_PER_NODE}
numa_nodes=(/sys/devices/system/node/node[0-9]*)
numa=$((rank * ${#numa_nodes[@]} / ranks))
exec numactl --cpunodebind="$numa" --membind="$numa" "$@"
