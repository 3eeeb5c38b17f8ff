# The tools that PyPI lacks, for `--sdm conda`. Rules still run the Python that started Snakemake.
channels:
  - conda-forge
dependencies:
  - cuda-version=13.1
  - cuda-sanitizer-api
  - nsight-compute
