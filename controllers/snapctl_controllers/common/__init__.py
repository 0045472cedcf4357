"""Rules and helpers that several reconcilers share."""
