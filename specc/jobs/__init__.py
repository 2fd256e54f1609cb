"""Many fits: sweeps, cross-validation and calibration, all through `job.run_job`, here or on a cluster."""
