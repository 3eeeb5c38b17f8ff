description: The Fixpipe study. docs/fixpipe.md explains these settings.
type: object
additionalProperties: false
properties:
  files:
    type: array
    items:
      type: [string, object]
      minLength: 1
      format: path
      additionalProperties: false
      required: [file]
      properties:
        file: {type: string, minLength: 1, format: path}
        scenario: {type: integer, minimum: 0}
        head_overhead: &cycles {type: number, minimum: 0}
  fit: {type: boolean}
  scenarios:
    type: object
    propertyNames:
      pattern: '^(0|[1-9][0-9]{0,8})\Z'
      description: a scenario's number, such as 15
    additionalProperties:
      type: object
      additionalProperties: false
      required: [parallel, size, head, mhz]
      properties:
        path: {type: string}
        parallel: {type: integer, minimum: 1, maximum: 1048576}
        size: {type: number, minimum: 0.125, maximum: 1024}
        dual: {type: integer, minimum: 1, maximum: 1024}
        head: *cycles
        mhz: {type: number, minimum: 1, maximum: 1000000}
        chip: {type: string}
