from ridgepoint.collectives.rules.tuning_cc import patch_file as patch_file
