"""Enrolment, signed commands and rollouts."""
