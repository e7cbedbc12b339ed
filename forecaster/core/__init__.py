"""The values that carry everything: hierarchy, calendar, history and forecast."""
