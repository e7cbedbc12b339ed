"""Issue a forecast: members, blend, reconciliation and calibration."""
