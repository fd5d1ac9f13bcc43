"""The console, in headless Chromium."""

import csv
import json
import os
import random
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

CUSTOMERS = Path(__file__).parents[2] / "examples" / "customers.csv"
STREET = {"id": "street", "x": [[0, 0], [2, 2], [3, 0]], "kernel": "linear", "c": "inf"}
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def errors():
    """What the page has logged as errors. A test that provokes some checks and clears them."""
    return []


@pytest.fixture
def page(browser, errors):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.context.close()
    assert errors == []


@pytest.fixture
def url(service, page):
    """A service of the test's own, which outlives the page's last request."""
    yield service.url
    page.close()


def call(url, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.load(response)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def choose_data(page, path, target, name):
    page.get_by_label("Data file").set_input_files(path)
    page.get_by_role("combobox", name="Target").select_option(label=target)
    page.get_by_label("Model name").fill(name)


def expect_plot(page):
    plot = card(page, "Plot").get_by_role("img")
    expect(plot).to_be_visible()
    # A picture that does not parse has no width.
    expect(plot).to_have_js_property("naturalWidth", 780)
    return plot


def predict(page):
    press(page, "Predict")
    return card(page, "Try a row").locator("output")


def curl_line(place):
    return place.locator(".curl code").first.text_content()


def run(line, folder, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    output = subprocess.check_output(["sh", "-c", line], cwd=folder, env=environment, timeout=30)
    return json.loads(output)


def expect_refusals(errors, *statuses):
    """Chromium itself logs every answer of 400 and above."""
    assert [re.sub(r".*status of (\d+).*", r"\1", error) for error in errors] == list(statuses)
    errors.clear()


@pytest.mark.parametrize("width", [375, 1280])
def test_a_csv_is_trained_on_plotted_and_asked(page, url, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(url)
    choose_data(page, CUSTOMERS, "churn", "churn")
    page.get_by_label("Give probabilities").check()
    with page.expect_response(re.compile(r"/jobs/\w+/events")):
        press(page, "Train")

    expect(page.get_by_role("heading", level=1)).to_have_text("churn")
    model = call(f"{url}/models/churn")
    expect(page.get_by_role("list", name="Warnings")).to_contain_text("customer_id")
    expect(card(page, "Metrics")).to_contain_text(f"{model['validation']['accuracy']:.1%}")
    expect(page.get_by_role("table", name="Confusion matrix").get_by_role("cell")).to_have_text(
        [str(count) for row in model["validation"]["confusion"] for count in row]
    )

    first = expect_plot(page).get_attribute("src")
    with page.expect_response(re.compile(r"plot\.svg.*x=internet")):
        page.get_by_label("Horizontal axis").select_option("internet")
    expect(expect_plot(page)).not_to_have_attribute("src", first)

    form = card(page, "Try a row")
    for contract, months, label in [("monthly", 2, "yes"), ("two years", 60, "no")]:
        numbers = {"months": months, "monthly_charge": 90, "support_calls": 2}
        categories = {"contract": contract, "internet": "fibre"}
        for name, number in numbers.items():
            form.get_by_label(name).fill(str(number))
        for name, category in categories.items():
            form.get_by_label(name).select_option(category)
        expect(predict(page)).to_have_text(label)
        answer = call(f"{url}/models/churn/predict", {"x": [numbers | categories]})
        expect(form.get_by_role("listitem")).to_contain_text(
            [f"{share:.1%}" for share in answer["probabilities"][0]]
        )
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_text_dates_and_vectors_are_shown_and_tried(page, url, tmp_path):
    rows = [
        f'the {word} came on day {day} as agreed,2024-03-{day:02},"[{day}, 1]",{word}'
        for day in range(1, 21)
        for word in ["parcel", "invoice"]
    ]
    (tmp_path / "notes.csv").write_text("\n".join(["note,sent,place,topic", *rows]))
    page.goto(url)
    choose_data(page, tmp_path / "notes.csv", "topic", "notes")
    press(page, "Train")

    expect(card(page, "Columns")).to_contain_text(re.compile("words.*2024-03-20.*2 numbers"))
    expect_plot(page)
    for word in ["parcel", "invoice"]:
        card(page, "Try a row").get_by_label("note").fill(f"my {word} came")
        expect(predict(page)).to_have_text(word)


def test_a_long_training_shows_progress_and_is_cancelled_after_a_reload(page, url, tmp_path):
    noise = random.Random(0)
    rows = [[*(noise.random() for _ in range(10)), noise.choice("ab")] for _ in range(20_000)]
    with open(tmp_path / "noise.csv", "w", newline="") as file:
        csv.writer(file).writerows([[*"abcdefghij", "label"], *rows])
    page.goto(url)
    choose_data(page, tmp_path / "noise.csv", "label", "slow")
    page.get_by_label("Cost (c)").fill("100000")
    page.get_by_label("Further options").fill("time_limit=120")
    press(page, "Train")

    expect(page.get_by_role("progressbar", name="Training progress")).to_be_visible()
    counts = card(page, "Progress").get_by_text("iterations")
    expect(counts).not_to_have_text(counts.text_content())

    page.reload()
    page.get_by_role("link", name="slow in training").click()
    press(page, "Cancel")
    expect(card(page, "Progress").get_by_role("status")).to_have_text("cancelled")
    assert [job["state"] for job in call(f"{url}/jobs")["jobs"]] == ["cancelled"]
    assert call(f"{url}/models")["models"] == []


def test_a_file_without_a_header_keeps_its_first_row(page, url, tmp_path):
    rows = CUSTOMERS.read_text().splitlines()[1:]
    (tmp_path / "bare.csv").write_text("\n".join(rows))
    page.goto(url)
    choose_data(page, tmp_path / "bare.csv", "column 7 (yes)", "bare")
    press(page, "Train")
    expect_plot(page)
    expect(predict(page)).to_have_text(re.compile("^(yes|no)$"))
    assert call(f"{url}/models/bare")["training"]["rows"] == len(rows)


def test_a_refused_training_says_why_and_keeps_the_form(page, url, errors):
    page.goto(url)
    choose_data(page, CUSTOMERS, "churn", "churn")
    page.get_by_label("Further options").fill("kernal=linear")
    press(page, "Train")
    expect(card(page, "Options").get_by_role("alert")).to_contain_text("kernal")
    expect_refusals(errors, "422")

    page.get_by_label("Further options").fill("kernel=linear")
    press(page, "Train")
    expect(page.get_by_role("main")).to_contain_text("linear kernel")


def test_versions_are_rolled_back_promoted_exported_and_deleted(page, url):
    call(f"{url}/models", STREET | {"y": [-1, -1, 1]})
    call(f"{url}/models", STREET | {"y": [1, 1, -1]})
    page.goto(url)
    page.get_by_role("link", name="street").click()
    for action, version, label in [("Roll back to", 1, "-1"), ("Promote", 2, "1")]:
        press(page, f"{action} version {version}")
        expect(page.get_by_text(f"Version {version} ·")).to_be_visible()
        assert call(f"{url}/models/street")["version"] == version
        expect(predict(page)).to_have_text(label)

    with page.expect_download() as download:
        page.get_by_role("link", name="LIBSVM model").click()
    assert download.value.path().read_text().startswith("svm_type c_svc\n")

    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Delete version 1")
    expect(card(page, "Versions").get_by_role("rowheader")).to_have_text(["v2"])
    expect_plot(page)
    press(page, "Delete the model")
    expect(page.get_by_role("navigation")).to_contain_text("None yet")
    assert call(f"{url}/models")["models"] == []


def test_the_key_is_asked_for_until_it_is_right(page, start_service, errors, tmp_path):
    key, predict_key = "the-key-to-everything", "the-key-to-predictions"
    page.goto(start_service("--api-key", key, "--predict-key", predict_key).url)
    dialog = page.get_by_role("dialog")
    for wrong, problem in [("guess", "wrong"), (predict_key, "only predict")]:
        dialog.get_by_label("API key").fill(wrong)
        press(dialog, "Continue")
        expect(dialog.get_by_role("alert")).to_contain_text(problem)
    dialog.get_by_label("API key").fill(key)
    press(dialog, "Continue")

    # The events and the picture need the key too.
    choose_data(page, CUSTOMERS, "churn", "churn")
    press(page, "Train")
    expect_plot(page)
    page.reload()
    expect_plot(page)
    assert key not in page.content()
    assert page.evaluate("localStorage.length") == 0
    answer = run(curl_line(card(page, "Try a row")), tmp_path, WIDELANE_API_KEY=key)
    expect(predict(page)).to_have_text(answer["predictions"][0])

    press(page, "Forget the key")
    expect(dialog).to_be_visible()
    expect_refusals(errors, "401", "401", "403", "401")


def test_names_stay_text_in_the_page_the_plot_and_the_curl_lines(page, url, tmp_path):
    labels = ["<b class=injected>no</b>", "<img class=injected src=x>"]
    number, category = "</text><i class=injected>", "it's $(echo a) `echo b`"
    target = "@<u class=injected>;type=\"y\", 'z'"
    categories = ["<s class=injected>", "a'b\\c & $HOME"]
    data = tmp_path / 'it\'s; "my", $data.csv'
    with open(data, "w", newline="") as file:
        rows = [[at % 20 / 2, categories[at % 2], labels[at % 20 >= 10]] for at in range(40)]
        csv.writer(file).writerows([[number, category, target], *rows])
    page.goto(url)
    choose_data(page, data, target, "odd")
    training = curl_line(card(page, "Options"))
    assert page.locator(".injected").count() == 0
    press(page, "Train")

    expect_plot(page)
    matrix = page.get_by_role("table", name="Confusion matrix")
    expect(matrix.get_by_role("rowheader")).to_have_text(labels)
    expect(card(page, "Columns").get_by_role("rowheader")).to_have_text([number, category])
    form = card(page, "Try a row")
    form.get_by_label(number).fill("9")
    form.get_by_label(category).select_option(label=categories[1])
    expect(predict(page)).to_have_text(labels[1])
    assert page.locator(".injected").count() == 0

    row = {number: 9, category: categories[1]}
    assert run(curl_line(form), tmp_path) == call(f"{url}/models/odd/predict", {"x": [row]})
    job = run(training, tmp_path)
    page.goto(f"{url}/#/jobs/{job['id']}")
    expect(page.get_by_text("Version 2 ·")).to_be_visible()
    expect(card(page, "Parameters")).to_contain_text(target)

    # Opened alone, the picture is a document, in which markup would come alive.
    page.goto(f"{url}/models/odd/plot.svg")
    assert number in page.locator("text").all_text_contents()
    assert page.locator(".injected").count() == 0
