$schema: https://json-schema.org/draft/2020-12/schema
description: The parts of an imported run.json that become file names or steer the workflow.
type: object
required: [format_version, name, recording, date, gpu]
properties:
  format_version: {const: 1}
  name: &name {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9_.-]{0,199}\Z'}
  recording: {type: boolean}
  date: {type: string}
  gpu:
    type: [object, "null"]
    required: [name, uuid]
  settings:
    type: object
    required: [kernels, profiled, sizes, shapes]
    properties:
      kernels: {type: array, items: *name}
      profiled: {type: array, items: *name}
if:
  properties: {gpu: {type: object}}
then:
  required: [settings]
else:
  not: {required: [settings]}
