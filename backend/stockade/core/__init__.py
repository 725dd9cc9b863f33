"""Settings, database, jobs, wake-ups and errors: what every domain stands on."""
