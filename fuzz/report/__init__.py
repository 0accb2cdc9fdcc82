"""Consumers of campaign events."""
