"""`ridgepoint.sgemm`, `ridgepoint.bench` and `ridgepoint exec`: for use from a program of one's own."""
