"""Planning and running a job: one corpus and one estimator, giving one record."""
