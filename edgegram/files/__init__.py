"""Bytes to text, and text to JSON data."""
