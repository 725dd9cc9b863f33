"""What one process shares between its requests, jobs and streams."""

from stockade.core.compute import Compute
from stockade.core.database import Database
from stockade.core.keys import Keys
from stockade.core.settings import Settings
from stockade.core.wakeups import RedisWakeups, Wakeups


class Context:
    def __init__(self, settings: Settings) -> None:
        if not (settings.database_url and settings.secret_key):
            settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.keys = Keys.load(settings)
        redis_url = settings.redis_url
        self.wakeups = RedisWakeups(redis_url.get_secret_value()) if redis_url else Wakeups()
        self.database = Database(settings, self.keys, self.wakeups)
        # Two pools, so that a long report never makes the editor wait.
        self.editor_compute = Compute(settings.analysis_processes)
        self.job_compute = Compute(settings.analysis_processes)

    def close(self) -> None:
        self.editor_compute.close()
        self.job_compute.close()
        self.wakeups.close()
        self.database.engine.dispose()
