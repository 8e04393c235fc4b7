"""The notebooks in JupyterLab, and the HTML book, driven through Chromium."""

import os
import re
import shutil
import socket
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from explorers import NAMES
from helpers import COMMAND, ROOT, wait_until, write_notebook
from playwright.sync_api import expect, sync_playwright

from thesis_ml.handbook.notebooks.catalog import list_chapters
from thesis_ml.handbook.publishing.site import build_html

TIMEOUT_MS = 180_000
FETCH_BYTES_SCRIPT = "async url => new Uint8Array(await (await fetch(url)).arrayBuffer()).join()"


@pytest.fixture
def page():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        pytest.skip("no Chromium or Chrome on PATH, so the browser tests did not run")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(TIMEOUT_MS)
        yield page
        browser.close()


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    index_page = build_html(
        ROOT, [chapter.path for chapter in list_chapters()], tmp_path_factory.mktemp("site")
    )
    assert index_page, "Sphinx warned or failed."
    return index_page.parent


@pytest.fixture
def lab_url(tmp_path):
    """Start `thesis-ml lab` on a copy of the pairs and their jupytext settings; yield its URL."""
    for name in ("book", "notebooks"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    shutil.copy(list_chapters()[0].path, tmp_path / "mine.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as temporary_server:
        port = temporary_server.getsockname()[1]
    options = [f"--port={port}", "--ip=127.0.0.1", "--IdentityProvider.token=test", "--no-browser"]
    options += ["--allow-root", "--expose-app-in-browser", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly"]
    directory_variables = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"]
    environment = os.environ | {
        name: str(tmp_path / ".home" / name) for name in directory_variables
    }
    server = subprocess.Popen([*COMMAND, "lab", tmp_path, *options], env=environment)

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait(60)


def run_all_cells(page, url):
    page.goto(f"{url}?token=test")
    page.get_by_text("| Idle").wait_for()
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")


def drag_sliders(page, handles, image):
    assert handles.count()
    for handle in handles.all():
        url = image.get_attribute("src")
        previous_bytes = page.evaluate(FETCH_BYTES_SCRIPT, url)
        maximum = handle.get_attribute("aria-valuemax")
        is_at_maximum = handle.get_attribute("aria-valuenow") == maximum
        handle.hover()
        box = handle.bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + (-150 if is_at_maximum else 50), box["y"], steps=4)
        page.mouse.up()
        expect(image).not_to_have_attribute("src", url, timeout=TIMEOUT_MS)
        assert page.evaluate(FETCH_BYTES_SCRIPT, image.get_attribute("src")) != previous_bytes
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()


def test_chapter_slider_redraws_figure_in_jupyterlab(page, lab_url):
    run_all_cells(page, f"{lab_url}/lab/tree/notebooks/06-kernel-density.ipynb")
    # JupyterLab renders only the cells in the viewport.
    page.evaluate("""() => {
        const notebook = jupyterapp.shell.currentWidget.content;
        const isExplorer = cell => cell.model.sharedModel.source.startsWith('plots.explore');
        return notebook.scrollToItem(notebook.widgets.findIndex(isExplorer), 'start');
    }""")
    image, handles = page.locator("img.widget-image"), page.locator(".noUi-handle")
    expect(handles).to_have_count(2, timeout=TIMEOUT_MS)

    drag_sliders(page, handles, image)


def test_explorers_redraw_in_jupyterlab(page, lab_url, tmp_path):
    used_names = {
        name
        for chapter in list_chapters()
        for name in re.findall(r"\bexplore_\w+", chapter.path.read_text())
    }
    assert used_names == set(NAMES)
    setup = f"import sys\nsys.path.append({str(ROOT / 'tests')!r})\nfrom explorers import *"
    write_notebook(tmp_path / "all.ipynb", setup, *(f"make_explorer({name!r})" for name in NAMES))
    page.set_viewport_size({"width": 1300, "height": 700 * len(NAMES)})
    run_all_cells(page, f"{lab_url}/lab/tree/all.ipynb")
    expect(page.locator("img.widget-image")).to_have_count(len(NAMES), timeout=TIMEOUT_MS)
    for box in page.locator(".widget-vbox").all():
        drag_sliders(page, box.locator(".noUi-handle"), box.locator("img.widget-image"))


def test_html_book_has_api_page_and_no_coursework_solution(site_directory):
    assert "bounded_support_" in (site_directory / "reference/api.html").read_text()
    files = [path for path in site_directory.rglob("*") if path.is_file()]
    assert not [path for path in files if b"compute_smo_step" in path.read_bytes()]


def test_html_book_renders_math_and_searches_offline(page, site_directory):
    handler = partial(SimpleHTTPRequestHandler, directory=site_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base_url, external_urls = f"http://127.0.0.1:{server.server_port}/", []
        page.route(
            lambda url: not url.startswith(base_url),
            lambda route: (external_urls.append(route.request.url), route.abort()),
        )
        for chapter in list_chapters():
            page.goto(f"{base_url}{chapter.path.stem}.html")
            if page.locator(".math").count() or chapter.name == "start":
                page.locator("mjx-container").first.wait_for()
                page.evaluate("MathJax.startup.promise")
            assert not page.locator("mjx-merror, [data-mjx-error]").count()
            assert "$" not in page.locator("article").first.inner_text()
        page.goto(f"{base_url}search.html?q=Parzen")
        page.locator("#search-results a[href*='06-kernel-density']").first.wait_for()
        server.shutdown()
    assert not external_urls
