type: object
additionalProperties: false
properties:
  hosts: {type: [string, array, "null"], items: {type: string}}
  hosts_file: {type: [string, "null"], format: path}
  nodes: {type: [integer, "null"], minimum: 1, maximum: 4096}
  shared_gpu_ranks: {type: array, uniqueItems: true, items: {type: integer, minimum: 2, maximum: 64}}
  logs: {type: array, items: {type: string, minLength: 1, format: path}}
  ranks_per_node: {type: integer, minimum: 1, maximum: 256}
  node_counts: {type: array, uniqueItems: true, items: {type: integer, minimum: 1}}
  operations:
    type: array
    minItems: 1
    uniqueItems: true
    items: {enum: [all_gather, all_reduce, broadcast, reduce_scatter, reduce]}
  algorithms:
    type: object
    additionalProperties: false
    properties:
      all_gather: &algorithms
        type: array
        uniqueItems: true
        items: {enum: [tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree, pat]}
      all_reduce: *algorithms
      broadcast: *algorithms
      reduce_scatter: *algorithms
      reduce: *algorithms
  protocols: {type: array, minItems: 1, uniqueItems: true, items: {enum: [ll, ll128, simple]}}
  min_bytes: &size
    type: [integer, string, "null"]
    minimum: 1
    maximum: 1099511627776
    pattern: '(?i)^[1-9][0-9]{0,12}\Z|^[1-9][0-9]{0,6}[KMG](iB)?\Z'
    description: a size such as 4096, 64K, 16M or 1G
  max_bytes: *size
  refine: {type: integer, minimum: 0, maximum: 2}
  step_factor: {type: integer, minimum: 2, maximum: 1024}
  datatype: {enum: [int8, uint8, int32, uint32, int64, uint64, half, float, double, bfloat16]}
  iterations: {type: integer, minimum: 1, maximum: 1000000}
  warmup: {type: integer, minimum: 0, maximum: 1000000}
  repeats: {type: integer, minimum: 1, maximum: 100}
  timeout_s: {type: number, exclusiveMinimum: 0, maximum: 1000000}
  pause_s: {type: number, minimum: 0, maximum: 3600}
  retry_failed: {type: boolean}
  program: {type: [string, "null"], format: path}
  program_args: &arguments {type: array, items: {type: [string, number]}}
  wrapper: {type: [string, "null"], format: path}
  launcher: {enum: [mpirun, srun]}
  launcher_args: *arguments
  gres:
    type: [string, "null"]
    pattern: '^\w+(:[\w.]+)?(:\d+)?\Z'
    description: a Slurm resource such as gpu:8
  modules: &modules
    type: array
    items:
      type: string
      pattern: '^\w[\w./+@:-]*\Z'
      description: the name of an environment module
  mca: &variables
    type: object
    propertyNames: &variable
      type: string
      pattern: '^[A-Za-z_][A-Za-z0-9_]*\Z'
      description: a name of letters, digits and `_`
    additionalProperties: {type: [string, number]}
  ucx: *variables
  env: *variables
  export: {type: array, items: *variable}
  min_gain: {type: number, minimum: 0, maximum: 1}
  trust_single_repeat: {type: boolean}
  gpu_link_gbps: &rate {type: [number, "null"], exclusiveMinimum: 0, maximum: 1000000}
  network_gbps: *rate
  rules: {type: [string, "null"], format: path}
  confirm_sizes: {type: array, maxItems: 64, items: {<<: *size, type: [integer, string]}}
  job_logs: {type: array, items: {type: string, minLength: 1, format: path}}
  source_tree: {type: [string, "null"], format: path}
  build_command: {type: string, minLength: 1}
  build_modules: *modules
