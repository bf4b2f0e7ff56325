"""What an inventory's landslides hit, their totals by zone, and their density."""
