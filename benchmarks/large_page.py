"""How quickly the page of a plan with 10,000 changes opens and filters."""

import time

from benchmarks.fleet import bench_project, service_objects
from tests.support.browser import browsing

PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"

if __name__ == "__main__":
    with bench_project() as project:
        project.commit({f"app/{number}.yaml": service_objects(f"s{number}", "default") for number in range(2000)})
        file = project.folder / "plan.html"
        file.write_text(project.run("show", project.plan().file, "--format", "html").out)
        with browsing("about:blank") as page:
            for name, act in (
                ("opens", lambda: page.goto(file.as_uri())),
                ("searches", lambda: page.locator("#search").fill("s1234")),
                ("clears", lambda: page.keyboard.press("Escape")),
                ("filters", lambda: page.locator("[data-facet=kind]").select_option("Secret")),
            ):
                started = time.perf_counter()
                act()
                page.evaluate(PAINTED)
                print(f"{name} in {time.perf_counter() - started:.2f} s: {page.locator('#shown').inner_text()}")
        print(f"the page is {file.stat().st_size / 1e6:.0f} MB")
