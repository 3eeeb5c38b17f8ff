"""Pack the current run as the bundled recording. Run it in the work folder, after `snakemake all random_shapes`."""

from ridgepoint.plan.archive import record
from ridgepoint.plan.decide import RECORDING
from ridgepoint.store.run import require_current_run

record(require_current_run(), RECORDING)
print(f"{RECORDING}: {RECORDING.stat().st_size / 1e6:.2f} MB")
