type: object
additionalProperties: false
properties:
  partition: &name {type: [string, integer, "null"], minLength: 1}
  account: *name
  qos: *name
  constraint: *name
  gpu_type:
    type: [string, integer, "null"]
    pattern: '^[\w.+-]+\Z'
    description: a GPU type as `sinfo -o %G` shows it, such as h100
  gres:
    type: [string, "null"]
    pattern: '^\w+(:[\w.]+)?:1\Z'
    description: one GPU, as in gpu:1 or gpu:h100:1 (for a type with a hyphen, use `gpu_type`)
  minutes: {type: integer, minimum: 1, format: minutes}
  cpus: {type: integer, minimum: 1}
  mem_mb: {type: integer, minimum: 0}
  modules:
    type: array
    items:
      type: string
      pattern: '^\w[\w./+@:=-]*\Z'
      description: a module's name, such as cuda/12.4
  sbatch_args: {type: array, items: {type: string}}
