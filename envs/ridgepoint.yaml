channels:
  - conda-forge
  - nodefaults
dependencies:
  - nsight-compute
