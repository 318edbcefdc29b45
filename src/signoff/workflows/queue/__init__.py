"""Carries out queued runs."""
