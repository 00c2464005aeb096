"""A seeded run of faults on three real brokers, which must end as an undisturbed replay does."""
