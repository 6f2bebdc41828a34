from support.fabricated_results import fabricate


def test_one_folder_gets_its_report_again(cli, tmp_path):
    fabricate().save(tmp_path / "run")
    (tmp_path / "run" / "report.html").unlink()
    done = cli("report", tmp_path / "run", "--title", "Words <1>")
    assert done.status == 0
    assert done.out.startswith("- Capacity peaks in block (0.450).")
    assert "<h1>Words &lt;1&gt;</h1>" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_runs_are_compared_under_names_that_tell_them_apart(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fabricate().save("trained/out")
    fabricate(capacity=[0.12] * 4).save("untrained/out")
    done = cli("report", "trained/out", "untrained/out/results.csv", "--figures", "pdf")
    assert "higher in trained/out (0.450) than in untrained/out (0.120;" in " ".join(done.out.split())
    written = sorted(path.name for path in tmp_path.glob("*.*"))
    assert written == [
        *(f"comparison-{kind}.pdf" for kind in ("confusion", "layers", "theory")),
        "comparison.html",
    ]
    assert all(name in done.err for name in written)


def test_bad_folders_end_with_a_message(cli, tmp_path):
    missing = cli("report", tmp_path / "nowhere")
    assert (missing.status, "Name a folder that --out" in missing.err) == (2, True)
    fabricate().save(tmp_path / "run")
    twice = cli("report", tmp_path / "run", tmp_path / "run")
    assert (twice.status, "named twice" in twice.err) == (2, True)
