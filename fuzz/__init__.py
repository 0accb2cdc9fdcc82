"""The harness: targets, workers, campaigns, findings and reports."""
