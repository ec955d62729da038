"""What the seeded tests share."""
