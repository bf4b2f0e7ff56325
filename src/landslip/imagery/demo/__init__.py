"""The drawn valley of `landslip demo`, on which a whole day's job can be tried."""
