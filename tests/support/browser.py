"""A real Chromium for tests of pages. A test module imports both fixtures."""

import pytest

from tests.support.needs import need_module, need_program

TOUCH_SCREEN = {"width": 800, "height": 480}
PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def chromium():
    need_module("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need_program("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A page on which a script error, or anything that the security policy blocks, fails."""
    context = chromium.new_context(viewport=TOUCH_SCREEN, has_touch=True)
    context.set_default_timeout(60_000)
    page = context.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert not faults


def expect(target):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect(target)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def send_file(page, label, name, content, button):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    page.get_by_label(label).set_input_files(file)
    press(page, button)


def download(page, link, folder):
    """Follow the link of that name, and give the file that it saves."""
    with page.expect_download() as started:
        page.get_by_role("link", name=link).click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def overflows_sideways(page):
    root = page.locator("html")
    return root.evaluate("root => root.scrollWidth > root.clientWidth")
