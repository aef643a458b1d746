"""The files that a turn's calls changed, and the setup command that an approval lets run."""

from playwright.sync_api import expect

from tests.kit.agent import png
from tests.kit.director import bash, delegate
from tests.sandbox.agents import SETTINGS

SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script>
<image href="http://127.0.0.1:9/a" width="9" height="9"/></svg>"""


def test_a_turn_shows_each_chart_once_and_never_a_newer_one_in_its_place(console, rig):
    rig.override(console.tenant, **SETTINGS)
    page, session = console.page, console.client.create_session(user="ada")
    session.share("bo")
    for name, content in {"source": (chart := png(8)), "drawing": SVG.encode()}.items():
        session.put_file(name, content)
    helper = rig.plan(bash(r"cp source chart.png; cp source $'<b>#?%41\n\xe9.png'"), "helped")
    rest = "cp drawing a.svg; echo no > bad.gif; truncate -s 3M big.png; echo 1 > n.csv; rm draft"
    console.open(f"/sessions/{session.id}", **{"as": "bo"})
    rig.complete(session, bash("touch draft chart.png"), delegate(helper), bash(rest), "Done.")

    rows = console.finished(1).get_by_role("listitem")
    names = ["chart.png", "<b>#?%41", "a.svg", "bad.gif", "big.png", "n.csv"]
    notes = [f"{len(chart)} B", ".png", "", "cannot be shown", "3.0 MiBToo large", "2 B"]
    for texts in (names, notes):
        expect(rows).to_contain_text(texts)
    expect(rows).to_have_count(len(names))
    for row, width in enumerate([8, 8, 9]):
        expect(rows.nth(row).locator("img")).to_have_js_property("naturalWidth", width)
    assert not any("big.png" in url for url in console.requests)
    with page.expect_download() as saved:
        rows.nth(1).get_by_role("button").click()
    assert saved.value.path().read_bytes() == chart
    console.audit()

    session.put_file("n.csv", b"2\n")
    with page.expect_download() as saved:
        console.press("Download n.csv")
    assert saved.value.path().read_bytes() == b"1\n"
    second = rig.complete(session, bash("echo >> chart.png; rm a.svg; touch x{1..20}"), "Done.")
    page.reload()
    expect(rows).to_contain_text(["has no such file"])
    expect(rows.locator("img")).to_have_count(2)
    expect(console.turn(2).locator("img")).to_have_count(1)
    expect(console.turn(2)).to_contain_text("2 more files changed.")

    session.rewind(second)
    expect(rows.locator("img")).to_have_count(3)
    for each, text in ((session, "1 turn rewound"), (session.fork(), "came with a fork")):
        console.open(f"/sessions/{each.id}")
        expect(console.main).to_contain_text(text)
        expect(console.main.locator(".turn-files")).to_have_count(1)
        expect(console.main.locator(".turn-files img")).to_have_count(3)


def test_an_approval_shows_the_setup_command_that_it_lets_run(console, rig):
    rig.override(console.tenant, **SETTINGS)
    wishes = {"gates": ["Bash"], "sandbox": {"setup": "npm ci <b>"}}
    session = console.client.create_session(user="ada", metadata=wishes)
    session.share("bo")
    rig.run(session, bash("true"))
    for path, user in ((f"/sessions/{session.id}", "bo"), ("/waiting", "")):
        console.open(path, **{"as": user})
        whom = "someone else" if user else "you"
        request = console.page.get_by_role("group", name=f"Waiting for {whom}")
        expect(request.get_by_role("button", name="Allow")).to_have_count(0 if user else 1)
        expect(request).to_contain_text("setup command run:npm ci <b>")
    console.press("Edit")
    expect(console.dialog).to_contain_text("npm ci <b>")


def test_a_patch_shows_no_binary_data_and_names_what_it_lacks(console, rig):
    rig.override(console.tenant, **SETTINGS)
    session = console.client.create_session(user="ada")
    console.open(f"/sessions/{session.id}")
    console.attach({"e\u0301.txt": b"1"})
    console.say(rig.plan(bash(r"printf '\0' > a.bin; truncate -s 33M é.mp4"), "Done."))
    turn = console.finished(1)
    assert next(session.turns()).prompt.endswith("é.txt")

    console.press("Changes to files")
    expect(turn.locator(".changes details")).to_contain_text(["not text", "Too large"])
    console.press("Download the patch")
    expect(console.dialog).to_contain_text("é.mp4")
    with console.page.expect_download():
        console.confirm("Download the rest")
