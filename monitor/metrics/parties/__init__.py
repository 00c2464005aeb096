"""Measures of group recommendations. A party is the people who share one list."""
