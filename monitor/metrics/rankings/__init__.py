"""Optional measures of how rankings treat groups and single items."""
