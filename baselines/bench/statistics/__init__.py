"""Averages, confidence intervals and paired tests of a benchmark's scores."""
