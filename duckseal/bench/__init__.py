"""The benchmark lab: a sweep crosses configurations, runs a workload under each, and reports."""
