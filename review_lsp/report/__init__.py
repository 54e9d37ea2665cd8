"""Findings as people and programs read them. All text from models and repositories is escaped here."""
