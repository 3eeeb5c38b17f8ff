# A Hygon DCU cluster with 8 ranks a node, HPC-X and RCCL from DTK 25.04. Adjust the paths, then:
#   snakemake collectives --configfile examples/collectives/hygon-dcu.yaml
collectives:
  hosts_file: examples/collectives/nodes.txt
  ranks_per_node: 8
  pause_s: 3

  program: ../rccl-tests/build/{collective}_perf
  wrapper: examples/collectives/single_process.sh

  modules: [mpi/hpcx/2.12.0/gcc-8.3.1]
  mca:
    plm_rsh_no_tree_spawn: 1
    plm_rsh_num_concurrent: "{hosts}"
    routed_radix: "{hosts}"
    coll_hcoll_enable: 0
    coll_hcoll_np: "{ranks}"
    btl_openib_warn_default_gid_prefix: 0
    btl_openib_warn_no_device_params_found: 0
  ucx:
    IB_ADDR_TYPE: ib_global
    RNDV_THRESH: 16384
    ZCOPY_THRESH: 16384
    MAX_EAGER_LANES: 4
    MAX_RNDV_LANES: 4
    WARN_UNUSED_ENV_VARS: "n"

  # Without these two, the rules are applied by the tuner plugin and nothing is rebuilt.
  source_tree: ../rccl-dtk-25.04
  build_modules: [compiler/dtk/25.04]
