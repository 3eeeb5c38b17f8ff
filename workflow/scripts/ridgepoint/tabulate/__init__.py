"""From a run's raw records to its tables. No profile is read here, so no time seen under a profiler reaches a table."""
