"""The fixed-latency roofline, for any table of sizes and times."""
