"""Environments in which an agent calls tools."""
