import shutil

import pytest
from support import QUICK
from written_runs import write_run

import mmcil

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SCRIPT = "<script>document.title = 'ran'</script>"


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_opens_offline_and_its_controls_work(quick_run, tmp_path):
    mmcil.train("ft/shapes", tmp_path / "runs/ft", options=QUICK, base=quick_run)
    for weight in (1, 10, 100):
        steps = [{SCRIPT: 50.0}, {SCRIPT: 40.0, "b": weight / 2}]
        write_run(tmp_path / f"runs/swept{weight}", steps, {"method.losses.kd.loss_weight": weight})
    mmcil.make_report([quick_run, tmp_path / "runs"], tmp_path / "report.html")
    address, errors, requests = (tmp_path / "report.html").as_uri(), [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)

        def shown(selector):
            return page.locator(f"{selector} >> visible=true")

        assert shown(".strip:nth-of-type(1) figcaption").all_inner_texts() == [
            "image",
            "truth",
            "mib",
            "ft",
        ]
        shown(".gallery select").select_option("each step of ft")
        assert shown(".strip:nth-of-type(1) figcaption").all_inner_texts()[2:] == [
            "step 0",
            "step 1",
        ]
        shown("input[type=range]").fill("20")
        playwright.expect(shown(".tile img").first).to_have_css("opacity", "0.2")
        shown(".classes th button").first.click()
        scores = [
            *map(float, shown(".classes .wrap > div tbody td:nth-child(2)").all_inner_texts())
        ]
        assert len(scores) == 7 and scores == sorted(scores, reverse=True)
        shown("input[type=search]").fill("STA")
        assert shown(".classes tbody th").all_inner_texts() == ["star", "star"]
        shown(".flows summary").first.click()
        assert "circle" in shown(".flows .flow > span").all_inner_texts()

        shown("#details > .chooser select").select_option(index=1)
        shown(".charts select").select_option("method.losses.kd.loss_weight")
        assert shown(".charts img").first.get_attribute("alt").endswith("kd.loss_weight")
        assert SCRIPT in shown(".classes tbody th").all_inner_texts()
        assert page.title() == "mmcil report"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        page.set_viewport_size(dict(width=375, height=700))
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert not errors
        pictures = (tmp_path / "report_pictures").as_uri() + "/"
        assert [url for url in requests if not url.startswith(("data:", pictures))] == [address]

        shutil.rmtree(tmp_path / "report_pictures")
        page.reload()
        shown("input[type=search]").fill("STA")
        assert shown(".classes tbody th").all_inner_texts() == ["star", "star"]
        assert not shown(".tile img").count()
