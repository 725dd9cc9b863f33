import pytest

from tests.browser.steps import sign_in
from tests.support.console import console_processes, new_settings


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """One console for most of these tests, so each test uses names of its own."""
    with console_processes(new_settings(tmp_path_factory.mktemp("browser"))) as started:
        assert started.author and started.approver
        yield started


@pytest.fixture
def new_page(new_page):
    """Also fails the test when a page asks any other host for anything."""
    requested = []

    def open_page(**options):
        page = new_page(**options)
        page.context.on("request", lambda request: requested.append(request.url))
        return page

    yield open_page
    assert not [url for url in requested if not url.startswith(("http://127.0.0.1:", "blob:"))]


@pytest.fixture
def visit(install, new_page):
    """Opens a path of the console in a browser of that user's own."""
    return lambda username, path="/": sign_in(new_page(), install.url + path, username)
