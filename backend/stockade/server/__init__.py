"""Puts the domains together into processes: API, worker, scheduler and gateway."""
