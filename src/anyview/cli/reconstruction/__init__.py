"""`collect`, `reconstruct` and `locate`."""
