import shutil

import pytest

from stockade.core import bundled
from tests.support import services
from tests.support.console import ROLES, console_processes, new_settings

CHROMIUM_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def postgres():
    with services.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with services.redis_server() as server:
        yield server


@pytest.fixture
def console(tmp_path):
    """A new install: `stockade serve` on the embedded default."""
    with console_processes(new_settings(tmp_path)) as started:
        yield started


@pytest.fixture
def production_settings(tmp_path, postgres, redis_server):
    database_url = postgres.url(postgres.create_database())
    return new_settings(tmp_path, database_url=database_url, redis_url=redis_server.new_url())


@pytest.fixture
def production_console(production_settings):
    """A new install: one process for each role, on PostgreSQL and Redis."""
    with console_processes(production_settings, ROLES) as started:
        yield started


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    assert (bundled.CONSOLE / "index.html").is_file(), "build the console first: `make setup`"
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not installed; `make test` installs or names what is missing"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def new_page(browser):
    """Each call gives a page with cookies of its own. Any script error fails the test."""
    contexts, problems = [], []

    def open_page(**options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1366, "height": 800}} | options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: problems.append(error.stack or error.message))
        page.on(
            "console",
            lambda line: "Content Security Policy" in line.text and problems.append(line.text),
        )
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def page(new_page):
    return new_page()
